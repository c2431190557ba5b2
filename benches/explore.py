"""`search` over 10M rows, and `report` on 100,000 videos with HowTo100M's 110 cues each. Needs 12 GB of disk and RAM.

benches/run explore
"""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import CORES, REELPACK, Command, Cost, header, measure, read_once, row, scratch, side_by_side

import retrieval
from corpus import Corpus


def search(folder: Path) -> None:
    corpus = Corpus(folder, videos=25_000, rows=400, cues=110)
    features, text = corpus.out / "features", " ".join(corpus.words[:3])
    measure([REELPACK, "dedup", corpus.captions, "--out", corpus.out / "raw_caption_dedup.pkl"])
    os.sync()
    command: Command = [REELPACK, "search", corpus.out, text, "--json"]
    ours, one, every = side_by_side(
        partial(measure, command), partial(read_once, [features]), partial(read_once, [features], CORES), rounds=5
    )

    query, began = retrieval.TextTower(corpus.weights, folder / "s3d_dict.npy")([text])[0], time.perf_counter()
    scores = np.stack([np.load(features / f"{id}.npy").astype("f4") @ query for id in corpus.ids])
    best = [divmod(int(place), scores.shape[1]) for place in np.argsort(-scores, axis=None)[:10]]
    numpy = Cost(time.perf_counter() - began, 0, 0)
    found = [(moment["video"], moment["time"]) for moment in json.loads(measure(command, keep_output=True).output)]
    if found != [(corpus.ids[video], second) for video, second in best]:
        sys.exit(f"The top ten are {found}, and numpy's in f32 {best}")

    header(f"{scores.size:,} rows, with the same top ten", "Seconds", "Against `cat`", "Peak MB")
    sides = {"`search`": ours, "`cat`": one, f"{CORES} `cat`s at once": every, "numpy": numpy}
    for name, cost in sides.items():
        row(name, f"{cost.seconds:.2f}", f"{cost.seconds / one.seconds:.2f}x", f"{ours.peak_mb:.0f}" * (cost is ours))


def report(folder: Path) -> None:
    corpus = Corpus(folder, videos=100_000, rows=20, cues=210)
    measure([*corpus.build, "--truncate"])
    os.sync()
    (cost,) = side_by_side(partial(measure, [REELPACK, "report", corpus.out]))
    header("100,000 videos", "Seconds", "Peak MB", "The page, MB")
    row(
        "`report`",
        f"{cost.seconds:.1f}",
        f"{cost.peak_mb:.0f}",
        f"{(corpus.out / 'report.html').stat().st_size / 1e6:.2f}",
    )


if __name__ == "__main__":
    for job in search, report:
        with scratch() as folder:
            job(folder)
