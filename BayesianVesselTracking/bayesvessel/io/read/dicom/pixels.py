"""Decodes frames: pydicom for plain pixels, and SimpleITK's GDCM for every compressed kind."""

import io
import struct
import tempfile
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread, encaps, uid
from pydicom.pixels import get_decoder

from ....errors import InputError
from ....model.arrays import Array
from ...failures import reading
from .files import Files
from .headers import Frame, Header

AIR_HU = -1024
END_OF_IMAGE = b"\xff\xd9"  # in JPEG, JPEG-LS and JPEG 2000 alike
START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
JPEG_SYNTAXES = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
FORMAT_KEYS = ("rows", "columns", "bits_allocated", "bits_stored", "pixel_representation")
PIXEL_DATA_TAG = b"\xe0\x7f\x10\0"
PIXELS_START, PIXELS_END = PIXEL_DATA_TAG + b"OB\0\0\xff\xff\xff\xff", b"\xfe\xff\xdd\xe0\0\0\0\0"  # PS3.5 A.4


class Decoder(ExitStack):
    """Keeps the last file open, for the frames of a multi-frame file."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        self._files = files
        self._header: Header | None = None
        self._open_file = self.enter_context(ExitStack())
        self._scratch: Path | None = None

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

    def same_values(self, one: Frame, other: Frame) -> bool:
        try:
            return np.array_equal(self.values(one), self.values(other))
        except InputError:  # the file is named if its slice is ever needed
            return True

    def _stored(self, frame: Frame) -> Array:
        header = frame.header
        if header is not self._header:
            self._open(header)
        if header.syntax.is_encapsulated:
            return self._decompress(self._compressed[frame.index], header).reshape(frame.shape)
        self._pixels.seek(self._start)
        options: dict[str, Any] = header.pixel_format | {"pixel_keyword": "PixelData", "pixel_vr": "OW"}
        try:
            return get_decoder(header.syntax).as_array(self._pixels, index=frame.index, **options)[0]
        except ValueError as error:
            if self._pixels.seek(0, io.SEEK_END) - self._start >= _plain_size(header, frame.index + 1):
                raise
            raise InputError(f"{header.path} is cut short: it ends within its pixels.") from error

    def _open(self, header: Header) -> None:
        self._header = None
        self._open_file.close()
        if not header.syntax.is_transfer_syntax:
            raise InputError(f"{header.path} is stored in a vendor's private encoding, {header.syntax}.")
        count = header.pixel_format["number_of_frames"]
        file = self._open_file.enter_context(self._files.open(header.path))
        if header.syntax.is_deflated:
            file = io.BytesIO(dcmread(file).PixelData)
        else:
            file.seek(header.pixel_offset)
            if file.read(8 if header.syntax.is_implicit_VR else 12)[:4] not in (PIXEL_DATA_TAG, b"\x7f\xe0\0\x10"):
                raise InputError(f"{header.path} is damaged, or holds floating-point pixels as no scanner writes.")
            if self._files.is_zipped(header.path):  # there each step back would inflate the file from its start
                file = io.BytesIO(file.read(2 * _plain_size(header, count) + 2**20))  # a codec can expand noise
        self._pixels: BinaryIO = file
        self._start = file.tell()
        if header.syntax.is_encapsulated:
            self._compressed = list(encaps.generate_frames(file, number_of_frames=count))
        self._header = header

    def _decompress(self, data: bytes, header: Header) -> Array:
        """GDCM gets the frame alone, so that it neither rescales nor inverts it, and sees no patient's name."""
        import SimpleITK as sitk

        if header.syntax != uid.RLELossless and END_OF_IMAGE not in data[-16:]:  # the codec would fill in grey
            raise InputError(f"{header.path} is cut short: its compressed pixels have no end.")
        undecodable = InputError(f"{header.path} has pixels that cannot be decoded as {header.syntax.name}.")
        if not _stream_fits(data, header):
            raise undecodable
        if self._scratch is None:
            self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory())) / "frame.dcm"
        start = _bare_header(header.syntax, *(header.pixel_format[key] for key in FORMAT_KEYS))
        self._scratch.write_bytes(start + PIXELS_START + encaps.encapsulate([data]) + PIXELS_END)
        try:
            return sitk.GetArrayFromImage(sitk.ReadImage(str(self._scratch), imageIO="GDCMImageIO"))
        except RuntimeError as error:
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


def _stream_fits(data: bytes, header: Header) -> bool:
    """Whether the stream's own header (PS3.5 G.5, or T.81 B.2.2) agrees with DICOM's. GDCM can crash if not."""
    pixel_format = header.pixel_format
    if header.syntax == uid.RLELossless:
        return int.from_bytes(data[:4], "little") * 8 == pixel_format["bits_allocated"] > 0
    if header.syntax not in JPEG_SYNTAXES:
        return True
    at = 2
    while data[at : at + 1] == b"\xff" and at + 10 <= len(data):
        marker, length, bits, rows, columns, samples = struct.unpack_from(">xBHBHHB", data, at)
        if marker in START_OF_FRAME:
            same_size = (rows, columns, samples) == (pixel_format["rows"], pixel_format["columns"], 1)
            return same_size and 2 <= bits <= min(16, pixel_format["bits_allocated"])
        at += 1 if marker == 0xFF else 2 + length
    return False


@lru_cache(maxsize=8)
def _bare_header(syntax: uid.UID, rows: int, columns: int, allocated: int, stored: int, signed: int) -> bytes:
    dataset, file = Dataset(), io.BytesIO()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "2.25.1"
    dataset.SamplesPerPixel, dataset.PhotometricInterpretation = 1, "MONOCHROME2"
    dataset.Rows, dataset.Columns, dataset.PixelRepresentation = rows, columns, signed
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = allocated, stored, stored - 1
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()
