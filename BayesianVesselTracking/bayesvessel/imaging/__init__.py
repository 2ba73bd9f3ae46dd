"""Reading a scan: sampling, vectors for kernels, and how the scan shows blood."""
