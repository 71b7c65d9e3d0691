"""The Numba dispatcher of a kernel, which separates calls from Python and from other kernels."""

import gc
from collections.abc import Callable
from typing import Any

from numba.core import types, typing
from numba.core.caching import NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import _FunctionCompiler
from numba.core.registry import CPUDispatcher
from numba.extending import lower_cast

from gsc_core.jit.compiler import Callee, CalleeCompiler, EntryCompiler
from gsc_core.jit.progress import PROGRESS

# Without Numba's runtime (NRT) an allocation is a compile error.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


class KernelDispatcher(CPUDispatcher):  # type: ignore[misc]
    """Compiles to machine code for a call from Python, and to bitcode for a call from a kernel."""

    def __init__(
        self, function: Callable[..., Any], local_types: Any = None, options: Any = _OPTIONS
    ) -> None:
        """Numba passes `local_types` and `options` when it unpickles a dispatcher."""
        super().__init__(function, local_types, dict(options), EntryCompiler)
        self._callees: dict[tuple[Any, ...], Callee] = {}
        self.get_callee_cache: Callable[[], Any] = NullCache
        self._callee_compiler = _FunctionCompiler(
            function, self.targetdescr, self.targetoptions, self.locals, CalleeCompiler
        )

    def compile(self, signature: Any) -> Any:
        """Compile or load the machine code for a call from Python."""
        PROGRESS.check_warm_up(self.__name__)
        was_collecting = gc.isenabled()
        gc.disable()  # the compiler's many objects would trigger repeated full collections
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()

    def get_call_template(self, args: Any, kws: Any) -> tuple[Any, Any, Any, Any]:
        """Type a call from another kernel."""
        python_signature, argument_types = self.fold_argument_types(args, kws)
        signatures = [self._get_callee(tuple(map(_generalize_type, argument_types))).signature]
        template = typing.make_concrete_template(self.__name__, self.__name__, signatures)
        return template, python_signature, argument_types, {}

    def get_overload(self, argument_types: Any) -> Any:
        """Return the key under which Numba finds the code for a call from another kernel."""
        return self._get_callee(tuple(argument_types)).fndesc

    def _get_callee(self, argument_types: tuple[Any, ...]) -> Callee:
        with global_compiler_lock:
            if argument_types not in self._callees:
                callee = self.get_callee_cache().load_overload(argument_types, self.targetctx)
                callee = callee or self._compile_callee(argument_types)
                self.targetctx.insert_user_function(callee.fndesc, callee.fndesc, [callee.library])
                self._callees[argument_types] = callee
            return self._callees[argument_types]

    def _compile_callee(self, argument_types: tuple[Any, ...]) -> Callee:
        with self._compiling_counter:  # by which Numba detects recursion
            result = self._callee_compiler.compile(argument_types, None)
        result.fndesc.typemap = result.fndesc.calltypes = None  # large, and no longer needed
        callee = Callee(result.signature, result.fndesc, result.library)
        self.get_callee_cache().save_overload(argument_types, callee)
        return callee


def _generalize_type(argument_type: Any) -> Any:
    """Drop a constant's value and a field's shape, so that call sites share one compilation.

    LLVM propagates both again when it inlines the call.
    """
    if isinstance(argument_type, types.NestedArray):
        return types.Array(argument_type.dtype, argument_type.ndim, "C")
    if isinstance(argument_type, types.IntegerLiteral | types.BooleanLiteral):
        return argument_type.literal_type
    return argument_type


@lower_cast(types.NestedArray, types.Array)  # type: ignore[untyped-decorator]
def _cast_field_to_array(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    """Return `value`, since both types have one representation. Numba lacks this cast."""
    return value
