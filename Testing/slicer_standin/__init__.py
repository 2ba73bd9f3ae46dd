"""Stands in for the parts of the Slicer application that the `slicer-core` package lacks. For tests only."""
