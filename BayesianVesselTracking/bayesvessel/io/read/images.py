"""2D images, through Pillow. It would keep only the upper 8 bits of each colour, so deeper ones go round it."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ...errors import InputError
from ...model.arrays import Array
from ...model.scan import Scan
from ..lps import LPS_TO_RAS
from .limits import MAX_IMAGE_PIXELS

GREEN = 1  # vessels have most contrast there in a fundus photograph
MOST_LABELS = 64  # an image with no more colours than this is a drawing
JPEG_RIPPLE = 0.12  # of the brightest label: what compression adds beside an edge
TIFF_MAGICS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_image(path: Path, as_mask: bool = False) -> Scan:
    """One slice with pixels of 1 mm. Columns run to the left and rows to the back, as in Slicer."""
    with path.open("rb") as file:
        is_tiff = file.read(4) in TIFF_MAGICS
    channels = _tiff_channels(path, as_mask) if is_tiff else _channels(path, as_mask)
    return Scan(_labelled(channels) if as_mask else _intensity(channels), LPS_TO_RAS, oriented=False)


def _intensity(channels: Array) -> Array:
    return np.ascontiguousarray(channels[..., GREEN * (channels.shape[-1] >= 3)], channels.dtype.newbyteorder("="))


def _one_channel(image: Any) -> Array:
    """Green, unless the image is a few colours on black, of which green alone would lose a red or blue one."""
    used = [colour[:3] for _, colour in image.getcolors(MOST_LABELS) or ()]
    if (0, 0, 0) in used and any(colour[GREEN] == 0 and any(colour) for colour in used):
        return np.array(image)[..., :3].max(axis=-1)
    return np.array(image.getchannel(GREEN))


def _labelled(channels: Array) -> Array:
    """Whatever is neither zero nor transparent. Black drawn on a transparent ground counts too."""
    has_alpha = channels.shape[-1] in (2, 4)
    labelled = (np.abs(channels[..., : channels.shape[-1] - has_alpha]) > 0).any(axis=-1)
    if not has_alpha or (opaque := channels[..., -1] > 0).all() or not opaque.any():
        return np.asarray(labelled)
    return np.asarray(labelled & opaque if (labelled & opaque).any() else opaque)


def _check_size(path: Path, pixels: int) -> None:
    if pixels > MAX_IMAGE_PIXELS:
        raise InputError.about(path, f"has more than the limit of {MAX_IMAGE_PIXELS:,} pixels. Crop or shrink it.")


def _several_pages(path: Path) -> InputError:
    return InputError.about(path, "holds several pages and no slice spacing. Save it as NRRD or NIfTI.")


def _tiff_channels(path: Path, as_mask: bool) -> Array:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        pages: list[Any] = list(tiff.pages)
        sizes = [page.imagewidth * page.imagelength for page in pages]
        if sizes.count(max(sizes)) > 1:  # smaller pages are thumbnails
            raise _several_pages(path)
        _check_size(path, max(sizes))
        page = pages[index := sizes.index(max(sizes))]
        if page.samplesperpixel == 1 or (page.bitspersample == 8 and page.dtype == np.uint8):
            return _channels(path, as_mask, index)
        channels = np.moveaxis(page.asarray(), page.axes.index("S"), -1)
        return _turned(channels, int(page.tags.valueof(ExifTags.Base.Orientation, 1)))


def _channels(path: Path, as_mask: bool, page: int | None = None) -> Array:
    """[row, column, channel] as viewers show it: grey or RGB, and perhaps alpha."""
    try:
        image = Image.open(path)
    except Image.DecompressionBombError:
        _check_size(path, MAX_IMAGE_PIXELS + 1)
        raise
    with image:
        if page is not None:
            image.seek(page)
        elif getattr(image, "n_frames", 1) > 1 and image.format != "MPO":  # a camera's JPEG with a preview
            raise _several_pages(path)
        _check_size(path, image.width * image.height)
        if (deep := _deep_colours(image, path)) is not None:
            return _turned(deep, image.getexif().get(ExifTags.Base.Orientation, 1))
        ImageOps.exif_transpose(image, in_place=True)
        if as_mask and image.format in ("JPEG", "MPO"):
            brightness = np.array(image.convert("L"))[..., None]
            return brightness > JPEG_RIPPLE * brightness.max()
        if image.mode in ("L", "F") or image.mode.startswith("I") or (as_mask and _indices_are_labels(image)):
            return np.array(image)[..., None]
        colours = image if image.mode == "RGB" else image.convert("RGBA")
        return np.array(colours) if as_mask else _one_channel(colours)[..., None]


def _indices_are_labels(image: Any) -> bool:
    """As in a label map with a palette. An optimizer orders a palette by frequency, and black may then be any index."""
    if image.mode != "P":
        return False
    palette = np.reshape(image.getpalette("RGB"), (-1, 3))
    used = [index for _, index in image.getcolors() if index < len(palette)]
    black = [index for index in used if not palette[index].any()]
    return (0 in black or (not black and len(used) > 1)) and image.info.get("transparency", 0) == 0


def _deep_colours(image: Any, path: Path) -> Array | None:
    if image.mode not in ("RGB", "RGBA", "LA") or not image.tile:
        return None
    codec, _, offset, options = image.tile[0]
    if image.format == "JPEG2000" or (image.format == "PNG" and ";16" in str(options)):
        import imagecodecs

        return np.asarray(
            (imagecodecs.png_decode if image.format == "PNG" else imagecodecs.jpeg2k_decode)(path.read_bytes())
        )
    if codec in ("ppm", "ppm_plain") and options[-1] > 255:
        data, shape = path.read_bytes()[offset:], (image.height, image.width, 3)
        values = np.frombuffer(data, ">u2", np.prod(shape)) if codec == "ppm" else np.array(data.split(), np.uint16)
        return values.reshape(shape)
    return None


def _turned(channels: Array, orientation: int) -> Array:
    """EXIF's eight orientations: 5 to 8 are 1 to 4 of the transposed image."""
    if orientation not in range(2, 9):
        return channels
    flipped = {1: (), 2: (1,), 3: (0, 1), 0: (0,)}[orientation % 4]
    return np.flip(channels.swapaxes(0, 1) if orientation > 4 else channels, flipped)
