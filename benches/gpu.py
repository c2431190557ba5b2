#!/usr/bin/env python3
"""Checks Reelpack's libtorch path against PyTorch on this machine, then times both.

This is the `check` command of the bundle that scripts/bundle makes. It needs PyTorch 2.11 and numpy, and passes over
a model whose own library is missing. All weights are untrained stand-ins, which it makes itself.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import models
import numpy as np
import s3d
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

HERE = Path(__file__).resolve().parent
VIDEOS = HERE / "videos"
PARITY_VIDEOS = [VIDEOS / "parity.mp4", VIDEOS / "card.mp4"]
RECIPES = {"s3d": models.Recipe(s3d.FPS, s3d.SIDE, s3d.CLIP, s3d.CLIP, 1, (0, 0, 0), (1, 1, 1)), **models.RECIPES}
LIBRARIES = {
    "2d": "torchvision",
    "vmz": "torchvision",
    "vae": "dall_e",
    "clip": "transformers",
    "xclip": "transformers",
}
STEPS = ["parity", "recovery", "network", "job"]
LOADER_WORKERS = 16
LOADER_BATCH = 32
ROUNDS = 5

Rows = NDArray[np.float64]
Embed = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Bounds:
    mean: float
    worst: float


BOUNDS = {"exact": Bounds(mean=1e-3, worst=1e-3), "auto": Bounds(mean=2e-2, worst=4e-2)}


@dataclass
class Extraction:
    folder: Path
    messages: str

    def rows(self, videos: list[Path]) -> Rows:
        return np.concatenate([np.load(next(self.folder.rglob(f"{video.stem}.npy"))) for video in videos]).astype("f8")

    def notes(self) -> list[str]:
        return [line for line in self.messages.splitlines(keepends=True) if line.startswith("note:")]

    def engine(self) -> str:
        return self.messages.split("a second (")[1].split(",")[0]


class FloatClips(Dataset[Tensor]):
    """As MMPT loads a video: whole, through an ffmpeg pipe, as floats."""

    def __init__(self, videos: list[Path]) -> None:
        self.videos = videos

    def __len__(self) -> int:
        return len(self.videos)

    def __getitem__(self, index: int) -> Tensor:
        return torch.cat(list(s3d.clips_of(s3d.decode(str(self.videos[index])))))


def mmpt_recipe(device: str, weights: str, videos: str, out: str) -> None:
    embed = load_eager("s3d", Path(weights), device)
    paths = sorted(Path(videos).iterdir())
    loader = DataLoader(FloatClips(paths), None, num_workers=min(len(paths), LOADER_WORKERS), prefetch_factor=1)
    for path, clips in zip(paths, loader, strict=True):
        rows = [F.normalize(embed(batch.to(device))) for batch in clips.split(LOADER_BATCH)]
        np.save(Path(out) / f"{path.stem}.npy", torch.cat(rows).half().cpu().numpy())


def load_eager(model: str, weights: Path, device: str) -> Embed:
    if model != "s3d":
        return models.load(model, weights).to(device)
    network = s3d.Network(torch.load(weights, map_location=device))
    return lambda clips: network.embed(clips)[0]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def unit(rows: Rows) -> Rows:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class Check:
    def __init__(self, device: str, folder: Path) -> None:
        self.device = device
        self.folder = folder
        self.passed = True

    def weights(self, model: str) -> Path:
        path = self.folder / f"{model}.weights"
        if not path.exists() and model == "s3d":
            s3d.write_weights(str(path), "0", *map(str, PARITY_VIDEOS))
        elif not path.exists():
            models.write_weights(model, path, *PARITY_VIDEOS)
        return path

    def extract(self, model: str, weights: Path, videos: list[Path], *options: str) -> Extraction:
        out = Path(tempfile.mkdtemp(dir=self.folder))
        paths = ["--videos", ",".join(map(str, videos)), "--out", str(out), "--weights", str(weights)]
        engine = ["--model", model, "--backend", "libtorch", "--device", self.device]
        run = subprocess.run(["reelpack", "extract", *paths, *engine, *options], stderr=subprocess.PIPE, text=True)
        if run.returncode:
            sys.exit(f"reelpack failed on {model} with {options}:\n{run.stderr}")
        return Extraction(out, run.stderr)

    def expected(self, model: str, weights: Path, videos: list[Path]) -> Rows:
        """PyTorch's rows, in f32 on the CPU."""
        embed = load_eager(model, weights, "cpu")
        rows = torch.cat([models.rows_of(embed, video, RECIPES[model]) for video in videos])
        return rows.flatten(1).double().numpy()

    def judge(self, title: str, found: Rows, expected: Rows, bounds: Bounds, is_as_told: bool = True) -> None:
        distances = np.linalg.norm(unit(found) - unit(expected), axis=1)
        is_right = bool(is_as_told and distances.mean() <= bounds.mean and distances.max() <= bounds.worst)
        print(f"{title}: mean {distances.mean():.1e}, worst {distances.max():.1e}:", "ok" if is_right else "FAILED")
        self.passed &= is_right

    def parity(self, model: str) -> None:
        weights = self.weights(model)
        options = ["--half-precision", "0", *(["--logits"] if model == "vae" else [])]
        with ThreadPoolExecutor() as pool:
            runs = {
                precision: pool.submit(self.extract, model, weights, PARITY_VIDEOS, "--precision", precision, *options)
                for precision in BOUNDS
            }
            expected = self.expected(model, weights, PARITY_VIDEOS)
        apart = np.linalg.norm(unit(expected)[0] - unit(expected)[-1])
        print(f"{model}: {len(expected)} rows, of which the first and the last are {apart:.1e} apart")
        for precision, run in runs.items():
            title = f"  --precision {precision} ({run.result().engine()})"
            print(*run.result().notes(), sep="", end="")
            self.judge(title, run.result().rows(PARITY_VIDEOS), expected, BOUNDS[precision])

    def overflow(self) -> None:
        """One channel answers to white alone, which the probe clip lacks, and the next layer magnifies it."""
        state = torch.load(self.weights("s3d"))
        state["conv1.conv1.weight"][0] = 1 / state["conv1.conv1.weight"][0].numel()
        for part, value in {"running_mean": 0.95, "running_var": 1, "weight": 1e3, "bias": 0}.items():
            state[f"conv1.bn1.{part}"][0] = value
        state["conv_2b.conv1.weight"][:, 0, 0, 0, 0] = 1e5 * state["conv_2b.bn1.running_var"].sqrt()
        weights = self.folder / "overflowing.pth"
        torch.save(state, weights)
        videos = [VIDEOS / "parity.mp4", VIDEOS / "white.mp4"]
        run = self.extract("s3d", weights, videos)
        print(*run.notes(), sep="", end="")
        is_as_told = "fp16" in run.engine() and "again in f32" in run.messages
        expected = self.expected("s3d", weights, videos)
        self.judge("a clip that overflows fp16", run.rows(videos), expected, BOUNDS["auto"], is_as_told)

    def full_card(self) -> None:
        """Another process holds all but 3 GB of the card."""
        weights = self.weights("s3d")
        free_bytes, _ = torch.cuda.mem_get_info(self.device)
        held = torch.empty(max(free_bytes - 3 * 2**30, 0), dtype=torch.uint8, device=self.device)
        run = self.extract("s3d", weights, PARITY_VIDEOS, "--batch-size", "128")
        del held
        torch.cuda.empty_cache()
        expected = self.expected("s3d", weights, PARITY_VIDEOS)
        print(*run.notes(), sep="", end="")
        is_as_told = "going on with batches of" in run.messages
        self.judge("a card that is nearly full", run.rows(PARITY_VIDEOS), expected, BOUNDS["auto"], is_as_told)

    def network_alone(self, model: str) -> None:
        """Ours takes bytes from the host's memory; PyTorch's floats lie on the device already."""
        weights = self.weights(model)
        batches = 1 if self.device == "cpu" else 8
        libraries = {"LD_LIBRARY_PATH": library_path()}
        checkpoint = weights / "model.safetensors" if weights.is_dir() else weights
        command = ["lanes", model, str(checkpoint), self.device, str(batches)]
        printed = subprocess.check_output(command, text=True, env=os.environ | libraries)
        engine, batch_size, *rounds = printed.splitlines()
        ours = statistics.median(float(seconds) for seconds in rounds)

        embed = load_eager(model, weights, self.device)
        clip = next(models.clips_of(PARITY_VIDEOS[0], RECIPES[model]))
        side = RECIPES[model].size
        batch = torch.stack([clip[..., :side].contiguous().to(self.device)] * int(batch_size))
        theirs = self.eager_seconds(embed, batch)
        line = f"{model}, {batch_size} clips a batch: {engine} {ours * 1e3:.3f} ms a clip"
        line += f"; PyTorch eager {theirs * 1e3:.3f} ({theirs / ours:.2f}x)"
        if self.device != "cpu":
            with torch.autocast("cuda"):
                halved = self.eager_seconds(embed, batch)
            line += f"; with autocast {halved * 1e3:.3f} ({halved / ours:.2f}x)"
        print(line)

    def eager_seconds(self, embed: Embed, batch: Tensor) -> float:
        def one_round() -> None:
            for _ in range(batches):
                rows = embed(batch)
            # This waits for the device.
            rows.flatten()[0].item()

        batches = 1 if self.device == "cpu" else 3
        one_round()
        return statistics.median(timed(one_round) for _ in range(ROUNDS)) / batches / len(batch)

    def whole_job(self, video: Path, count: int) -> None:
        """Both sides are whole processes, start-up included."""
        weights = self.weights("s3d")
        videos = Path(tempfile.mkdtemp(dir=self.folder))
        for number in range(count):
            (videos / f"{number}{video.suffix}").symlink_to(video.resolve())
        out = tempfile.mkdtemp(dir=self.folder)
        recipe = [sys.executable, __file__, "--mmpt-recipe", self.device, str(weights), str(videos), out]
        began = time.perf_counter()
        run = self.extract("s3d", weights, [videos])
        ours = time.perf_counter() - began
        print(run.messages, end="")
        theirs = timed(lambda: subprocess.run(recipe, check=True))
        print(f"{count} videos: Reelpack {ours:.1f} s; MMPT's recipe {theirs:.1f} s ({theirs / ours:.2f}x)")


