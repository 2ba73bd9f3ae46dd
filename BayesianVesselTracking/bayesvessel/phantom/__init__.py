"""Synthetic angiograms whose centerlines, radii and names are known exactly."""

from .neck import Phantom, neck_phantom, tube_scan

__all__ = ["Phantom", "neck_phantom", "tube_scan"]
