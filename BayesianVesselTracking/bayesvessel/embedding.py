"""What a program that shows results itself, such as the Slicer module, needs beyond the package's public names.

`embedding.pyi` lists the names.
"""

from .lazy import names_of_stub

__getattr__, __dir__, __all__ = names_of_stub(__name__, __file__)
