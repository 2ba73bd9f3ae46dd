"""Vessel centerlines, reformats, stenosis grades and vascular forests. Points are RAS millimetres.

`__init__.pyi` lists the names. They load on first use, so that importing the package imports neither Numba nor VTK.
"""

from .lazy import names_of_stub

__getattr__, __dir__, __all__ = names_of_stub(__name__, __file__)
