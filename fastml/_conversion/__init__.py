"""Making our models from scikit-learn's."""
