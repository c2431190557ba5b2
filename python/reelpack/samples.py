"""Map-style datasets whose item is a pure function of seed, epoch and index."""

import ctypes
import multiprocessing
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from multiprocessing.context import get_spawning_popen
from typing import Any

from . import _native
from ._native import Dataset

# Arrays, and for Pairs a list of texts.
Batch = dict[str, Any]
MOST_CLIPS_PER_VIDEO = 4096
_Sources = _native.Clips | _native.Pairs | _native.Annotated | _native.Windows


class Shuffled:
    """What all kinds of sample share: the order, and the epoch that loader workers see."""

    def __init__(
        self,
        open_sources: Callable[[], _Sources],
        weights: Sequence[float] | None,
        stages: Mapping[int, Sequence[float]] | None,
        seed: int,
        shuffle: bool,
    ) -> None:
        mixes = {**({} if weights is None else {0: weights}), **(stages or {})}
        self.__setstate__((open_sources, sorted(mixes.items()), seed, shuffle, 0))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *self._recipe, epoch = state
        open_sources, mixes, seed, shuffle = self._recipe
        self._sources: _Sources = open_sources()
        self._order = _native.Order(self._sources.sizes(), mixes, seed, shuffle)
        self._len = sum(self._sources.sizes())
        # In shared memory, or persistent workers would never learn of a new epoch.
        self._epoch = multiprocessing.RawValue(ctypes.c_int64, epoch) if isinstance(epoch, int) else epoch

    def __getstate__(self) -> tuple[Any, ...]:
        # Shared memory can be handed only to a process that is being started.
        return *self._recipe, self._epoch if get_spawning_popen() else self.epoch

    @property
    def epoch(self) -> int:
        return self._epoch.value

    def set_epoch(self, epoch: int) -> None:
        """Call it before each pass. Workers that are already running follow."""
        self._epoch.value = epoch

    def __len__(self) -> int:
        """The steps in an epoch: as many as all datasets have items."""
        return self._len

    def batch(self, steps: Iterable[int]) -> Batch:
        """The samples at these steps, stacked. Index `i` of epoch `e` is step `e * len(self) + i`."""
        return self._sources.batch(self._order, list(steps))

    def __getitems__(self, indices: Sequence[int]) -> list[Batch]:
        steps = range(self.epoch * len(self), (self.epoch + 1) * len(self))
        batch = self.batch(steps[index] for index in indices)
        return [dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True)]

    def __getitem__(self, index: int) -> Batch:
        return self.__getitems__([index])[0]


def _as_list(datasets: Dataset | Sequence[Dataset]) -> list[Dataset]:
    return [datasets] if isinstance(datasets, Dataset) else list(datasets)


class Samples(Shuffled):
    """A clip and its text from each video: `vfeats`, `vmasks`, `caps` and `cmasks`, as MMPT has them.

    With `clips_per_video`, as VideoCLIP trains, a sample has so many clips of its video along a first axis.
    `weights` blends several datasets, and `stages` maps a step to the weights from there on.
    `special_ids` are CLS, SEP and PAD, for a tokenizer other than BERT's.
    With `within_shot`, its rows lie inside one shot.
    """

    def __init__(
        self,
        datasets: Dataset | Sequence[Dataset],
        *,
        overlapped: bool = False,
        clips_per_video: int | None = None,
        max_video_len: int = 32,
        max_len: int = 96,
        special_ids: tuple[int, int, int] | None = None,
        within_shot: bool = False,
        weights: Sequence[float] | None = None,
        stages: Mapping[int, Sequence[float]] | None = None,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        if clips_per_video is not None and not 1 <= clips_per_video <= MOST_CLIPS_PER_VIDEO:
            raise ValueError(f"clips_per_video must be from 1 to {MOST_CLIPS_PER_VIDEO}")
        options = max_video_len, max_len, special_ids, within_shot
        sources = partial(_native.Clips, _as_list(datasets), overlapped, clips_per_video, options)
        super().__init__(sources, weights, stages, seed, shuffle)


class Pairs(Shuffled):
    """A sample for each written caption: the keys of `Samples`, its whole `text`, its `times`, and its `video`'s index.

    Its rows are those of its time, evenly spaced if there are over `max_video_len`. Its text is tokenized on the way,
    into `max_len - max_video_len` ids, by the dataset's tokenizer or by `tokenizer`: a tokenizer.json, or a Hub name
    that `reelpack fetch` has cached. With `speech`, each cue of speech is a sample too.
    With `within_shot`, only the rows of the shot that has the most of them are taken.
    """

    def __init__(
        self,
        datasets: Dataset | Sequence[Dataset],
        *,
        max_video_len: int = 32,
        max_len: int = 96,
        tokenizer: str | os.PathLike[str] | None = None,
        special_ids: tuple[int, int, int] | None = None,
        speech: bool = False,
        within_shot: bool = False,
        weights: Sequence[float] | None = None,
        stages: Mapping[int, Sequence[float]] | None = None,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        source = None if tokenizer is None else os.fspath(tokenizer)
        options = max_video_len, max_len, special_ids, within_shot
        sources = partial(_native.Pairs, _as_list(datasets), source, speech, options)
        super().__init__(sources, weights, stages, seed, shuffle)


class TokenWindows(Shuffled):
    """Windows of `length + 1` tokens over all texts: `input_ids`, and `positions` that restart at each video."""

    def __init__(
        self,
        datasets: Dataset | Sequence[Dataset],
        length: int,
        *,
        separator: int | None = None,
        weights: Sequence[float] | None = None,
        stages: Mapping[int, Sequence[float]] | None = None,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        super().__init__(
            partial(_native.Windows, _as_list(datasets), length, separator), weights, stages, seed, shuffle
        )
