"""`Ranks`: the processes that train one run, and what they exchange through `torch.distributed`.

The groups are not torch's default group, so that of the calling program is left alone.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import cloudpickle
import psutil
import torch
import torch.distributed as dist
from torch import Tensor

from solitaire_env.engine.checks import InputError

from .launch import LostRankError

_WAIT_FOR_RANK_0 = timedelta(days=7)  # It may validate, or stay in the callback, for any time.
_WAIT_FOR_OTHERS = timedelta(minutes=10)  # A killed process is noticed at once. This is for a lost machine.
_WAIT_TO_CONNECT = timedelta(seconds=45)


class Ranks:
    """One process's connection to the others. By default it is alone, and the exchanges do nothing.

    Attributes:
        rank: The index of this process. Rank 0 owns the run's folder and makes all decisions.
        size: The number of processes.
        local_rank: The index of this process among those on its machine, which chooses its GPU.
    """

    def __init__(
        self,
        store: Any = None,
        rank: int = 0,
        size: int = 1,
        local_rank: int = 0,
        interface: str | None = None,
    ) -> None:
        self.rank = rank
        self.size = size
        self.local_rank = local_rank
        self._store = store
        self._interface = interface
        self._gloo: Any = None
        self._nccl: Any = None
        if store is not None:
            with _reporting_lost_ranks(), self._on_interface():
                patience = _WAIT_TO_CONNECT if interface and rank == 0 else _WAIT_FOR_RANK_0
                self._gloo = dist.ProcessGroupGloo(
                    dist.PrefixStore("solitaire/gloo", store), rank, size, patience
                )

    @classmethod
    def on_loopback(cls, folder: Path, rank: int, size: int) -> Self:
        """Connect through a file in `folder`, because torch's `TCPStore` would listen on every address."""
        addresses = psutil.net_if_addrs()
        loopback = next(
            name for name in addresses if any(one.address == "127.0.0.1" for one in addresses[name])
        )
        return cls(dist.FileStore(str(folder / "store"), -1), rank, size, rank, loopback)

    @classmethod
    def from_torchrun(cls) -> Self:
        store, rank, size = next(dist.rendezvous("env://"))
        attempt = dist.PrefixStore(os.environ["TORCHELASTIC_RESTART_COUNT"], store)
        return cls(attempt, rank, size, int(os.environ["LOCAL_RANK"]))

    def close(self) -> None:
        """Close the connections, so that a rank that waits for this one fails."""
        self._gloo = self._nccl = self._store = None

    def device(self, name: str) -> str:
        """The device of this rank: on CUDA, the GPU after that of the rank before it."""
        if not name.startswith("cuda") or self.size == 1:
            return name
        index = (torch.device(name).index or 0) + self.local_rank
        if index >= torch.cuda.device_count():
            raise InputError(
                f"each worker needs a GPU of its own, and torch finds {torch.cuda.device_count()}; "
                "lower `workers`"
            )
        return f"cuda:{index}"

    def broadcast(self, message: Any = None) -> Any:
        """Send a picklable object from rank 0 to the others, and return it on all."""
        if self.size == 1:
            return message
        data = bytearray(cloudpickle.dumps(message)) if self.rank == 0 else bytearray()
        (length,) = self.sum([len(data)])
        if self.rank > 0:
            data = bytearray(int(length))
        options = dist.BroadcastOptions()
        options.rootRank, options.timeout = 0, _WAIT_FOR_OTHERS
        with _reporting_lost_ranks():
            self._gloo.broadcast([torch.frombuffer(data, dtype=torch.uint8)], options).wait()
        return message if self.rank == 0 else cloudpickle.loads(data)

    def sum(self, numbers: Sequence[float]) -> list[float]:
        """The sums of each rank's numbers. This returns only when all ranks have called it."""
        tensor = torch.tensor(numbers, dtype=torch.float64, device="cpu")
        if self.size > 1:
            self._add_up(self._gloo, tensor, _WAIT_FOR_OTHERS if self.rank == 0 else _WAIT_FOR_RANK_0)
        return tensor.tolist()

    def wait_for_all(self) -> None:
        self.sum([0])

    def mean(self, tensor: Tensor) -> Tensor:
        """The mean of each rank's tensor, with NCCL if it is on a GPU."""
        if not tensor.is_cuda:
            total = tensor.to("cpu", copy=True)
            self._add_up(self._gloo, total, _WAIT_FOR_OTHERS)
            return total.to(tensor.device) / self.size
        self.wait_for_all()  # Gloo notices a dead process at once, while NCCL would wait for its timeout.
        total = tensor.clone()
        with torch.cuda.device(tensor.device), self._on_interface():
            if self._nccl is None:
                options = dist.ProcessGroupNCCL.Options()
                self._nccl = dist.ProcessGroupNCCL(
                    dist.PrefixStore("solitaire/nccl", self._store), self.rank, self.size, options
                )
            self._add_up(self._nccl, total, _WAIT_FOR_OTHERS)
        return total / self.size

    @staticmethod
    def _add_up(group: Any, tensor: Tensor, timeout: timedelta) -> None:
        options = dist.AllreduceOptions()
        options.timeout = timeout
        with _reporting_lost_ranks():
            group.allreduce([tensor], options).wait()

    @contextmanager
    def _on_interface(self) -> Iterator[None]:
        """Gloo and NCCL read the interface to listen on from the environment."""
        names = ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME") if self._interface else ()
        before = {name: os.environ[name] for name in names if name in os.environ}
        os.environ.update(dict.fromkeys(names, self._interface or ""))
        try:
            yield
        finally:
            for name in names:
                del os.environ[name]
            os.environ.update(before)


@contextmanager
def _reporting_lost_ranks() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostRankError("another process of this run has ended, or cannot be reached") from error
