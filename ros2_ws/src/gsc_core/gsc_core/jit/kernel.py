"""Provides the decorator that compiles every kernel."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import numba
from numba.core.caching import NullCache

from gsc_core.jit.cache import get_cache_directory, warn_unwritable_cache
from gsc_core.jit.dispatcher import KernelDispatcher
from gsc_core.jit.verified_cache import CalleeCache, VerifiedCache


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call, to code that releases the GIL and cannot allocate."""
    if numba.config.DISABLE_JIT:
        return function
    dispatcher = KernelDispatcher(function)
    dispatcher._cache = _create_cache(VerifiedCache, function)
    # A start with a full cache needs no callee, so their caches are created on first use.
    dispatcher.get_callee_cache = functools.cache(lambda: _create_cache(CalleeCache, function))
    return cast(Function, dispatcher)


def has_empty_cache(kernel_function: Callable[..., Any]) -> bool:
    """Return whether `kernel_function` has a writable cache, with no machine code in it yet."""
    cache = getattr(kernel_function, "_cache", None)
    return isinstance(cache, VerifiedCache) and cache.is_empty()


def _create_cache(cache_type: type[VerifiedCache], function: Callable[..., Any]) -> Any:
    with use_module_cache(function.__module__) as is_cacheable:
        if not is_cacheable:
            return NullCache()
        with suppress(RuntimeError):  # Numba found no writable directory
            cache = cache_type(function)
            # On a full disk, Numba falls back to a directory that has no source hash.
            if cache.cache_path.startswith(numba.config.CACHE_DIR):
                return cache
    warn_unwritable_cache("cannot create a file")
    return NullCache()


@contextmanager
def use_module_cache(module: str) -> Iterator[bool]:
    """Point Numba at the cache directory of `module`, and yield whether it has one."""
    cache_directory = get_cache_directory(module)
    # Numba reads CACHE_DIR at decoration time; restore it afterwards for other libraries.
    previous_directory, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache_directory)
    try:
        yield bool(cache_directory)
    finally:
        numba.config.CACHE_DIR = previous_directory
