"""The engine of all trees: ranking columns, growing, storing and predicting."""
