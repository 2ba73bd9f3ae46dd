"""DICOM in: from files to frames, to stacks, to one placed volume. DICOM out: series derived from one."""
