"""Adds checksums to Numba's cache files, because Numba would execute corrupt machine code."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba.core.caching import CacheImpl, FunctionCache, IndexDataCacheFile

from gsc_core.jit.cache import warn_unwritable_cache
from gsc_core.jit.compiler import Callee, CalleeLibrary

_CHECKSUM_BYTES = 4


class VerifiedCache(FunctionCache):  # type: ignore[misc]
    """The cache of one function. A corrupt file is a cache miss, and a write error a warning."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The directory identifies the source. A modification time would not survive an image build.
        self._cache_file = _VerifiedCacheFile(self.cache_path, self._impl.filename_base, None)

    def is_empty(self) -> bool:
        return not self._cache_file._load_index()

    def save_overload(self, signature: Any, data: Any) -> None:
        try:
            super().save_overload(signature, data)
        except OSError as error:
            warn_unwritable_cache(error.strerror)


class _CalleeSerializer(CacheImpl):  # type: ignore[misc]
    def reduce(self, callee: Callee) -> tuple[Any, Any, list[bytes]]:
        return callee.signature, callee.fndesc, callee.library.bitcodes

    def rebuild(self, target_context: Any, data: tuple[Any, Any, list[bytes]]) -> Callee:
        signature, fndesc, bitcodes = data
        library = CalleeLibrary.from_bitcodes(target_context.codegen(), fndesc.qualname, bitcodes)
        return Callee(signature, fndesc, library)

    def check_cachable(self, callee: Callee) -> bool:
        return not callee.library.has_dynamic_globals  # these are addresses in this process

    def get_filename_base(self, name: str, abi_flags: str) -> str:
        return f"callee-{super().get_filename_base(name, abi_flags)}"


class CalleeCache(VerifiedCache):
    """The cache of one function's bitcode, for the kernels that call it."""

    _impl_class = _CalleeSerializer


class _VerifiedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Appends a CRC-32 to each file, after the end of the pickle, where Numba ignores it."""

    def save(self, key: Any, data: Any) -> None:
        # A rebuilt index reuses file names, so it can point to the code of another signature.
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None

    def _load_index(self) -> Any:
        return super()._load_index() if _has_valid_checksum(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _has_valid_checksum(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (buffer := io.BytesIO())
        with super()._open_for_write(path) as file:
            file.write(buffer.getvalue() + _compute_checksum(buffer.getvalue()))


def _compute_checksum(data: bytes) -> bytes:
    return zlib.crc32(data, 1).to_bytes(_CHECKSUM_BYTES)  # seeded, so that zeros are never valid


def _has_valid_checksum(path: str) -> bool:
    try:
        data = Path(path).read_bytes()
    except OSError:
        return False
    return data[-_CHECKSUM_BYTES:] == _compute_checksum(data[:-_CHECKSUM_BYTES])
