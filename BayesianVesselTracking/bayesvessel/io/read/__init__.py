"""The readers of scans, photographs and points."""
