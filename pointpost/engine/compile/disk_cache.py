"""Machine code kept on disk. A cache that is damaged or cannot be written costs only time."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc

# Sums may be reordered, so that loops can be vectorised.
ARITHMETIC: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


class ForgivingCache(FunctionCache):
    """numba's own trusts every file that it finds, though it never syncs one to the disk."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling half a file can fail in any way
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(sig, data)


def keep_on_disk(compiled: Any, function: Callable[..., Any]) -> None:
    """Give a numba function, not yet compiled, a cache."""
    with suppress(RuntimeError):  # numba found no folder that it may write to
        compiled._cache = ForgivingCache(function)


def jit(function: Callable[..., Any]) -> Any:
    """`numba.njit` with a cache. Other threads may run beside it."""
    compiled = numba.njit(function, nogil=True, **ARITHMETIC)
    keep_on_disk(compiled, function)
    return compiled


def c_function(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.cfunc` with a cache."""

    def wrap(function: Callable[..., Any]) -> Any:
        types = signature.args, signature.return_type
        compiled = CFunc(function, types, locals={}, options=dict(ARITHMETIC))
        keep_on_disk(compiled, function)
        compiled.compile()
        return compiled

    return wrap


def address_of(compiled: Any) -> int:
    """Where the one overload of a numba function starts, in numba's own calling convention."""
    [overload] = compiled.overloads.values()
    return int(overload.library.get_pointer_to_function(overload.fndesc.llvm_func_name))
