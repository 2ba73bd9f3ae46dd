"""Scans and seeds in, results out."""
