"""The linked review views, driven through their MRML nodes. Imports no Qt."""
