"""Vascular forests and their posterior. Only `inference` and what it imports need Numba."""
