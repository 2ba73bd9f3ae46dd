"""How results are held and shown in a MRML scene. Imports no Qt."""
