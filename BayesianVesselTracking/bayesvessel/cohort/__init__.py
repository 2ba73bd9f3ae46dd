"""Whole studies: one manifest in, one table and one review page out."""