def a_minute_of(video: Path, folder: Path) -> Path:
    looped = folder / "minute.mp4"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", "-stream_loop", "-1", "-i", str(video)]
    subprocess.run([*command, "-c", "copy", "-t", "60", str(looped)], check=True)
    return looped


def library_path() -> str:
    """The folders that `reelpack` would give its worker."""
    packages = Path(torch.__file__).parent.parent
    folders = [packages / "torch/lib", *packages.glob("nvidia/*/lib"), os.environ.get("LD_LIBRARY_PATH")]
    return ":".join(str(folder) for folder in folders if folder)


def usable(wanted: list[str]) -> list[str]:
    missing = [model for model in wanted if not find_spec(LIBRARIES.get(model, "torch"))]
    for model in missing:
        print(f"{model} is passed over, since Python has no {LIBRARIES[model]}")
    return [model for model in wanted if model not in missing]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cuda:N, or cpu to try the bundle itself")
    parser.add_argument("--models", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--video", type=Path, help="what the whole job is timed on; by default a minute of 360p")
    parser.add_argument("--copies", type=int, default=128, help="of that video")
    parser.add_argument("--folder", type=Path, help="keeps the weights from run to run")
    return parser.parse_args()


def run_steps(check: Check, options: argparse.Namespace) -> None:
    chosen = usable(options.models)
    if "parity" in options.steps:
        print("\nparity: distance from PyTorch in f32 on the CPU")
        for model in chosen:
            check.parity(model)
    if "recovery" in options.steps and options.device != "cpu":
        print("\nrecovery")
        check.overflow()
        check.full_card()
    if "network" in options.steps:
        print("\nnetwork alone")
        for model in chosen:
            check.network_alone(model)
    if "job" in options.steps:
        print("\nwhole job")
        check.whole_job(options.video or a_minute_of(VIDEOS / "360p.mp4", check.folder), options.copies)


def main() -> int:
    options = parse_options()
    if options.device != "cpu" and not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU here; `--device cpu` tries the bundle without one.")
    os.environ["PATH"] = f"{HERE / 'bin'}:{os.environ['PATH']}"
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["REELPACK_LIBTORCH"] = str(Path(torch.__file__).parent)
    device_name = "cpu" if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    print(f"{device_name}, {len(os.sched_getaffinity(0))} cores, PyTorch {torch.__version__}, stand-in weights")
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(options.device, options.folder or Path(scratch))
        check.folder.mkdir(parents=True, exist_ok=True)
        run_steps(check, options)
    return 0 if check.passed else 1


if __name__ == "__main__":
    with torch.no_grad():
        if sys.argv[1:2] == ["--mmpt-recipe"]:
            mmpt_recipe(*sys.argv[2:])
        else:
            sys.exit(main())
