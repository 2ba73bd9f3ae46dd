"""Stored results: a NumPy `.npz` of plain arrays, with a JSON header that names its format and version."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.arrays import Array
from .failures import reading

MOST_BYTES = 2**31  # unpacked


def pack(header: dict[str, Any], arrays: dict[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, header=json.dumps(header, default=lambda array: array.tolist()), **arrays)
    return buffer.getvalue()


def unpack(data: bytes, source: str, name: str, newest: int) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and arrays of the format `name`, up to version `newest`. `source` names the data in messages."""
    not_ours = InputError.about(source, f"is not a {name} file.")
    if not data.startswith(b"PK"):
        raise not_ours
    with reading(source):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if "header.npy" not in archive.namelist():
                raise not_ours
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise InputError.about(source, f"unpacks to more than the limit of {MOST_BYTES // 2**30} GiB.")
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
        header = json.loads(str(arrays["header"]))
        if header.get("format") != name:
            raise not_ours
        if header["format_version"] > newest:
            raise InputError.about(source, f"was written by bayesvessel {header['version']}. Update to open it.")
    return header, arrays
