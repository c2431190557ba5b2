"""A streaming dataset of whole batches, split by rank and worker."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import _native
from .samples import Batch, Shuffled

if TYPE_CHECKING or find_spec("torch"):
    from torch.utils.data import IterableDataset, get_worker_info
else:
    from collections.abc import Iterable as IterableDataset

    def get_worker_info() -> None:
        return None


class Stream(IterableDataset[Batch]):
    """One pass gives this rank's batches of one epoch. Give it to a DataLoader with `batch_size=None`.

    The batches and their order do not depend on the number of workers. To resume, pass what
    `resume_step` returned as `start`: every step before it is skipped, whole epochs included.
    """

    def __init__(
        self,
        samples: Shuffled,
        batch_size: int,
        *,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        drop_last: bool = False,
    ) -> None:
        if not (0 <= rank < world_size and batch_size > 0 and start >= 0):
            raise ValueError("rank is from 0 to world_size - 1, batch_size is positive, and start is not negative")
        self.samples, self.batch_size, self.rank, self.world_size = samples, batch_size, rank, world_size
        self.start, self.drop_last = start, drop_last
        self._given = self._to_skip = 0

    def set_epoch(self, epoch: int) -> None:
        self.samples.set_epoch(epoch)

    def _first_step(self, epoch: int) -> int:
        return max(epoch * len(self.samples), self.start)

    def _batches(self, epoch: int) -> _native.Batches:
        end = (epoch + 1) * len(self.samples)
        return _native.Batches(self._first_step(epoch), end, self.batch_size, self.world_size, self.drop_last)

    def __len__(self) -> int:
        return self._batches(self.samples.epoch).count(self.rank)

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        batches = self._batches(self.samples.epoch)
        numbers = range(batches.count(self.rank))[slice(worker.id, None, worker.num_workers) if worker else slice(None)]
        self._given, self._to_skip = self._to_skip, 0
        return map(lambda number: self._give(batches.batch(number, self.rank)), numbers[self._given :])

    def _give(self, steps: list[int]) -> Batch:
        self._given += 1
        return self.samples.batch(steps)

    def resume_step(self, batch: Batch) -> int:
        """The step to resume from once every rank has trained on this round. It is the same on all ranks."""
        step = int(batch["step"][0])
        epoch = step // len(self.samples)
        return self._batches(epoch).round_end((step - self._first_step(epoch)) // (self.batch_size * self.world_size))

    def state_dict(self) -> dict[str, int]:
        """For torchdata's StatefulDataLoader, which keeps one for each worker."""
        return {"given": self._given}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        self._given = self._to_skip = state["given"]
