"""Bookkeeping and packing at scale, each beside its floor. Needs 1.2M x 2 inodes and 8 GB of disk.

benches/run cluster [VIDEOS]
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import samples
from common import REELPACK, Command, Cost, header, measure, row, scratch, side_by_side, stand_in_weights

# Reads files through one buffer.
READ_LOOP = """import sys
buffer = bytearray(1 << 18)
for path in sys.argv[1:]:
    with open(path, "rb", buffering=0) as file:
        while file.readinto(buffer): pass
"""


def compare(name: str, ours: Cost, floor: Cost) -> None:
    row(
        name,
        f"{ours.seconds:.2f}",
        f"{floor.seconds:.2f}",
        f"{ours.seconds / floor.seconds:.2f}x",
        f"{ours.peak_mb:.0f}",
    )


def bookkeeping(folder: Path, count: int) -> None:
    """The videos and features are empty files: only their names, sizes and times are read."""
    samples.write(folder)
    weights, videos, out = stand_in_weights(folder, [folder / "videos/card.mkv"]), folder / "many", folder / "features"
    ids = [f"{number * 2654435761 % 16**11:011x}" for number in range(count)]
    paths = [f"{videos}/{number % 1000:03}/{id}.mp4" for number, id in enumerate(ids)]
    for number in range(1000):
        (videos / f"{number:03}").mkdir(parents=True)
    for path in paths:
        os.mknod(path)
    extract: Command = [REELPACK, "extract", "--videos", videos, "--out", out, "--weights", weights]
    find = partial(measure, ["find", videos, "-type", "f", "-printf", "%s %T@\\n"])

    def until_first_record() -> Cost:
        shutil.rmtree(out, ignore_errors=True)
        began, run = time.perf_counter(), subprocess.Popen(list(map(str, extract)), stderr=subprocess.DEVNULL)
        while not any(out.glob("records/*.jsonl")) and run.poll() is None:
            time.sleep(0.01)
        seconds, memory = time.perf_counter() - began, Path(f"/proc/{run.pid}/status").read_text()
        run.send_signal(signal.SIGTERM)
        run.wait()
        return Cost(seconds, 0, int(memory.split("VmHWM:")[1].split()[0]) / 1024)

    header(f"{count:,} videos", "Seconds", "find with stat", "Ratio", "Peak MB")
    compare("plan, up to the first video", *side_by_side(until_first_record, find))
    shutil.rmtree(out / "records")
    (out / "records").mkdir()
    for part in range(64):
        with open(out / f"records/{part}.jsonl", "w") as file:
            for number in range(part, count, 64):
                os.mknod(out / f"{ids[number]}.npy")
                stamp = {"bytes": 0, "modified_ns": os.stat(paths[number]).st_mtime_ns}
                record = {
                    "id": ids[number],
                    "attempt": 1,
                    "time": 1.8e9 + number / 8,
                    **stamp,
                    "rows": 400,
                    "frames": 12000,
                    "fast": True,
                }
                print(json.dumps(record), file=file)
    os.sync()
    resume, status, floor = side_by_side(partial(measure, extract), partial(measure, [REELPACK, "status", out]), find)
    compare("resume, with all done", resume, floor)
    compare("status", status, floor)


def packing(folder: Path) -> None:
    """5,000 videos of HowTo100M's mean length."""
    features, out, rng = folder / "features", folder / "dataset", np.random.default_rng(0)
    features.mkdir()
    rows = rng.normal(size=(800, 512)).astype("f2")
    for number in range(5000):
        np.save(features / f"v{number}.npy", rows[: rng.integers(10, 800)])
    measure([REELPACK, "split", "--features", features, "--out", out])

    def fresh(command: Command) -> Cost:
        shutil.rmtree(out / "shards", ignore_errors=True)
        (out / "shards").mkdir()
        os.sync()
        return measure(command)

    shard: Command = [
        REELPACK,
        "shard",
        "--features",
        features,
        "--train",
        out / "train.lst",
        "--val",
        out / "val.lst",
        "--out",
        out / "shards",
    ]
    cat = partial(fresh, ["sh", "-c", 'cd "$1" && cat *.npy >"$2" && sync "$2"', "-", features, out / "shards/all"])
    floor, small, usual = side_by_side(cat, partial(fresh, [*shard, "--shard-size", 64]), partial(fresh, shard))
    files = sorted((out / "shards").iterdir())
    header(f"{sum(path.stat().st_size for path in files) / 1e9:.1f} GB", "Seconds", "Floor", "Ratio", "Peak MB")
    compare("shard, against cat and sync", usual, floor)
    compare("the same with --shard-size 64", small, floor)
    # `verify` hashes every file whether or not a manifest has its checksum.
    verify, read = (
        partial(measure, [REELPACK, "verify", out]),
        partial(measure, [sys.executable, "-S", "-c", READ_LOOP, *files]),
    )
    compare("verify, against a read loop", *side_by_side(verify, read, rounds=5))


if __name__ == "__main__":
    with scratch() as folder:
        packing(folder)
    with scratch() as folder:
        bookkeeping(folder, int(sys.argv[1]) if sys.argv[1:] else 1_200_000)
