"""Reading the `.zip` of an SB3 model without running the code that it may contain.

SB3 pickles the values that JSON cannot hold, and an ordinary unpickler calls whatever a pickle names. Here a
pickle can name only placeholders, which record their arguments and do nothing. The few kinds of value that a
policy needs are then built from those records, by the functions of this module.
"""

import base64
import io
import json
import pickle
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import spaces

from solitaire_env import Rules
from solitaire_env.engine.checks import InputError, require_extra

from .files import check_size
from .weights import MAX_BYTES

_ZIP_MAGIC = b"PK\x03\x04"
_SPARE_TENSORS = 100
_SPARE_WEIGHTS = 10_000_000
_NEEDED = ("policy_class", "policy_kwargs", "observation_space", "action_space")
_TRAINING_EVIDENCE = ("_last_obs", "_last_original_obs")
_NOT_FOR_PLAYING = ("optimizer_class", "optimizer_kwargs", "_np_random")
_NETWORK_MODULES = ("stable_baselines3.", "sb3_contrib.", "solitaire_agents.sb3.")
_ACTIVATION_MODULES = ("torch.nn.modules.activation", "torch.nn.modules.linear")
_SPACES = ("Box", "Dict", "Discrete", "MultiBinary", "MultiDiscrete", "Tuple")


class SavedModel(SimpleNamespace):
    """The `policy` of a `.zip`, and the other attributes that SB3 saved of the model."""


def is_zip(path: Path) -> bool:
    """Whether `path` is a regular file that begins as a zip archive does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC


def load_model(path: Path, trust: bool) -> SavedModel:
    """Load the `.zip` of any SB3 algorithm."""
    require_extra("train", "loading an SB3 .zip")
    import torch
    from stable_baselines3.common.save_util import json_to_data

    check_size(path, MAX_BYTES)
    try:
        # Initialising a network must not advance the user's random number generator.
        with zipfile.ZipFile(path) as archive, torch.random.fork_rng(devices=[]):
            _check_unpacked_size(archive)
            text = archive.read("data").decode()
            attributes = json_to_data(text) if trust else read_attributes(text)
            model = SavedModel(**attributes)
            # SBX pickles the whole policy, and SB3 saves only its tensors.
            if not (trust and hasattr(model, "policy")):
                model.policy = _load_policy(model, archive.read("policy.pth"), trust)
    except InputError as error:
        raise InputError(f"{path} was not loaded: {error}") from None
    except Exception as error:  # A damaged or foreign file can make these libraries raise anything.
        raise InputError(f"{path} is not an SB3 model that the installed packages load: {error}") from error
    return model


def _check_unpacked_size(archive: zipfile.ZipFile) -> int:
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_BYTES:
        raise InputError(f"unpacked, it is larger than the limit of {MAX_BYTES // 2**20:,} MiB")
    return size


def _load_policy(saved: SavedModel, data: bytes, trust: bool) -> Any:
    """Build the policy, and give it the tensors in `data`, which `torch.save` wrote as a zip of its own."""
    import torch

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = _check_unpacked_size(archive)
    tensors = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    # A policy may replace some layers while it is built, so it may create more weights than it saves.
    limit = _limiting_weights(
        most_tensors=2 * len(tensors) + _SPARE_TENSORS, most_weights=size + _SPARE_WEIGHTS
    )
    with nullcontext() if trust else limit:
        policy = _new_policy(saved)
    policy.load_state_dict(tensors)
    return policy


@contextmanager
def _limiting_weights(most_tensors: int, most_weights: int) -> Iterator[None]:
    """Stop the building of a network that is too large.

    A layer registers its weights before it initialises them, so their memory has not been used by then.
    """
    from torch.nn.modules.module import register_module_parameter_registration_hook

    tensors = 0
    weights = 0

    def count(module: Any, name: str, parameter: Any) -> None:
        nonlocal tensors, weights
        tensors += 1
        weights += parameter.numel()
        if tensors > most_tensors or weights > most_weights:
            raise InputError("its net_arch and spaces describe a larger network than its weights fill")

    with register_module_parameter_registration_hook(count):
        yield


def _new_policy(saved: Any) -> Any:
    """Build an untrained policy of the saved class. Every class but ARS's takes a learning-rate schedule."""
    from sb3_contrib.ars.policies import ARSPolicy

    schedule = [] if issubclass(saved.policy_class, ARSPolicy) else [lambda _: 0.0]
    return saved.policy_class(saved.observation_space, saved.action_space, *schedule, **saved.policy_kwargs)


