"""The preset `thonnes2001`: Gaussian kernels on the intensities, by reversible-jump MCMC (Thönnes et al. 2001)."""
