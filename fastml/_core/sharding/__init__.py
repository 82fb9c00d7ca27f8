"""Data in parts: running a fit's statistics, and a model's answers, where each part lies.

Dask is imported only once a caller has passed one of its collections.
"""
