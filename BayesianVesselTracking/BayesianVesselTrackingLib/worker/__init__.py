"""The child process that runs the kernels, and how Slicer talks to it. Imports no Slicer and no Qt."""
