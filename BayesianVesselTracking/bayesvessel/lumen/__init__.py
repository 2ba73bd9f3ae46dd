"""The lumen around a track, its stenosis grade and its shape."""
