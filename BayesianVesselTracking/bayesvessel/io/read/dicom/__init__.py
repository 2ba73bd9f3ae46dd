"""DICOM in: from files to frames, to stacks, to one placed volume."""
