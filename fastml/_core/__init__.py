"""Compilation, vectors, threads and input handling. Knows no algorithm."""
