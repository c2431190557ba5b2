"""`reelpack extract` as a whole process: against the reference script, by threads, and by length.

benches/run extract VIDEO...      real 360p videos; the first lasts 30 s or more
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    CORES,
    REELPACK,
    S3D,
    Command,
    Cost,
    header,
    measure,
    row,
    scratch,
    side_by_side,
    stand_in_weights,
    video_arguments,
)
from samples import ffmpeg


def main(videos: list[Path], folder: Path) -> None:
    weights = stand_in_weights(folder, videos)

    def extract(inputs: list[Path], *options: str | int, out: str = "") -> Cost:
        target = folder / out if out else Path(tempfile.mkdtemp(dir=folder))
        shutil.rmtree(target, ignore_errors=True)
        command: Command = [
            REELPACK,
            "extract",
            "--videos",
            ",".join(map(str, inputs)),
            "--out",
            target,
            "--weights",
            weights,
        ]
        return measure([*command, "--device", "cpu", *options])

    def rows(name: str) -> np.typing.NDArray[np.float64]:
        return np.concatenate([np.load(path) for path in sorted((folder / name).glob("*.npy"))]).astype(np.float64)

    variants = {
        "default": [],
        "--precision exact": ["--precision", "exact"],
        "--backend libtorch": ["--backend", "libtorch"],
    }
    ours = [partial(extract, videos, *options, out=name) for name, options in variants.items()]
    costs = side_by_side(lambda: measure([*S3D, "extract", weights, folder / "reference", *videos]), *ours, rounds=1)
    header(f"{len(rows('reference'))} clips on {CORES} cores", "ms a clip", "Ratio", "Peak MB", "Distance: mean, worst")
    for name, cost in zip(["reference", *variants], costs, strict=True):
        distance = np.linalg.norm(rows(name) - rows("reference"), axis=1)
        speed = f"{cost.seconds / len(distance) * 1e3:.0f}", f"{costs[0].seconds / cost.seconds:.1f}x"
        row(name, *speed, f"{cost.peak_mb:.0f}", f"{distance.mean():.1e}, {distance.max():.1e}")

    (folder / "short").mkdir()
    ffmpeg("-i", videos[0], "-an", "-t", "0.9", folder / "second.mp4")
    for number in range(200):
        shutil.copy(folder / "second.mp4", folder / f"short/{number}.mp4")
    for seconds in 30, 120, 1800:
        ffmpeg(
            "-stream_loop", "-1", "-i", videos[0], "-an", "-c", "copy", "-t", str(seconds), folder / f"{seconds}.mp4"
        )
    header("Input", "1 thread: s, peak MB", "2 threads: s, peak MB", "Ratio")
    for name, inputs in ("one video of 2 minutes", folder / "120.mp4"), ("200 videos of 1 second", folder / "short"):
        one, two = (extract([inputs], "--threads", threads) for threads in (1, 2))
        row(
            name,
            *(f"{cost.seconds:.1f}, {cost.peak_mb:.0f}" for cost in (one, two)),
            f"{one.seconds / two.seconds:.2f}x",
        )

    header("Length", "Seconds", "Peak MB")
    for name, file in ("1 second", "second.mp4"), ("30 seconds", "30.mp4"), ("30 minutes", "1800.mp4"):
        cost = extract([folder / file])
        row(name, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}")


if __name__ == "__main__":
    with scratch() as folder:
        main(video_arguments(__doc__), folder)
