"""Every command, caption format, export and entry point on 4, 10,000 and 100,000 videos. Needs 20 GB of disk.

benches/run doors [VIDEOS...]      the floor is `cat` of the same input, at the largest size
"""

import os
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import reelpack
from common import REELPACK, RELEASE, Command, Cost, header, measure, read_once, row, scratch

from corpus import Corpus, caption_formats

# About those of an MSR-VTT clip and of a short how-to video.
ROWS, CUES, BATCH = 20, 20, 256
Door = tuple[str, Cost, list[Path]]


def warm(inputs: list[Path]) -> None:
    """Puts the input into the page cache, as it is for its floor."""
    if inputs:
        read_once(inputs)


def commands(corpus: Corpus) -> Iterator[Door]:
    out, work, annotations = corpus.out, corpus.folder / "work", corpus.write_annotations()
    features, shards, captions = out / "features", out / "shards", out / "raw_caption_dedup.pkl"

    def door(name: str, inputs: list[Path], *arguments: str | Path) -> Door:
        os.sync()
        warm(inputs)
        return name, measure([REELPACK, *(arguments or name.split())]), inputs

    yield door("`build`, of finished features", [features, corpus.captions], *map(str, corpus.build[1:]))
    yield door("`build` again", [captions, features], *map(str, corpus.build[1:]))
    videos: list[str | Path] = ["--videos", corpus.videos, "--weights", corpus.weights]
    yield door("`extract`, with all done", [features / "records"], "extract", *videos, "--out", features)
    (work / "feat").mkdir(parents=True)
    (work / "feat/feat_vtt_s3d").symlink_to(features)
    yield door(
        "`downstream`, with all done", [annotations], "downstream", *videos, "--annotations", annotations, "--out", work
    )
    yield door("`status`", [features / "records", features / "meta_plan.json"], "status", out)
    for name, path in caption_formats(corpus):
        yield door(f"`dedup`: {name}", [path], "dedup", path, "--out", work / "dedup.pkl")
    yield door("`curate`", [captions], "curate", captions, "--out", work / "curated.pkl")
    yield door("`split`", [captions, features], "split", "--features", features, "--captions", captions, "--out", work)
    lists: list[str | Path] = ["--train", work / "train.lst", "--val", work / "val.lst"]
    yield door("`shard`", [features], "shard", "--features", features, *lists, "--out", work / "shards")
    yield door("`tokenize`", [captions], "tokenize", "--captions", captions, "--shards", work / "shards")
    yield door("`verify`", [shards], "verify", out)
    yield door("`report`", [captions, corpus.captions, features], "report", out)
    yield door("`search`", [features], "search", out, "the")
    tested = [features / f"{id}.npy" for id in corpus.ids[::10]]
    yield door("`eval`, on a tenth", tested, "eval", "--features", features, "--annotations", annotations)
    for format in "megatron", "nanoset", "webdataset", "parquet":
        inputs = [shards] if format in ("webdataset", "parquet") else [*shards.glob("*caps_ids*")]
        yield door(f"`export`: {format}", inputs, "export", out, "--format", format, "--out", work / "exported")
        shutil.rmtree(work / "exported")
    (pooled := work / "pooled").mkdir()
    for id in corpus.ids[::10]:
        np.save(pooled / f"{id}.mp4.npy", np.tile(np.load(features / f"{id}.npy"), 2))
    yield door(
        "`convert`, of a tenth", [pooled], "convert", "--features", pooled, "--out", work / "converted", *videos[2:]
    )
    yield door("`submit --dry-run`", [], "submit", *videos, "--out", work / "slurm", "--tasks", "4", "--dry-run")
    for command in "models", "fetch --only tokenizer", "completions bash":
        yield door(f"`{command}`", [], *command.split())


def entry_points(corpus: Corpus) -> Iterator[Door]:
    """Each opens its input and goes through it once."""
    shards, features, annotations = corpus.out / "shards", corpus.out / "features", corpus.folder / "msrvtt"
    tokens = [*shards.glob("*caps_ids*")]

    def epoch(samples: reelpack.samples.Shuffled) -> object:
        return sum(1 for _ in reelpack.Stream(samples, BATCH))

    def door(name: str, inputs: list[Path], work: Callable[[], object]) -> Door:
        warm(inputs)
        began = time.perf_counter()
        work()
        return f"Python: {name}", Cost(time.perf_counter() - began, 0, 0), inputs

    dataset, first = partial(reelpack.Dataset, shards), shards / "train_0"
    reelpack.Stream  # noqa: B018  (Its first use imports PyTorch, which is not ours to time.)
    yield door("`Dataset`, each video's views", [shards / "train_meta.pkl"], lambda: sum(1 for _ in dataset()))
    yield door("`Samples`", [shards], lambda: epoch(reelpack.Samples(dataset())))
    yield door("`TokenWindows`", tokens, lambda: epoch(reelpack.TokenWindows(dataset(), 32)))
    yield door("`Downstream`", [features], lambda: epoch(reelpack.Downstream("msrvtt-7k", annotations, features)))
    copy = corpus.folder / "work/copy"
    yield door(
        "`ShardedTensor`, load and save",
        [*shards.glob("train_0_*")],
        lambda: reelpack.ShardedTensor.load(first).save(copy),
    )
    for name, inputs in ("Clips", [shards]), ("Windows", tokens), ("Annotated", [features]):
        command: Command = [RELEASE / "examples/epoch", name.lower(), corpus.out, annotations]
        warm(inputs)
        yield f"Rust: `{name}`", measure(command), inputs


def main(sizes: list[int]) -> None:
    costs: dict[str, list[Cost]] = defaultdict(list)
    floors = {}
    for size in sizes:
        with scratch() as folder:
            corpus = Corpus(folder, size, ROWS, CUES)
            for doors in commands(corpus), entry_points(corpus):
                for name, cost, inputs in doors:
                    costs[name].append(cost)
                    floors[name] = f"{read_once(inputs).seconds:.2f}" if inputs and size == sizes[-1] else ""
    header("Seconds", *(f"{size:,} videos" for size in sizes), "Floor", "Peak MB")
    for name, found in costs.items():
        row(name, *(f"{cost.seconds:.2f}" for cost in found), floors[name], round(found[-1].peak_mb) or "")


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [4, 10_000, 100_000])