def read_attributes(text: str) -> dict[str, Any]:
    """Keep the plain values and those that playing needs. Schedules and buffers are never unpickled."""
    saved = {}
    for key, value in json.loads(text).items():
        if not (isinstance(value, dict) and ":serialized:" in value):
            saved[key] = value
        elif key in (*_NEEDED, *_TRAINING_EVIDENCE):
            data = base64.b64decode(value[":serialized:"])
            saved[key] = _build(_PlaceholderUnpickler(io.BytesIO(data)).load())
    return saved


class _Placeholder(dict[Any, Any]):
    """A subclass stands for a name in a pickle, and its instance for a call of that name."""

    module: str
    name: str
    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> "_Placeholder":
        call = super().__new__(cls)
        call.arguments = arguments
        return call

    def __init__(self, *_: Any) -> None:
        """The arguments are not the items of the dict. Those are the items that the pickle sets."""

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _PlaceholderUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Named", (_Placeholder,), {"module": module, "name": name})


def _build(value: Any) -> Any:
    """Replace the placeholders in `value` with what they stand for."""
    if isinstance(value, type) and issubclass(value, _Placeholder):
        return _network_class(value.module, value.name)
    if isinstance(value, _Placeholder):
        return _instance(value)
    if isinstance(value, dict):
        return _build_items(value)
    if isinstance(value, list | tuple):
        return type(value)(map(_build, value))
    return value


def _build_items(items: dict[Any, Any]) -> dict[Any, Any]:
    return {key: _build(item) for key, item in items.items() if key not in _NOT_FOR_PLAYING}


def _network_class(module: str, name: str) -> type:
    """A policy, a features extractor or an activation of the libraries. A pickle cannot call it."""
    from stable_baselines3.common.policies import BasePolicy
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from torch.nn import Module

    if module.startswith(_NETWORK_MODULES) or module in _ACTIVATION_MODULES:
        found = getattr(import_module(module), name, None)
        bases = Module if module in _ACTIVATION_MODULES else (BasePolicy, BaseFeaturesExtractor)
        if isinstance(found, type) and issubclass(found, bases):
            return found
    raise _untrusted(f"{module}.{name}")


def _instance(call: _Placeholder) -> Any:
    package = call.module.partition(".")[0]
    if package == "numpy" and call.name in _NUMPY_BUILDERS:
        return _NUMPY_BUILDERS[call.name](call)
    if package == "gymnasium" and call.name in _SPACES:
        space = object.__new__(getattr(spaces, call.name))
        space.__setstate__(_build(call.state) | {"_np_random": None})
        return space
    if (package, call.name) == ("solitaire_env", "Rules"):
        return Rules(**_build(call.state))
    if (package, call.name) == ("collections", "OrderedDict"):
        return _build_items(call)
    is_pickled_code = package == "cloudpickle"
    raise _untrusted("a class or function of its own" if is_pickled_code else f"{call.module}.{call.name}")


def _untrusted(name: str) -> InputError:
    return InputError(f"it needs {name}, which could run any code. If you trust the file, pass `trust=True`")


def _dtype(call: _Placeholder) -> np.dtype[Any]:
    """Only numbers are allowed, because the bytes of an array of objects are addresses in memory."""
    dtype = np.dtype(str(call.arguments[0]))
    if dtype.kind not in "biuf":
        raise _untrusted(f"an array of {dtype}")
    return dtype.newbyteorder(call.state[1])


def _array(
    data: bytes, dtype: _Placeholder, shape: tuple[int, ...], order: Any = "C", axes: Any = None
) -> Any:
    if order == "K":  # NumPy stores a transposed array in the order of its memory.
        return _array(data, dtype, shape).transpose(axes)
    return np.frombuffer(data, _dtype(dtype)).reshape(shape, order=order).copy()


def _array_from_state(call: _Placeholder) -> Any:
    _, shape, dtype, is_fortran, data = call.state
    return _array(data, dtype, shape, "F" if is_fortran else "C")


_NUMPY_BUILDERS: dict[str, Callable[[_Placeholder], Any]] = {
    "dtype": _dtype,
    "scalar": lambda call: _array(call.arguments[1], call.arguments[0], ())[()],
    "_frombuffer": lambda call: _array(*call.arguments),
    "_reconstruct": _array_from_state,
}
