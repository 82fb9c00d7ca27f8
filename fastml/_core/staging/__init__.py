"""Models as chains of compiled stages, which answer a few rows with no Python between them.

A family describes a method as a `Plan`. `linking` makes a `Program` of it, which serves small
calls of the estimator itself (`shortcuts`) and everything in `fastml.embed`.
"""
