#!/usr/bin/env python3
"""Checks Reelpack's libtorch path against PyTorch on this machine, then times both.

This is the `check` command of the bundle that scripts/bundle makes. It needs PyTorch 2.11 and numpy.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import s3d
import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, Dataset

HERE = Path(__file__).resolve().parent
LOADER_WORKERS = 16


class FloatClips(Dataset[torch.Tensor]):
    """As MMPT loads a video: whole, through an ffmpeg pipe, as floats."""

    def __init__(self, videos: list[Path]) -> None:
        self.videos = videos

    def __len__(self) -> int:
        return len(self.videos)

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.cat(list(s3d.clips_of(s3d.decode(str(self.videos[index])))))


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def verdict(ratio: float, target: int) -> str:
    return f"{ratio:.1f}x (target on a GPU: {target}x)"


class Check:
    def __init__(self, device: str, folder: Path) -> None:
        self.device, self.folder, self.weights = device, folder, folder / "stand_in.pth"
        self.batch = 1 if device == "cpu" else 32
        s3d.write_weights(str(self.weights), "0", str(HERE / "videos/parity.mp4"))
        self.network = s3d.Network(torch.load(self.weights, map_location=device))

    def copies(self, video: Path, count: int) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        for number in range(count):
            (folder / f"{number}{video.suffix}").symlink_to(video.resolve())
        return folder

    def extract(self, videos: Path, *options: str) -> Path:
        out = Path(tempfile.mkdtemp(dir=self.folder))
        paths = ["--videos", str(videos), "--out", str(out), "--weights", str(self.weights)]
        subprocess.run(
            ["reelpack", "extract", *paths, "--backend", "libtorch", "--device", self.device, *options], check=True
        )
        return out

    def parity(self) -> bool:
        video, passed = HERE / "videos/parity.mp4", True
        s3d.extract(str(self.weights), str(self.folder), str(video))
        expected = np.load(self.folder / "parity.npy").astype("f8")
        for precision, mean_bound, worst_bound in ("exact", 1e-3, 1e-3), ("auto", 2e-2, 4e-2):
            found = np.linalg.norm(
                np.load(self.extract(video, "--precision", precision) / "parity.npy") - expected, axis=1
            )
            within = bool(found.mean() <= mean_bound and found.max() <= worst_bound)
            print(
                f"parity, --precision {precision}: mean {found.mean():.1e}, worst {found.max():.1e}:",
                "ok" if within else "FAILED",
            )
            passed &= within
        return passed

    def eager(self, clips: torch.Tensor) -> torch.Tensor:
        return torch.cat(
            [F.normalize(self.network.embed(batch.to(self.device))[0]).cpu() for batch in clips.split(self.batch)]
        )

    def whole_job(self, video: Path, count: int) -> None:
        videos = self.copies(video, count)

        def recipe() -> None:
            loader = DataLoader(
                FloatClips(sorted(videos.iterdir())), None, num_workers=min(count, LOADER_WORKERS), prefetch_factor=1
            )
            for clips in loader:
                np.save(self.folder / "rows.npy", self.eager(clips).half().numpy())

        theirs, ours = timed(recipe), timed(lambda: self.extract(videos))
        print(f"whole job: MMPT's recipe {theirs:.1f} s, Reelpack {ours:.1f} s:", verdict(theirs / ours, 4))

    def network_alone(self, video: Path, count: int) -> None:
        """Ours is the time that further videos add, so uploads count against us and start-up does not."""
        clips = FloatClips([video])[0]
        batch = clips[: self.batch].to(self.device)
        self.eager(batch)
        theirs = timed(lambda: [self.eager(batch) for _ in range(5)]) / 5 / len(batch)
        few, many = self.copies(video, 1), self.copies(video, 1 + count)
        ours = (timed(lambda: self.extract(many)) - timed(lambda: self.extract(few))) / count / len(clips)
        print(
            f"network alone: PyTorch eager {theirs * 1e3:.2f} ms a clip, Reelpack {ours * 1e3:.2f}:",
            verdict(theirs / ours, 2),
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cuda:N, or cpu to try the bundle itself")
    parser.add_argument("--video", type=Path, help="a video to time the whole job on, in place of the synthetic one")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU here; `--device cpu` tries the bundle without one.")
    os.environ["PATH"] = f"{HERE / 'bin'}:{os.environ['PATH']}"
    os.environ["REELPACK_LIBTORCH"] = str(Path(torch.__file__).parent)
    print("device:", "cpu" if options.device == "cpu" else torch.cuda.get_device_name(options.device))

    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        check, short = Check(options.device, Path(folder)), HERE / "videos/parity.mp4"
        passed = check.parity()
        if options.device == "cpu":
            check.whole_job(options.video or short, 2)
            check.network_alone(short, 3)
        else:
            check.whole_job(options.video or HERE / "videos/360p.mp4", 128)
            check.network_alone(HERE / "videos/tiny.mp4", 400)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
