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
from typing import Any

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
    output: str = ""


def measure(command: Command, env: Mapping[str, str] | None = None, keep_output: bool = False) -> Cost:
    # A child of this process would start out with its peak; a child of GNU time does not.
    with tempfile.NamedTemporaryFile("r") as peak:
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *map(str, command)]
        stdout = subprocess.PIPE if keep_output else subprocess.DEVNULL
        run = subprocess.run(timed, stdout=stdout, stderr=subprocess.PIPE, env={**os.environ, **(env or {})})
        seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        if run.returncode:
            sys.exit(f"{command} failed:\n{run.stderr.decode()}")
        cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Cost(seconds, cpu_seconds, int(peak.read()) / 1024, (run.stdout or b"").decode())


def read_once(paths: Sequence[Path], processes: int = 1) -> Cost:
    """The floor of most jobs: `cat` of these files and of all in these folders."""
    with tempfile.NamedTemporaryFile("w") as names:
        files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file())
        print(*files, sep="\0", end="", file=names, flush=True)
        return measure(["xargs", "-0", "-a", names.name, "-n", 2000, "-P", processes, "cat"])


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


def import_openvino() -> Any:
    # Hiding this module switches off the usage statistics that the package sends on import.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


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
