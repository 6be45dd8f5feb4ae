"""Compiling the functions that kernels call to LLVM IR only.

Numba optimises every function and generates machine code for it, and then does both again for the copy in
each caller. Here, both happen only for a kernel that Python calls, together with all the functions that it
calls. Other users of Numba in the same process are not affected.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing.templates import AbstractTemplate, fold_arguments, infer_global
from numba.extending import lower_builtin


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A compiled function for Python to call. Compiled callers use what `register_callee` registered."""

    @property
    def _numba_type_(self) -> Any:
        return self.typingctx.resolve_value_type(self.py_func)

    def add_overload(self, result: Any) -> None:
        """Also set the callees' Numba environments. Without one, a `print` in a callee would deadlock."""
        for environment in result._find_referenced_environments():
            result.library.codegen.set_env(environment.env_name, environment)
        super().add_overload(result)


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """LLVM IR that is only linked into callers: it has no module optimisation and no machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def compile_to_ir(
    function: Callable[..., Any], argument_types: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Numba's result of compiling `function`, without machine code. `options` are those of `numba.njit`."""
    flags = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, options | {"no_cpython_wrapper": True})
    flags.no_compile = True
    context = cpu_target.target_context
    library = _LinkOnlyLibrary(context.codegen(), function.__qualname__)
    return compiler.compile_extra(
        cpu_target.typing_context, context, function, argument_types, None, flags, {}, library
    )


def _widened(argument_type: Any) -> Any:
    """Short integers are passed as int64, so that a function is not compiled for each of their types."""
    return types.int64 if argument_type in (types.int8, types.int16, types.int32) else argument_type


def register_callee(function: Callable[..., Any], **options: Any) -> None:
    """Let compiled code call `function`, which must not be recursive. `options` are those of `numba.njit`."""

    @cache
    def compile_for(argument_types: tuple[Any, ...]) -> Any:
        return compile_to_ir(function, argument_types, options)

    class Template(AbstractTemplate):  # type: ignore[misc]
        """Tells Numba's type inference the signature of a call."""

        key = function

        def generic(self, positional: Any, keywords: Any) -> Any:
            parameters = inspect.signature(function)
            argument_types = fold_arguments(
                parameters,
                positional,
                keywords,
                normal_handler=lambda index, parameter, given: _widened(given),
                default_handler=lambda index, parameter, default: types.Omitted(default),
                stararg_handler=lambda index, parameter, given: types.StarArgTuple(given),
            )
            return compile_for(argument_types).signature.replace(pysig=parameters)

    def generate_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        compiled = compile_for(signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, arguments)

    infer_global(function, types.Function(Template))
    lower_builtin(function, types.VarArg(types.Any))(generate_call)
