"""A plugin for pydicom's decoders that hands compressed frames to imagecodecs.

pydicom has no decoder of its own for JPEG lossless, the commonest kind, and its usual plugin for it is under the GPL.
pydicom still corrects signs and unused bits.
"""

import struct
from functools import cache
from typing import Any

import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder

START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
JPEG_LS_FRAME = 0xF7
END_OF_IMAGE = b"\xff\xd9"  # in JPEG, JPEG-LS and JPEG 2000 alike
JPEG_2000_STARTS = (b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP  ")
DECODER_DEPENDENCIES: dict[str, tuple[str, ...]] = {}  # pydicom asks a plugin for this, and for `is_available`


def is_available(syntax: str) -> bool:
    return True


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """One of our own, so that other users of pydicom in this process are not affected."""
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
    return decoder


def syntax_of(data: bytes, pixel_format: dict[str, Any]) -> uid.UID | None:
    """A frame's kind by its own first bytes, since files mislabel it. None if it is no frame of this size."""
    if data.startswith(JPEG_2000_STARTS):
        right, bottom, left, top = struct.unpack_from(">4I", data, data.index(JPEG_2000_STARTS[0]) + 8)
        fits = (bottom - top, right - left) == (pixel_format["rows"], pixel_format["columns"])
        return uid.JPEG2000 if fits else None
    if not data.startswith(b"\xff\xd8"):  # PS3.5 G.5: run lengths start with their count of segments
        return uid.RLELossless if int.from_bytes(data[:4], "little") * 8 == pixel_format["bits_allocated"] else None
    at = 2
    while data[at : at + 1] == b"\xff" and at + 10 <= len(data):  # T.81 B.2.2
        marker, length, bits, rows, columns, samples = struct.unpack_from(">xBHBHHB", data, at)
        if marker in START_OF_FRAME:
            fits = (rows, columns, samples) == (pixel_format["rows"], pixel_format["columns"], 1) and 2 <= bits <= 16
            return (uid.JPEGLSLossless if marker == JPEG_LS_FRAME else uid.JPEGLossless) if fits else None
        at += 1 if marker == 0xFF else 2 + length
    return None


def decode_frame(data: bytes, runner: Any) -> bytes:
    import imagecodecs

    if runner.transfer_syntax == uid.RLELossless:
        size = runner.rows * runner.columns * runner.pixel_dtype.itemsize
        return bytes(imagecodecs.dicomrle_decode(data, runner.pixel_dtype)[:size])
    codecs = {uid.JPEG2000: imagecodecs.jpeg2k_decode, uid.JPEGLSLossless: imagecodecs.jpegls_decode}
    values = codecs.get(runner.transfer_syntax, imagecodecs.jpeg_decode)(data[: data.rindex(END_OF_IMAGE) + 2])
    if values.itemsize > runner.pixel_dtype.itemsize and np.ptp(values) >> runner.bits_allocated:
        raise ValueError("the frame has more bits than its file allows")
    return bytes(values.astype(runner.pixel_dtype).data)  # a stream of 8 bits may fill pixels of 16
