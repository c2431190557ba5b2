"""The Python package against other ways to read, on 100,000 videos. Needs 12 GB of disk.

benches/run reader
"""

import pickle
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import reelpack
from common import header, row, scratch
from numpy.typing import NDArray

VIDEOS, SHARD, ROWS, CUES, BATCH = 100_000, 4096, 48, 16, 256
NAMES = ["train_{}", "c.bert-base-uncased.train_{}.startends", "c.bert-base-uncased.train_{}.caps_ids"]
rng = np.random.default_rng(0)


def write(folder: Path) -> None:
    starts = np.arange(CUES, dtype="f4") * ROWS / CUES
    tokens = np.where(np.arange(32) < 9, rng.integers(1000, 30000, (CUES, 32)), -1).astype("i4")
    video: list[NDArray[Any]] = [rng.normal(size=(ROWS, 512)).astype("f2"), np.stack([starts, starts + 3], 1), tokens]
    table = {
        number: [f"v{at}" for at in range(VIDEOS)[number * SHARD :][:SHARD]] for number in range(-(-VIDEOS // SHARD))
    }
    (folder / "train_meta.pkl").write_bytes(pickle.dumps(table))
    (folder / "val_meta.pkl").write_bytes(pickle.dumps({}))
    with h5py.File(folder / "features.h5", "w") as file:
        for number, ids in table.items():
            for name, array in zip(NAMES, video, strict=True):
                reelpack.ShardedTensor.from_list([array] * len(ids)).save(folder / name.format(number))
            for id in ids:
                file[id] = video[0]


def compare(name: str, ours: Callable[[int], object], theirs: Callable[[int], object], calls: int) -> None:
    """Each side reads the same random videos; the first round, which maps their pages, is left out."""
    indices, seconds = rng.integers(VIDEOS - BATCH, size=calls).tolist(), []
    for work in (ours, theirs) * 6:
        began = time.perf_counter()
        for index in indices:
            work(index)
        seconds.append((time.perf_counter() - began) / calls)
    mine, other = statistics.median(seconds[2::2]), statistics.median(seconds[3::2])
    row(name, f"{mine * 1e6:,.1f}", f"{other * 1e6:,.0f}", f"{other / mine:.1f}x")


def main(folder: Path) -> None:
    write(folder)
    began = time.perf_counter()
    dataset = reelpack.Dataset(folder)
    samples = reelpack.Samples(dataset)
    print(f"Opening {len(dataset):,} videos takes {time.perf_counter() - began:.3f} s.")

    def load(shard: int) -> list[list[NDArray[Any]]]:
        return [
            [np.load(folder / f"{name.format(shard)}_{part}.npy", "r") for part in ("data", "starts")] for name in NAMES
        ]

    def cut(tensors: list[list[NDArray[Any]]], item: int) -> list[NDArray[Any]]:
        return [data[starts[item] : starts[item + 1]] for data, starts in tensors]

    kept_open = [
        [[np.asarray(array) for array in pair] for pair in load(shard)] for shard in range(-(-VIDEOS // SHARD))
    ]

    def numpy_batch(first: int) -> object:
        vfeats, vmasks = np.zeros((BATCH, 32, 512), "f4"), np.zeros((BATCH, 32), bool)
        caps, cmasks = np.zeros((BATCH, 64), "i8"), np.zeros((BATCH, 64), bool)
        own = np.random.default_rng(first)
        for at, index in enumerate(own.integers(VIDEOS, size=BATCH).tolist()):
            features, times, tokens = cut(kept_open[index // SHARD], index % SHARD)
            lengths, coins = (tokens >= 0).sum(1).tolist(), own.random(CUES + 1).tolist()
            low = high = int(coins.pop() * len(times))
            while sum(lengths[low : high + 1]) < 61 and high - low + 1 < len(times):
                low, high = (
                    (low, high + 1) if high + 1 < len(times) and (low == 0 or coins.pop() < 0.5) else (low - 1, high)
                )
            rows, text = features[int(times[low, 0]) : int(np.ceil(times[high, 1]))][:32], tokens[low : high + 1]
            ids = [101, 102, *text[text >= 0][:61].tolist(), 102]
            vfeats[at, : len(rows)], vmasks[at, : len(rows)], caps[at, : len(ids)], cmasks[at, : len(ids)] = (
                rows,
                True,
                ids,
                True,
            )
        return vfeats, vmasks, caps, cmasks

    header("From Python", "Reelpack, µs", "Peer, µs", "Ratio")
    compare(
        "a video's three arrays; MMPT's way",
        dataset.__getitem__,
        lambda index: cut(load(index // SHARD), index % SHARD),
        1000,
    )
    with h5py.File(folder / "features.h5") as file:
        compare(
            "a copy of 32 rows, by id; h5py",
            lambda index: dataset[f"v{index}"][0][8:40].copy(),
            lambda index: file[f"v{index}"][8:40],
            3000,
        )
    compare(
        "a batch of 256; numpy on open maps", lambda first: samples.batch(range(first, first + BATCH)), numpy_batch, 30
    )


if __name__ == "__main__":
    with scratch() as folder:
        main(folder)
