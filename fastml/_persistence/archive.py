"""The container: a zip of uncompressed `.npy` members, and a JSON manifest."""

import json
import math
import os
import shutil
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from .. import __version__
from .._core.memory import require_memory

FILE_VERSION = 1
_MANIFEST = "manifest.json"
# Smaller arrays share a member, since each member takes about 100 us to read.
_OWN_MEMBER_BYTES = 2**16
PLAIN_KINDS = "biufUSMm"


class NewerFileError(ValueError):
    """A file of a later format version."""


class Writer:
    """Collects arrays into members."""

    def __init__(self) -> None:
        self._members: dict[str, list[np.ndarray]] = {}
        self._pools: dict[np.dtype, str] = {}
        self._sizes: dict[str, int] = {}

    def add(self, array: np.ndarray) -> dict[str, Any]:
        """Return where an array's values will be."""
        name = f"a{len(self._members)}"
        if array.nbytes < _OWN_MEMBER_BYTES:
            name = self._pools.setdefault(array.dtype, name)
        self._members.setdefault(name, []).append(array)
        start = self._sizes.get(name, 0)
        self._sizes[name] = start + array.size
        return {"array": name, "start": start, "shape": list(array.shape)}

    def _fill(self, file: Any, model: Any) -> None:
        manifest = {"format": "fastml", "version": FILE_VERSION, "written_by": __version__}
        with zipfile.ZipFile(file, "w") as archive:
            text = json.dumps(manifest | {"model": model}, allow_nan=False, separators=(",", ":"))
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text)
            for name, parts in self._members.items():
                values = np.concatenate(parts, axis=None) if len(parts) > 1 else parts[0].ravel()
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    npy.write_array(member, values, (1, 0), allow_pickle=False)

    def write(self, model: Any, path: str | os.PathLike[str]) -> None:
        """Replace the file at `path` in one step, once the new one is on the disk."""
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            raise ValueError(f"Cannot save to {os.fspath(path)!r}, which is not a regular file.")
        draft = target.with_name(f".{uuid.uuid4().hex}.draft")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                self._fill(file, model)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            draft.unlink(missing_ok=True)


class Reader:
    """Hands out the arrays of an open file. Each value is given once, so none is multiplied."""

    def __init__(self, file: Any) -> None:
        self._archive = zipfile.ZipFile(file)
        entries, size = self._archive.infolist(), os.fstat(file.fileno()).st_size
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
            raise ValueError("it has compressed members, which fastml does not write")
        if sum(entry.file_size for entry in entries) > size:
            raise ValueError("its members claim more bytes than it has")
        require_memory(2 * size, "Loading this file", "Load it on a larger machine.")
        self._members: dict[str, np.ndarray] = {}
        self._n_taken: dict[str, int] = {}

    def model(self) -> Any:
        """Return the model's entry in the manifest."""
        entry = self._archive.getinfo(_MANIFEST)
        require_memory(30 * entry.file_size, "Its manifest", "Load it on a larger machine.")
        manifest = json.loads(self._archive.read(entry))
        if manifest["format"] != "fastml" or type(version := manifest["version"]) is not int:
            raise ValueError("its manifest is of another format")
        if version > FILE_VERSION:
            raise NewerFileError(
                f"This file has format version {version}, but this fastml reads up to "
                f"{FILE_VERSION}. Load it with a newer fastml."
            )
        return manifest["model"]

    def _read(self, name: str) -> np.ndarray:
        entry = self._archive.getinfo(f"{name}.npy")
        with self._archive.open(entry) as member:
            npy.read_magic(member)
            shape, _, dtype = npy.read_array_header_1_0(member)
            is_whole = math.prod(shape) * dtype.itemsize == entry.file_size - member.tell()
            if dtype.kind not in PLAIN_KINDS or not (
                dtype.itemsize and len(shape) == 1 and is_whole
            ):
                raise ValueError(f"its member {name} is not a whole vector of plain values")
            member.seek(0)
            values = npy.read_array(member, allow_pickle=False)
        return values.astype(dtype.newbyteorder("="), copy=False)

    def take(self, place: dict[str, Any]) -> np.ndarray:
        """Return the array that `Writer.add` placed."""
        name, start, shape = place["array"], place["start"], place["shape"]
        if name not in self._members:
            self._members[name] = self._read(name)
        is_sound = all(type(size) is int and 0 <= size < 2**48 for size in shape)
        if not is_sound or start != self._n_taken.get(name, 0):
            raise ValueError(f"an array in its member {name} is out of place")
        values, self._n_taken[name] = self._members[name], start + math.prod(shape)
        part = values[start : self._n_taken[name]].reshape(shape)
        return part if part.size == values.size else part.copy()
