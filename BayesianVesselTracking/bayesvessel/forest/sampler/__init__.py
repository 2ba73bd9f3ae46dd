"""The reversible-jump sampler. Positions are (z, y, x) in working pixels; a 2D image has z = 0 throughout."""
