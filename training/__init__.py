"""The simulator, and the scripts that fit every shipped weight to it. `python -m training` runs them all."""
