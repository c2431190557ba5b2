"""Samples of YouCook2 and MSR-VTT."""

import os
import warnings
from functools import cached_property, partial
from typing import Literal, NamedTuple, cast

from . import _native
from .samples import Shuffled

SetName = Literal[
    "youcook2-train", "youcook2-val", "youcook2-milnce", "msrvtt-7k", "msrvtt-9k", "msrvtt-jsfusion", "msrvtt-full"
]


class Clip(NamedTuple):
    video: str
    # Start and end in seconds; None for the whole video.
    span: tuple[float, float] | None
    # A sample draws one of them.
    texts: list[str]


class Downstream(Shuffled):
    """An official set's samples, with the keys of `Samples`, read from each video's `<id>.npy`.

    `annotations` is the folder of the files as they are handed out. `tokenizer` is a tokenizer.json, or a Hub name
    that `reelpack fetch` has cached; the default is BERT's. Videos without features are left out, with a warning.
    """

    def __init__(
        self,
        name: SetName,
        annotations: str | os.PathLike[str],
        features: str | os.PathLike[str],
        *,
        tokenizer: str | os.PathLike[str] | None = None,
        max_video_len: int = 32,
        max_len: int = 96,
        special_ids: tuple[int, int, int] | None = None,
        seed: int = 0,
        shuffle: bool = True,
    ) -> None:
        paths = os.path.abspath(annotations), os.path.abspath(features)
        source = None if tokenizer is None else os.fspath(tokenizer)
        annotated = partial(_native.Annotated, name, paths, source, (max_video_len, max_len, special_ids, False))
        super().__init__(annotated, None, None, seed, shuffle)
        if self.missing:
            warnings.warn(f"{len(self.missing)} videos of {name} have no features; see .missing", stacklevel=2)

    @cached_property
    def clips(self) -> list[Clip]:
        """What each `index` of a batch stands for."""
        return [Clip(*item) for item in cast(_native.Annotated, self._sources).items()]

    @cached_property
    def missing(self) -> list[str]:
        """The set's videos that have no feature file."""
        return cast(_native.Annotated, self._sources).missing()
