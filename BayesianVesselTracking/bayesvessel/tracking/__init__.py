"""Tracking one vessel from a click. Importing this package does not import Numba."""
