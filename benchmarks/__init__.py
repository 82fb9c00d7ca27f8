"""Races against peers. Run `make bench`."""
