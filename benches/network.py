"""S3D alone on all cores, against OpenVINO, on clips that were decoded beforehand.

benches/run network VIDEO...      also draws docs/network.svg
"""

import sys
from pathlib import Path

import numpy as np
import s3d
import torch
from common import CORES, RELEASE, ROOT, Command, scratch, stand_in_weights, video_arguments
from executors import Side, compare, serve_openvino

CLIPS = 4 * CORES


class Embedding(torch.nn.Module):
    def __init__(self, weights: str | Path) -> None:
        super().__init__()
        self.network = s3d.Network(torch.load(weights))

    def forward(self, clip: torch.Tensor) -> torch.Tensor:
        return self.network.embed(clip)[0]


def read_clips(path: str | Path) -> list[torch.Tensor]:
    return list(s3d.clips_of(np.fromfile(path, np.uint8).reshape(-1, s3d.SIDE, s3d.SIDE, 3)))


def draw(sides: dict[str, Side]) -> None:
    from matplotlib import pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "reelpack"}
    by_engine = {side.runs_as: side.milliseconds() for side in reversed(sides.values())}
    names = sorted(by_engine, key=lambda name: -by_engine[name])
    figure, axes = pyplot.subplots(figsize=(7, 0.9 + 0.4 * len(names)), layout="constrained")
    colours = ["#1f6feb" if name.startswith("native") else "#8c959f" for name in names]
    bars = axes.barh(
        [name.replace("native", "Reelpack") for name in names], [by_engine[name] for name in names], color=colours
    )
    axes.bar_label(bars, fmt="%.0f", padding=3)
    axes.set_xlabel(f"Milliseconds for a second of video, on {CORES} cores (less is better)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs/network.svg", metadata={"Date": None, "Creator": None})


def main(videos: list[Path]) -> None:
    with scratch() as folder:
        weights, clips_file = stand_in_weights(folder, videos), folder / "clips"
        frames = [s3d.decode(str(video)) for video in videos]
        clips = np.concatenate([part[: len(part) // s3d.CLIP * s3d.CLIP] for part in frames]).reshape(
            -1, s3d.CLIP * frames[0][0].size
        )
        clips[np.linspace(0, len(clips) - 1, CLIPS).astype(int)].tofile(clips_file)
        network = Embedding(weights)
        exact = np.concatenate([network(clip).numpy() for clip in read_clips(clips_file)])
        ours: Command = [RELEASE / "examples/network", "s3d", weights, clips_file]
        draw(compare(ours, [sys.executable, __file__, "--serve", weights, clips_file], exact, folder))


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    match sys.argv[1:]:
        case ["--serve", weights_file, clips_file, precision, rows_file]:
            serve_openvino(Embedding(weights_file), read_clips(clips_file), precision, rows_file)
        case _:
            main(video_arguments(__doc__))
