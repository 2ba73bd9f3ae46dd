"""DICOM and ITK count x to the left and y to the back. We count them to the right and to the front."""

import numpy as np

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])  # and back
