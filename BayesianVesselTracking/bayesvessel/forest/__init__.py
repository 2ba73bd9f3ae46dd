"""Vascular forests by reversible-jump MCMC (Thönnes et al. 2001). Only `inference` and its kernels import Numba."""
