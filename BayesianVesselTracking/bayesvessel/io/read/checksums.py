"""The checksums of compressed NRRD and MetaImage data, which ITK does not look at."""

import zlib
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...model.arrays import Array
from .text_headers import TextHeader

GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 2**14  # inflates to 17 MB at most


def damage_error(path: Path) -> InputError:
    return InputError.about(path, "is damaged or cut short: its compressed data fails its own check. Copy it again.")


def verify_checksums(header: TextHeader, voxels: Array) -> None:
    """`voxels` are what ITK has read. If their checksum is the stored one, nothing needs inflating again."""
    for path, start in _streams(header):
        if not _ends_with_checksum_of(voxels, path) and not _inflates(path, start):
            raise damage_error(path)


def _streams(header: TextHeader) -> list[tuple[Path, int]]:
    """Each compressed file, and the byte at which its stream starts."""
    fields, files = header.fields, header.data_files()
    if header.is_nrrd:
        compressed = fields.get("encoding", "").lower() in ("gz", "gzip")
    elif files and not files[0].exists():  # MetaIO then looks for a compressed file of that name
        return [(other, 0) for suffix in (".gz", ".Z") if (other := Path(f"{files[0]}{suffix}")).exists()][:1]
    else:
        compressed = fields.get("compresseddata", "")[:1] in ("T", "t", "1")
    streams = [(file, max(int(fields.get("headersize", 0)), 0)) for file in files] or [(header.path, header.size)]
    return [(path, _after_lines(path, start, int(fields.get("lineskip", 0)))) for path, start in streams if compressed]


def _after_lines(path: Path, start: int, count: int) -> int:
    with path.open("rb") as file:
        file.seek(start)
        for _ in range(count):
            file.readline()
        return file.tell()


def _ends_with_checksum_of(voxels: Array, path: Path) -> bool:
    import imagecodecs  # its sums are several times faster than zlib's

    data: Any = voxels.data.cast("B")
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 8, 0))
        end = file.read()
    if end[4:] == (voxels.nbytes % 2**32).to_bytes(4, "little"):  # gzip ends with a CRC and the size
        return end[:4] == imagecodecs.deflate_crc32(data).to_bytes(4, "little")
    return end[4:] == imagecodecs.deflate_adler32(data).to_bytes(4, "big")


def _inflates(path: Path, start: int) -> bool:
    """A gzip file may be several streams in a row."""
    inflater = zlib.decompressobj(GZIP_OR_ZLIB)
    with path.open("rb") as file:
        file.seek(start)
        try:
            while chunk := file.read(CHUNK_BYTES):
                inflater.decompress(chunk)
                if inflater.eof:
                    file.seek(-len(inflater.unused_data), 1)
                    if file.read(2) != GZIP_MAGIC:
                        return True
                    file.seek(-2, 1)
                    inflater = zlib.decompressobj(GZIP_OR_ZLIB)
        except zlib.error:
            return False
    return False
