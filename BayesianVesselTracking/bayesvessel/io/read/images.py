"""2D images, through Pillow."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ...errors import InputError
from ...model.arrays import Array
from ...model.scan import Scan
from ..lps import LPS_TO_RAS
from .limits import MAX_IMAGE_PIXELS

GREEN = 1  # vessels have most contrast there in a fundus photograph


def read_image(path: Path) -> Scan:
    """One slice with pixels of 1 mm. Columns run to the left and rows to the back, as in Slicer."""
    too_large = InputError(f"{path} has more than the limit of {MAX_IMAGE_PIXELS:,} pixels. Crop or shrink it.")
    try:
        image = Image.open(path)
    except Image.DecompressionBombError as error:
        raise too_large from error
    with image:
        if image.width * image.height > MAX_IMAGE_PIXELS:
            raise too_large
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":  # a camera's JPEG with a preview
            raise InputError(f"{path} holds several pages and no slice spacing. Save it as NRRD or NIfTI.")
        return Scan(_one_channel(image, path), LPS_TO_RAS)


def _one_channel(image: Image.Image, path: Path) -> Array:
    if image.mode in ("L", "F") or image.mode.startswith("I"):
        pixels = np.array(ImageOps.exif_transpose(image))
        return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    if any(";16" in str(tile[3]) for tile in getattr(image, "tile", ())) and image.format in ("PNG", "TIFF"):
        import SimpleITK as sitk  # Pillow would keep only the upper 8 bits of each colour

        channels = sitk.GetArrayFromImage(sitk.ReadImage(str(path)))
        return np.ascontiguousarray(channels[..., GREEN if channels.shape[-1] >= 3 else 0])
    return np.array(ImageOps.exif_transpose(image).convert("RGBA").getchannel(GREEN))
