"""Numba compiler pipelines that optimise a tree of kernels once, at the kernel that Python calls.

Numba's default pipeline optimises each function together with all of its callees, and generates
machine code and a Python wrapper for it. A callee here is only translated to LLVM bitcode.
"""

import copy
import functools
import operator
import uuid
from typing import Any, NamedTuple, Self

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import PassManager
from numba.core.typed_passes import AnnotateTypes, DumpParforDiagnostics, NopythonRewrites

from gsc_core.jit.progress import PROGRESS

# These only write diagnostics, or fuse array expressions, which a kernel cannot contain.
_OMITTED_PASSES = (AnnotateTypes, DumpParforDiagnostics, NopythonRewrites)
_OPERATORS = frozenset(getattr(operator, name) for name in operator.__all__)


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Skip the function passes, which the module passes include."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Skip Numba's preliminary pass, which prunes reference counts that kernels lack."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class CalleeLibrary(_EntryLibrary):
    """The bitcode of a kernel and of its transitive callees. It has no machine code."""

    bitcodes: list[bytes]  # each module precedes those of its callers

    @classmethod
    def from_bitcodes(cls, codegen: Any, name: str, bitcodes: list[bytes]) -> Self:
        library = cls(codegen, name)
        library.bitcodes, library._finalized = bitcodes, True
        return library

    def finalize(self) -> None:
        """Collect the bitcode without linking it, which would copy each callee at every level."""
        bitcodes = []
        for library in dict.fromkeys(self._linking_libraries):
            self._dynamic_globals += library._dynamic_globals
            if isinstance(library, CalleeLibrary):
                bitcodes += library.bitcodes
            else:  # Numba's implementation of a built-in function
                bitcodes.append(library._get_module_for_linking().as_bitcode())
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()  # it removes most of the instructions
        passes.run(self._final_module, self._codegen._pass_builder())
        self._finalize_dynamic_globals()
        self.bitcodes = [*dict.fromkeys(bitcodes), self._final_module.as_bitcode()]
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        module, *callees = map(_parse_callee, reversed(self.bitcodes))
        for callee in callees:
            module.link_in(callee)
        return module


def _parse_callee(bitcode: bytes) -> Any:
    """Return the module in `bitcode`, with functions that LLVM may merge, inline and delete."""
    module = llvm.parse_bitcode(bitcode)
    for function in module.functions:
        if not function.is_declaration and function.linkage == llvm.Linkage.external:
            function.linkage = "linkonce_odr"
    return module


class Callee(NamedTuple):
    """A kernel's bitcode for one signature, with the fields of a `CompileResult` that apply."""

    signature: Any
    fndesc: Any
    library: CalleeLibrary

    @property
    def codegen(self) -> Any:
        return self.library.codegen


class _UntracedPassManager(PassManager):  # type: ignore[misc]
    def _runPass(self, index: int, compiler_pass: Any, state: Any) -> None:  # noqa: N802
        """Omit Numba's trace event, which formats every field of every record argument."""
        compiler_pass.analysis = self._analysis
        compiler_pass.run_initialization(state)
        compiler_pass.run_pass(state)
        compiler_pass.run_finalizer(state)


@functools.cache
def _memoize_operators(typing_context: Any) -> Any:
    """Return a view of `typing_context` that resolves each operator once for its operand types."""

    @functools.cache
    def resolve_operator(function: Any, *operand_types: Any) -> Any:
        return typing_context.resolve_function_type(function, operand_types, {})

    def resolve_function_type(function: Any, args: Any, kws: Any) -> Any:
        if getattr(function, "typing_key", function) in _OPERATORS:
            return resolve_operator(function, *args)
        return typing_context.resolve_function_type(function, args, kws)

    view = copy.copy(typing_context)
    view.resolve_function_type = resolve_function_type
    return view


class EntryCompiler(CompilerBase):  # type: ignore[misc]
    """Compiles a kernel that Python calls, with all of its callees, to machine code."""

    _library_type: type[_EntryLibrary] = _EntryLibrary

    def define_pipelines(self) -> list[Any]:
        PROGRESS.count_kernel()
        state = self.state
        # This is part of the symbol. Numba's counter would repeat in another process's cached code.
        state.func_id.unique_id = uuid.uuid4().int >> 64
        state.typingctx = _memoize_operators(state.typingctx)
        state.library = self._library_type(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = _UntracedPassManager("nopython")
        for compiler_pass, description in DefaultPassBuilder.define_nopython_pipeline(state).passes:
            if compiler_pass not in _OMITTED_PASSES:
                pipeline.add_pass(compiler_pass, description)
        pipeline.finalize()
        return [pipeline]


class CalleeCompiler(EntryCompiler):
    """Translates a kernel that another kernel calls to LLVM bitcode."""

    _library_type = CalleeLibrary

    def define_pipelines(self) -> list[Any]:
        self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
        return super().define_pipelines()
