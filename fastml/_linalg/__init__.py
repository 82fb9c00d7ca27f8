"""Products and moments of rows, dense or sparse, in float64 and without copying X."""
