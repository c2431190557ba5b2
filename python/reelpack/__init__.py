"""Reads the datasets that Reelpack and MMPT build, and serves training samples from them."""

from typing import TYPE_CHECKING

from ._native import Dataset, DatasetError
from .downstream import Downstream
from .encoder import Encoder
from .samples import Pairs, Samples, TokenWindows
from .tensor import ShardedTensor

if TYPE_CHECKING:
    from .stream import Stream

__all__ = [
    "Dataset",
    "DatasetError",
    "Downstream",
    "Encoder",
    "Pairs",
    "Samples",
    "ShardedTensor",
    "Stream",
    "TokenWindows",
]


def __getattr__(name: str) -> object:
    # A Stream imports PyTorch where there is one, which takes seconds that others need not wait.
    if name == "Stream":
        from .stream import Stream

        return Stream
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
