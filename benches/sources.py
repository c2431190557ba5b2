"""Builds from a folder, a tar, a zip and S3; planning many shards; and the memory that exports take.

benches/run sources VIDEO...      real videos, a minute or two in all
"""

import os
import pickle
import shutil
import subprocess
import tarfile
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import s3_server
from common import REELPACK, Cost, header, measure, row, scratch, side_by_side, stand_in_weights, video_arguments

DELAY = 0.05
SHARDS = MEMBERS = 1000
MEMBER_BYTES = 100_000


def builds(videos: list[Path], folder: Path, weights: Path) -> None:
    plain = folder / "plain"
    plain.mkdir()
    for video in videos:
        shutil.copyfile(video, plain / video.name)
        (plain / f"{video.stem}.txt").write_text(f"The video {video.stem}")
    with tarfile.open(folder / "shard.tar", "w") as tar, zipfile.ZipFile(folder / "set.zip", "w") as zipped:
        for file in sorted(plain.iterdir()):
            tar.add(file, file.name)
            zipped.write(file, file.name, zipfile.ZIP_DEFLATED)

    with s3_server.serve() as server:
        server.put_folder("bench/plain", plain)
        server.put("bench/shard.tar", (folder / "shard.tar").read_bytes())
        server.delay = DELAY
        places: dict[str, str | Path] = {
            "folder": plain,
            "tar": folder / "shard.tar",
            "zip, deflated": folder / "set.zip",
        }
        places |= {"S3": "s3://bench/plain", "a tar in S3": "s3://bench/shard.tar"}
        outputs: dict[str, Path] = {}
        fetched: dict[str, int] = {}

        def build(name: str) -> Cost:
            shutil.rmtree(folder / "reelpack/archives", ignore_errors=True)
            server.requests.clear()
            out = outputs[name] = Path(tempfile.mkdtemp(dir=folder))
            cost = measure(
                [REELPACK, "build", "--videos", places[name], "--out", out, "--weights", weights], server.env
            )
            fetched[name] = sum(request.sent_bytes for request in server.requests)
            return cost

        costs = side_by_side(*(partial(build, name) for name in places), rounds=5)

    def rows(name: str) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in (outputs[name] / "features").glob("*.npy")}

    clips = sum(len(np.load(file)) for file in (outputs["folder"] / "features").glob("*.npy"))
    size = sum(file.stat().st_size for file in plain.iterdir())
    print(f"\n{len(videos)} videos, {clips} clips, {size / 1e6:.1f} MB")
    header("Source", "Seconds", "Against a folder", "Same rows", "MB fetched")
    for name, cost in zip(places, costs, strict=True):
        is_same = rows(name) == rows("folder") and len(rows(name)) == len(videos)
        row(
            name,
            f"{cost.seconds:.2f}",
            f"{cost.seconds / costs[0].seconds - 1:+.1%}",
            is_same,
            f"{fetched[name] / 1e6:.1f}",
        )


def planning(folder: Path) -> None:
    """The shards are links to one file, so every key repeats in each: the most work for ids."""
    shards = folder / "shards"
    shards.mkdir()
    with tarfile.open(folder / "one.tar", "w", format=tarfile.USTAR_FORMAT) as tar, open("/dev/zero", "rb") as zeros:
        for number in range(MEMBERS):
            member = tarfile.TarInfo(f"{number:06}.mp4")
            member.size = MEMBER_BYTES
            tar.addfile(member, zeros)
    for number in range(SHARDS):
        os.link(folder / "one.tar", shards / f"{number:05}.tar")
    shutil.rmtree(folder / "reelpack/archives", ignore_errors=True)

    def megabytes_read() -> float:
        """By this process and the children that it has waited for."""
        return int(Path("/proc/self/io").read_text().split()[1]) / 1e6

    header(
        f"Planning {SHARDS * MEMBERS * MEMBER_BYTES / 1e9:.0f} GB",
        "Seconds",
        "MB read",
        "MB of headers",
        "MB of indices",
    )
    # The run ends once its plan is made, since the weights are missing.
    command = [REELPACK, "extract", "--videos", shards, "--out", folder / "none", "--weights", folder / "missing.pth"]
    for name in "first run", "second run":
        before, began = megabytes_read(), time.perf_counter()
        run = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        seconds, read = time.perf_counter() - began, megabytes_read() - before
        assert "missing.pth" in run.stderr, run.stderr
        indices = sum(file.stat().st_size for file in (folder / "reelpack/archives").iterdir())
        row(name, f"{seconds:.1f}", f"{read:.1f}", SHARDS * MEMBERS * 512 / 1e6, f"{indices / 1e6:.1f}")


def exports(folder: Path) -> None:
    """Of shards of zeros, with 1 MB for each video."""

    def peak(videos: int, format: str) -> int:
        shards = Path(tempfile.mkdtemp(dir=folder))
        for split, count in ("train", videos), ("val", 1):
            (shards / f"{split}_meta.pkl").write_bytes(pickle.dumps({0: [f"{split}{n}" for n in range(count)]}))
            with open(shards / f"{split}_0_data.npy", "wb") as file:
                np.save(file, np.zeros((count * 1000, 500), "f2"))
            np.save(shards / f"{split}_0_starts.npy", np.arange(count + 1) * 1000)
        cost = measure([REELPACK, "export", shards, "--format", format, "--file-size", 100, "--out", shards / "out"])
        shutil.rmtree(shards)
        return round(cost.peak_mb)

    header("Export", "Peak MB for 200 MB of features", "For 800 MB")
    for format in "webdataset", "parquet", "lighthouse", "univl":
        row(format, peak(200, format), peak(800, format))


if __name__ == "__main__":
    given = video_arguments(__doc__)
    with scratch() as scratch_folder:
        os.environ["XDG_CACHE_HOME"] = str(scratch_folder)
        measure([REELPACK, "fetch", "--only", "tokenizer"])
        builds(given, scratch_folder, stand_in_weights(scratch_folder, given))
        planning(scratch_folder)
        exports(scratch_folder)
