"""What the benchmarks share: timing whole processes side by side, and printing tables."""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target/release"
REELPACK = RELEASE / "reelpack"
S3D: list[str | Path] = [sys.executable, ROOT / "reference/s3d.py"]
CORES = len(os.sched_getaffinity(0))

Command = Sequence[str | int | Path]


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    # The largest process among the command and its children.
    peak_mb: float


def measure(command: Command, env: Mapping[str, str] | None = None) -> Cost:
    # A child of this process would start out with its peak; a child of GNU time does not.
    with tempfile.NamedTemporaryFile("r") as peak:
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        run = subprocess.run(
            timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env={**os.environ, **(env or {})}
        )
        seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        if run.returncode:
            sys.exit(f"{command} failed:\n{run.stderr.decode()}")
        cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Cost(seconds, cpu_seconds, int(peak.read()) / 1024)


def side_by_side(*sides: Callable[[], Cost], rounds: int = 3) -> list[Cost]:
    """Each side's median times and worst peak. Sides take turns, so that drift hits all alike."""
    results = [[side() for side in sides] for _ in range(rounds)]
    return [
        Cost(
            statistics.median(c.seconds for c in costs),
            statistics.median(c.cpu_seconds for c in costs),
            max(c.peak_mb for c in costs),
        )
        for costs in zip(*results, strict=True)
    ]


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="reelpack-bench-") as folder:
        yield Path(folder)


def stand_in_weights(folder: Path, videos: Sequence[Path]) -> Path:
    """Untrained weights, conditioned on these videos. Speed does not depend on training."""
    measure([*S3D, "weights", folder / "stand_in.pth", 0, *videos[:3]])
    return folder / "stand_in.pth"


def video_arguments(usage: str | None) -> list[Path]:
    if len(sys.argv) < 2:
        sys.exit(usage)
    return [Path(argument).resolve() for argument in sys.argv[1:]]


def header(*titles: str) -> None:
    print()
    row(*titles)
    row(*("---" for _ in titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
