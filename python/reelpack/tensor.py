"""MMPT's ShardedTensor, with its interface."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native


class ShardedTensor:
    """Arrays of any length, joined along their first axis."""

    def __init__(self, data: NDArray[Any], starts: NDArray[np.int64]) -> None:
        self.data = data
        self.starts = starts

    @staticmethod
    def from_list(arrays: Sequence[NDArray[Any]]) -> "ShardedTensor":
        return ShardedTensor(np.concatenate(arrays), np.cumsum([0, *map(len, arrays)], dtype=np.int64))

    @staticmethod
    def load(path: str | PathLike[str], mmap_mode: Literal["r"] | None = None) -> "ShardedTensor":
        """Reads `{path}_data.npy` and `{path}_starts.npy` into memory, or with "r" maps them."""
        if mmap_mode not in (None, "r"):
            raise ValueError(f'shards are never changed in place, so mmap_mode is None or "r", not {mmap_mode!r}')
        data, starts = _native.load_tensor(path)
        return ShardedTensor(data if mmap_mode else data.copy(), starts)

    def save(self, path: str | PathLike[str]) -> None:
        data = np.ascontiguousarray(self.data)
        _native.save_tensor(
            path, data.reshape(-1).view(np.uint8), data.dtype.str, data.shape[1:], self.lengths().tolist()
        )

    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(len(self))[index]
        return self.data[self.starts[index] : self.starts[index + 1]]
