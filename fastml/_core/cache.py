"""The disk cache of compiled kernels.

Numba's own cache misses edits to helpers in other files, needs a writable folder at
import, and shares an index file that concurrent processes can cross. Here an entry is
one atomically written file, valid only for the exact sources of the whole package.
"""

import functools
import hashlib
import pickle
import sys
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, config, serialize
from numba.misc.appdirs import AppDirs

PACKAGE = Path(__file__).parents[1]


def cache_folders() -> list[Path]:
    """Return the folders that may hold kernels, in order of preference."""
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR) / "fastml"]
    personal = AppDirs("fastml", appauthor=False).user_cache_dir
    return [PACKAGE / "__pycache__", Path(personal)]


def writable_folder() -> Path | None:
    """Return the folder that new kernels go to, if there is one."""
    for folder in cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


@functools.cache
def source_stamp() -> bytes:
    """Return a digest of all that compiled code depends on, besides its signature."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(source_stamp() + payload).digest()


class KernelCache(caching.NullCache):
    """Stores each signature of one kernel as a seal followed by its machine code."""

    def __init__(self, name: str) -> None:
        self._name = name
        # Taken with the import, so that a later edit cannot vouch for older code.
        source_stamp()

    def _file_name(self, signature: Any, context: Any) -> str:
        target = context.codegen().magic_tuple()
        checked = config.BOUNDSCHECK
        key = repr((signature, target, checked, sys.version, PACKAGE))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context)
        for folder in cache_folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                seal, payload = content[:32], content[32:]
                if seal == _seal(payload):
                    parts = pickle.loads(payload)
                    return compiler.CompileResult._rebuild(target_context, *parts)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        name = self._file_name(sig, cres.target_context)
        payload = serialize.dumps(cres._reduce())
        for folder in cache_folders():
            draft = folder / uuid.uuid4().hex
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(_seal(payload) + payload)
                draft.replace(folder / name)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()
