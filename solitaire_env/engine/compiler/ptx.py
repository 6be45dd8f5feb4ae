"""Compiling a kernel for NVIDIA GPUs: Numba's LLVM IR, with an entry point for one thread, becomes PTX.

llvmlite includes the NVPTX target, and the driver compiles PTX for the card, so no CUDA toolkit is needed.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.arrayobj import populate_array

from . import OPTIONS
from .cache import cached_text
from .callees import compile_to_ir

ENTRY = "entry"
ARCHITECTURE = "sm_75"
"""The oldest cards that can load the PTX: Turing, such as the T4."""

_TRIPLE = "nvptx64-nvidia-cuda"
_WORD = ir.IntType(64)
_POINTER = ir.IntType(8).as_pointer()


def compile_ptx(function: Callable[..., None], argument_types: tuple[Any, ...]) -> str:
    """The PTX of `function(*arguments, slot)`, for one thread in each slot. The result is cached on disk.

    The arguments are integers, C-contiguous arrays, and tuples of them. The entry point takes an integer as
    one word, and an array as its address followed by its shape. Its last word is the number of slots.
    """
    return cached_text(
        function, argument_types, __name__, lambda: _to_ptx(entry_module(function, argument_types))
    )


@global_compiler_lock  # type: ignore[untyped-decorator]
def entry_module(function: Callable[..., None], argument_types: tuple[Any, ...]) -> Any:
    """An LLVM module with `function`, all that it calls, and the entry point."""
    context = cpu_target.target_context
    context.refresh()
    compiled = compile_to_ir(function, (*argument_types, types.int64), OPTIONS)
    compiled.library.finalize()
    body = llvm.parse_bitcode(compiled.library._final_module.as_bitcode())
    if any(symbol.name.startswith("numba.dynamic.globals") for symbol in body.global_variables):
        raise TypeError(f"{function.__name__} cannot run on a GPU: it reads an array in the host's memory")

    module = context.create_module(ENTRY)
    parameters = [word for argument in argument_types for word in _parameter_types(argument)]
    entry = ir.Function(module, ir.FunctionType(ir.VoidType(), [*parameters, _WORD]), ENTRY)
    entry.calling_convention = "ptx_kernel"
    builder = ir.IRBuilder(entry.append_basic_block())
    *words, slot_count = entry.args
    slot = _thread_index(builder)
    with builder.if_then(builder.icmp_unsigned("<", slot, slot_count)):
        remaining = iter(words)
        values = [_argument(context, builder, argument, remaining) for argument in argument_types]
        callee = context.declare_function(module, compiled.fndesc)
        signature = compiled.signature
        status, _ = context.call_conv.call_function(
            builder, callee, signature.return_type, signature.args, [*values, slot]
        )
        with builder.if_then(status.is_error):  # The next call that waits for the GPU reports the failure.
            builder.call(_intrinsic(module, "llvm.trap", ir.VoidType()), [])
    builder.ret_void()

    linked = llvm.parse_assembly(str(module))
    linked.link_in(body)
    return linked


def _parameter_types(argument: Any) -> list[Any]:
    if isinstance(argument, types.BaseTuple):
        return [word for item in argument for word in _parameter_types(item)]
    if isinstance(argument, types.Array) and argument.layout == "C":
        return [_POINTER] + [_WORD] * int(argument.ndim)
    assert argument == types.int64, argument
    return [_WORD]


def _argument(context: Any, builder: Any, argument: Any, words: Iterator[Any]) -> Any:
    """Build the value of one argument from the entry point's next words."""
    if isinstance(argument, types.BaseTuple):
        items = [_argument(context, builder, item, words) for item in argument]
        return context.make_tuple(builder, argument, items)
    if not isinstance(argument, types.Array):
        return next(words)
    array = context.make_array(argument)(context, builder)
    address = builder.bitcast(next(words), array.data.type)
    shape = [next(words) for _ in range(argument.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(argument.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, address, shape, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def _thread_index(builder: Any) -> Any:
    def read(register: str) -> Any:
        reader = _intrinsic(builder.module, f"llvm.nvvm.read.ptx.sreg.{register}.x", ir.IntType(32))
        return builder.zext(builder.call(reader, []), _WORD)

    thread, block_size, block = read("tid"), read("ntid"), read("ctaid")
    return builder.add(builder.mul(block, block_size), thread)


def _intrinsic(module: Any, name: str, result: Any) -> Any:
    return cgutils.get_or_insert_function(module, ir.FunctionType(result, []), name)


@global_compiler_lock  # type: ignore[untyped-decorator]
def _to_ptx(module: Any) -> str:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(cpu=ARCHITECTURE, opt=3)
    module.triple = _TRIPLE
    module.data_layout = str(machine.target_data)
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration and symbol.name != ENTRY and not symbol.name.startswith("llvm."):
            symbol.linkage = "internal"
            symbol.name = re.sub(r"\W", "_", symbol.name)  # PTX allows no dots in a name.
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    symbols = (*module.functions, *module.global_variables)
    missing = [one.name for one in symbols if one.is_declaration and not one.name.startswith("llvm.")]
    if missing:
        raise TypeError(f"the kernel cannot run on a GPU: it needs the host's {', '.join(missing)}")
    return str(machine.emit_assembly(module))
