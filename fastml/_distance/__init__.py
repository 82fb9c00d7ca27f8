"""Distances, and searches by distance.

Every search is a cheap filter that can only underestimate, with the survivors settled
by `exact.distance`. So all searches and all storages agree to the last bit.
"""
