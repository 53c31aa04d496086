"""The one table inside a compressed file."""

import io
import zipfile
from compression import bz2, gzip, lzma, zlib, zstd
from pathlib import PurePath

from tailhedge.data.limits import check_size, read_within_limit
from tailhedge.data.wording import listing, quote
from tailhedge.errors import InputError

_STREAMS = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
COMPRESSED = {".zip", *_STREAMS}
_NOTES = {".txt", ".md", ".json", ".pdf", ".html", ".checksum", ""}
# A zip file's password, or a method that Python lacks, is a RuntimeError.
_FAULTS = (
    *(OSError, EOFError, RuntimeError, ValueError),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, zstd.ZstdError),
)


def unpack(source: str, name: PurePath, data: bytes) -> tuple[PurePath, bytes]:
    """Return the name and the bytes of what a compressed file holds."""
    suffix = name.suffix.lower()
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                member = _only_table(source, archive)
                check_size(source, size=member.file_size)
                with archive.open(member) as file:
                    return PurePath(member.filename), read_within_limit(source, file)
        with _STREAMS[suffix](io.BytesIO(data)) as file:
            return PurePath(name.stem), read_within_limit(source, file)
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(
            f"{source} cannot be unpacked as a {suffix} file ({quote(error)}). "
            "Download it again, or unpack it first if it has a password."
        ) from error


def _only_table(source: str, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    # macOS adds hidden files to an archive, and vendors add notes.
    files = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePath(member.filename).name.startswith(".")
    ]
    tables = [m for m in files if PurePath(m.filename).suffix.lower() not in _NOTES] or files
    if not tables:
        raise InputError(f"{source} holds no files.")
    if len(tables) > 1:
        raise InputError(
            f"{source} holds several files: {listing(member.filename for member in tables)}. "
            "Unpack it, and give the one that you want."
        )
    return tables[0]
