"""Decodes frames, through pydicom."""

import io
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np
from pydicom import dcmread, encaps, uid
from pydicom.pixels import get_decoder

from ....errors import InputError
from ....model.arrays import Array
from ...failures import reading
from .codecs import END_OF_IMAGE, decoder_for, syntax_of
from .files import Files
from .headers import Frame, Header

AIR_HU = -1024
PIXEL_DATA_TAGS = (b"\xe0\x7f\x10\0", b"\x7f\xe0\0\x10")  # little and big endian
EXPLICIT_VRS = (b"OB\0\0", b"OW\0\0", b"UN\0\0")
UNDEFINED_LENGTH = b"\xff" * 4  # PS3.5 A.4: the frames are compressed


class Decoder(ExitStack):
    """Keeps the last file open, for the frames of a multi-frame file."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        self._files = files
        self._header: Header | None = None
        self._open_file = self.enter_context(ExitStack())

    def values(self, frame: Frame) -> Array:
        """Rescaled values, with padding turned to air: int16 where that loses nothing, else float32."""
        header = frame.header
        with reading(header.path):
            stored = self._stored(frame)
        low, high = int(stored.min()), int(stored.max())
        if not header.padding or (low < header.padding[0] and header.padding[1] < high):  # then it names real values
            return _rescaled(stored, frame, low, high)
        padded = (stored >= header.padding[0]) & (stored <= header.padding[1])
        stored = np.where(padded, stored.flat[padded.argmin()], stored)  # so that padding does not widen the type
        values = _rescaled(stored, frame, int(stored.min()), int(stored.max()))
        values[padded] = AIR_HU if header.modality == "CT" else 0
        return values

    def _stored(self, frame: Frame) -> Array:
        header = frame.header
        if header is not self._header:
            self._open(header)
        if self._compressed is not None:
            return _decompressed(self._compressed[frame.index], header)
        self._pixels.seek(self._start)
        options: dict[str, Any] = header.pixel_format | {"pixel_keyword": "PixelData", "pixel_vr": "OW"}
        syntax = uid.ExplicitVRLittleEndian if header.syntax.is_little_endian else uid.ExplicitVRBigEndian
        try:
            return get_decoder(syntax).as_array(self._pixels, index=frame.index, **options)[0]
        except ValueError as error:
            if self._pixels.seek(0, io.SEEK_END) - self._start >= _plain_size(header, frame.index + 1):
                raise
            raise InputError.about(header.path, "is cut short: it ends within its pixels.", "A slice") from error

    def _open(self, header: Header) -> None:
        """The element itself says how it is encoded: files mislabel their transfer syntax."""
        self._header = None
        self._open_file.close()
        if not header.syntax.is_transfer_syntax:
            raise InputError.about(header.path, "is stored in a vendor's private encoding.", "A slice")
        count = header.pixel_format["number_of_frames"]
        file = self._open_file.enter_context(self._files.open(header.path))
        if header.syntax.is_deflated:
            file, length = io.BytesIO(dcmread(file).PixelData), b""
        else:
            file.seek(header.pixel_offset)
            if file.read(4) not in PIXEL_DATA_TAGS:
                cause = "is damaged, or holds floating-point pixels as no scanner writes."
                raise InputError.about(header.path, cause, "A slice")
            length = file.read(4) if (word := file.read(4)) in EXPLICIT_VRS else word
            stated = int.from_bytes(length, "little" if header.syntax.is_little_endian else "big")
            if stated < _plain_size(header, count) and length != UNDEFINED_LENGTH:
                raise InputError.about(header.path, "is damaged: it holds fewer pixels than it says.", "A slice")
            if self._files.is_zipped(header.path):  # there each step back would inflate the file from its start
                file = io.BytesIO(file.read(2 * _plain_size(header, count) + 2**20))  # a codec can expand noise
        self._pixels: BinaryIO = file
        self._start = file.tell()
        frames = encaps.generate_frames(file, number_of_frames=count)
        self._compressed = list(frames) if length == UNDEFINED_LENGTH else None
        self._header = header


def _decompressed(data: bytes, header: Header) -> Array:
    undecodable = InputError.about(
        header.path, f"has pixels that cannot be decoded as {header.syntax.name}.", "A slice"
    )
    if (syntax := syntax_of(data, header.pixel_format)) is None:
        raise undecodable
    if syntax != uid.RLELossless and END_OF_IMAGE not in data:  # the codec would fill in grey
        raise InputError.about(header.path, "is cut short: its compressed pixels have no end.", "A slice")
    options: dict[str, Any] = header.pixel_format | {"number_of_frames": 1, "extended_offsets": None}
    try:
        return decoder_for(syntax).as_array(encaps.encapsulate([data]), index=0, **options)[0]
    except (RuntimeError, ValueError) as error:
        raise undecodable from error


def _plain_size(header: Header, frames: int) -> int:
    """In bytes."""
    pixel_format = header.pixel_format
    return frames * pixel_format["rows"] * pixel_format["columns"] * pixel_format["bits_allocated"] // 8


def _rescaled(stored: Array, frame: Frame, low: int, high: int) -> Array:
    terms = np.array([frame.slope, frame.intercept])
    ends = np.array([low, high]) * frame.slope + frame.intercept
    if (terms % 1).any() or np.abs([terms, ends]).max() >= 2**15:
        return (stored * frame.slope + frame.intercept).astype(np.float32)
    values = stored.astype(np.int16)  # a step may wrap around, but the result fits and so is right
    values *= int(frame.slope)
    values += int(frame.intercept)
    return values
