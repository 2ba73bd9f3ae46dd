"""Values only: scans, tracks, lumens and grades, and the geometry that they share."""
