"""The zip of JSON and .npy members. No size that it states is believed before it is checked."""

import hashlib
import io
import json
import math
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._saving import FORMAT_VERSION, check_version

#: Parsed JSON takes tens of times its size. This much holds several million labels.
MAX_JSON_BYTES = 2**27
#: Records nest about 20 deep, and the parser recurses.
MAX_DEPTH = 100

_HEADER, _MODEL = "header.json", "model.json"
# NumPy's own reader takes any dtype, and allocates the stated shape before it reads.
_NPY_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00(..)\{'descr': '([<|](?:b1|[iu][1248]|f[248]))', "
    rb"'fortran_order': (True|False), 'shape': \(([\d, ]{0,200})\), \} *\n",
    re.DOTALL,
)


def checked_path(path: Any) -> Path:
    """With links followed, so that saving replaces their target."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a path, not {type(path).__name__}")
    found = Path(os.path.realpath(path))
    if Path(path).exists() and not found.is_file():
        raise ValueError(f"path must name an ordinary file, which {os.fspath(path)!r} is not")
    return found


def write(path: Path, tree: Any, arrays: list[NDArray[Any]]) -> None:
    model = json.dumps(tree, allow_nan=False, separators=(",", ":")).encode()
    _check_json_size(len(model))
    _check_depth(model)
    members = zip(_content_names(len(arrays)), chain([model], map(_npy, arrays)), strict=True)
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        digest = hashlib.sha256()
        for name, data in members:
            digest.update(data)
            archive.writestr(zipfile.ZipInfo(name), data)  # with no date, so equal models match
        header = {"format_version": FORMAT_VERSION, "sha256": digest.hexdigest()}
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))


def read(path: Path) -> tuple[int, Any, list[NDArray[Any]]]:
    """The format version, the parsed model and its arrays."""
    with path.open("rb") as file, _opened(file) as archive:
        size = os.fstat(file.fileno()).st_size
        _check_directory(archive.infolist(), size)
        header = _parse(_member(archive, _HEADER), _HEADER)
        if not isinstance(header, dict) or not {"format_version", "sha256"} <= header.keys():
            raise ValueError(f"its {_HEADER} is incomplete")
        check_version(header["format_version"])
        model, arrays = _member(archive, _MODEL), []
        digest = hashlib.sha256(model)
        for name in _content_names(len(archive.infolist()) - 2)[1:]:
            digest.update(data := _member(archive, name))
            arrays.append(_array(data, name, size))
    if digest.hexdigest() != header["sha256"]:
        raise ValueError("it was altered: its contents do not match their checksum")
    return header["format_version"], _parse(model, _MODEL), arrays


def _content_names(arrays: int) -> list[str]:
    return [_MODEL, *(f"arrays/{number}.npy" for number in range(arrays))]


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f"{path.name[:40]}.{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)  # a private file stays private
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _npy(array: NDArray[Any]) -> bytes:
    data = io.BytesIO()
    np.save(data, array.astype(array.dtype.newbyteorder("<"), copy=False), allow_pickle=False)
    return data.getvalue()


def _opened(file: BinaryIO) -> zipfile.ZipFile:
    start = file.read(2)
    if start[:1] == b"\x80":
        raise ValueError("it is a pickle. If you trust it, open it with pickle or joblib")
    if not b"PK".startswith(start):
        raise ValueError("it is not a file that condist.save wrote")
    try:
        return zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise ValueError("it is truncated, or its list of members is damaged") from None


def _check_directory(members: list[zipfile.ZipInfo], size: int) -> None:
    if _HEADER not in (member.filename for member in members):
        raise ValueError(f"it has no {_HEADER}, so it is damaged or condist.save did not write it")
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it has compressed members, which condist.save never writes")
    stated = sum(max(member.file_size, member.compress_size) for member in members)
    if stated > size or not all(0 <= member.header_offset < size for member in members):
        raise ValueError(f"it is damaged: its members claim more than its {size} bytes")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    try:
        if name.endswith(".json"):
            _check_json_size(archive.getinfo(name).file_size)
        return archive.read(name)
    except KeyError:
        raise ValueError(f"it was altered: it lacks {name}, or has a member too many") from None
    except (zipfile.BadZipFile, EOFError, RuntimeError, UnicodeError) as error:
        raise ValueError(f"its member {name} is damaged: {error}") from None


def _check_json_size(size: int) -> None:
    if size > MAX_JSON_BYTES:
        raise ValueError(
            f"the labels and records take {size} bytes of JSON, more than the limit of "
            f"{MAX_JSON_BYTES}"
        )


def _check_depth(text: bytes) -> None:
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    others = bytes(set(range(256)) - set(b'"[]{}'))
    marks = np.frombuffer(unescaped.translate(bytes.maketrans(b"{}", b"[]"), others), np.uint8)
    steps = (marks == ord("[")).astype(np.int8) - (marks == ord("]"))
    steps[np.logical_xor.accumulate(marks == ord('"'))] = 0
    if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
        raise ValueError(f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels")


def _parse(text: bytes, name: str) -> Any:
    _check_depth(text)
    try:
        return json.loads(text.decode())
    except ValueError as error:
        raise ValueError(f"its {name} is not JSON: {error}") from None


def _array(data: bytes, name: str, file_size: int) -> NDArray[Any]:
    header = _NPY_HEADER.match(data)
    if not header or int.from_bytes(header[1], "little") != header.end() - header.end(1):
        raise ValueError(f"its member {name} is not a plain array of numbers")
    dtype, held = np.dtype(header[2].decode()), len(data) - header.end()
    shape = tuple(map(int, re.findall(rb"\d+", header[4])))
    # An array of no columns could claim any number of rows.
    if math.prod(shape) * dtype.itemsize != held or math.prod(filter(None, shape)) > file_size:
        raise ValueError(f"its member {name} claims the shape {shape}, but holds {held} bytes")
    flat = np.frombuffer(data, dtype, offset=header.end()).astype(dtype.newbyteorder("="))
    return flat.reshape(shape, order="F" if header[3] == b"True" else "C")
