"""Plans as ONNX graphs: `graph` writes nodes, `stages` and `trees` say which, `export` ties up."""
