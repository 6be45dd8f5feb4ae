"""A CUDA driver that runs on the CPU, so that the GPU's code is tested on machines that have no GPU.

It compiles the same LLVM entry point for this processor, and calls it once for each thread of a launch, with
the same words that the real driver would get. So only the PTX and the card itself are left untested.
"""

import ctypes
import re
from functools import cache
from types import SimpleNamespace

import llvmlite.binding as llvm
import pytest
import torch

from solitaire_env.engine.compiler import ptx
from solitaire_env.envs import tensor_stepper


class Driver:
    """Each function returns a status of 0 and then its results, as those of `cuda.bindings.driver` do."""

    def __init__(self):
        self.contexts = []
        self.cuInit = lambda flags: (0,)
        self.cuDeviceGet = self.cuDevicePrimaryCtxRetain = lambda device: (0, "primary")
        self.cuCtxPushCurrent = lambda context: (self.contexts.append(context),)
        self.cuCtxPopCurrent = lambda: (0, self.contexts.pop())
        self.cuModuleLoadData = lambda text: (0, compile_for_this_processor(text.rstrip(b"\0").decode()))
        self.cuModuleGetFunction = lambda engine, name: (
            0,
            (engine, engine.get_function_address(name.decode())),
        )
        self.cuLaunchKernel = self.launch

    def launch(self, function, blocks, _y, _z, block_size, _v, _w, shared_bytes, stream, parameters, extra):
        assert self.contexts == ["primary"]
        (engine, address), (words, kinds) = function, parameters
        entry = ctypes.CFUNCTYPE(None, *kinds)(address)
        thread, size, block = (
            ctypes.c_int32.from_address(engine.get_global_value_address(name))
            for name in ("tid", "ntid", "ctaid")
        )
        size.value = block_size
        for index in reversed(range(blocks * block_size)):  # A GPU runs its threads in any order.
            block.value, thread.value = divmod(index, block_size)
            entry(*words)
        return (0,)


def compile_for_this_processor(text):
    text = re.sub(r"call i32 @llvm\.nvvm\.read\.ptx\.sreg\.(\w+)\.x\(\)", r"load i32, ptr @\1", text)
    registers = "".join(f"@{name} = global i32 0\n" for name in ("tid", "ntid", "ctaid"))
    module = llvm.parse_assembly(text.replace("ptx_kernel ", "") + registers)
    engine = llvm.create_mcjit_compiler(
        module, llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
    )
    engine.finalize_object()
    return engine


DRIVER = Driver()


@cache
def _load_kernel(*arguments):
    """Keep the emulated kernels apart from those of a real GPU."""
    return _cuda_module().DeviceKernel(*arguments)


def _cuda_module():
    pytest.importorskip("cuda.bindings")  # It has no release for macOS.
    from solitaire_env.engine.compiler import cuda

    return cuda


def emulate_gpu(monkeypatch):
    """Make an env with `device="cpu"` use the GPU's batch, kernel and launch."""
    cuda = _cuda_module()
    monkeypatch.setattr(cuda, "driver", DRIVER)
    monkeypatch.setattr(cuda, "_loaded", _load_kernel)
    monkeypatch.setattr(cuda, "compile_ptx", lambda *arguments: str(ptx.entry_module(*arguments)))
    monkeypatch.setattr(tensor_stepper, "_steps_on_cpu", lambda device: False)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: SimpleNamespace(cuda_stream=0))
