"""S3D alone on all cores, against OpenVINO, on clips that were decoded beforehand.

benches/run network VIDEO...      also draws docs/network.svg
"""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import s3d
import torch
from common import CORES, RELEASE, ROOT, header, import_openvino, row, scratch, stand_in_weights, video_arguments
from numpy.typing import NDArray

CLIPS, ROUNDS = 4 * CORES, 5
HELD_TO_AVX2 = {"REELPACK_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}


class Embedding(torch.nn.Module):
    def __init__(self, weights: str | Path) -> None:
        super().__init__()
        self.network = s3d.Network(torch.load(weights))

    def forward(self, clip: torch.Tensor) -> torch.Tensor:
        return self.network.embed(clip)[0]


def read_clips(path: str | Path) -> list[torch.Tensor]:
    return list(s3d.clips_of(np.fromfile(path, np.uint8).reshape(-1, s3d.SIDE, s3d.SIDE, 3)))


def serve_openvino(weights: str, clips_file: str, precision: str, rows_file: str) -> None:
    """Does with OpenVINO what examples/network.rs does with our kernels, a stream a core."""
    openvino = import_openvino()
    clips = read_clips(clips_file)
    graph = openvino.convert_model(Embedding(weights).eval(), example_input=clips[0], input=list(clips[0].shape))
    compiled = openvino.Core().compile_model(
        graph, "CPU", {"INFERENCE_PRECISION_HINT": precision, "NUM_STREAMS": CORES}
    )
    queue, rows = openvino.AsyncInferQueue(compiled), np.empty((len(clips), 512), np.float32)
    queue.set_callback(lambda request, index: np.copyto(rows[index], request.get_output_tensor().data[0]))
    used = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    print(f"OpenVINO {openvino.__version__.split('-')[0]} {used}", flush=True)
    for _ in sys.stdin:
        began = time.perf_counter()
        for index, clip in enumerate(clips):
            queue.start_async([clip.numpy()], index, share_inputs=True)
        queue.wait_all()
        seconds = time.perf_counter() - began
        rows.tofile(rows_file)
        print(seconds, flush=True)


@dataclass
class Side:
    """A process that embeds the clips each time it is asked to."""

    process: subprocess.Popen[str]
    rows_file: Path
    runs_as: str = ""
    seconds: list[float] = field(default_factory=list)

    def answer(self) -> str:
        assert self.process.stdout
        return self.process.stdout.readline().strip()

    def run(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.seconds.append(float(self.answer()))

    def milliseconds(self) -> float:
        # The first round warms up.
        return statistics.median(self.seconds[1:]) / CLIPS * 1e3


def unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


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
    ours, theirs = [str(RELEASE / "examples/network")], [sys.executable, __file__, "--serve"]
    flags = Path("/proc/cpuinfo").read_text().split()
    plans = {"default": (ours, "auto", {}), "exact": (ours, "exact", {}), "default, AVX2": (ours, "auto", HELD_TO_AVX2)}
    plans |= {"bf16": (theirs, "bf16", {}), "f32": (theirs, "f32", {}), "f32, AVX2": (theirs, "f32", HELD_TO_AVX2)}
    pairs = [("default", "bf16"), ("exact", "f32"), ("default, AVX2", "f32, AVX2")]
    if "amx_bf16" in flags:
        plans["bf16, no AMX"] = theirs, "bf16", {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16"}
        pairs.append(("default", "bf16, no AMX"))
    print("The processor has:", *(flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if flag in flags))

    with scratch() as folder:
        weights, clips_file = stand_in_weights(folder, videos), folder / "clips"
        frames = [s3d.decode(str(video)) for video in videos]
        clips = np.concatenate([part[: len(part) // s3d.CLIP * s3d.CLIP] for part in frames]).reshape(
            -1, s3d.CLIP * frames[0][0].size
        )
        clips[np.linspace(0, len(clips) - 1, CLIPS).astype(int)].tofile(clips_file)
        network = Embedding(weights)
        exact = unit(np.concatenate([network(clip).numpy() for clip in read_clips(clips_file)]))

        sides = {}
        for name, (program, precision, env) in plans.items():
            command = [*program, str(weights), str(clips_file), precision, str(folder / name)]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | env
            )
            sides[name] = Side(process, folder / name)
            sides[name].runs_as = sides[name].answer()
        for _ in range(1 + ROUNDS):
            for side in sides.values():
                side.run()

        header("Reelpack", "ms a clip", "Distance: mean, worst", "Peer, as asked for", "ms a clip", "Distance", "Ratio")
        for pair in pairs:
            cells = []
            for name in pair:
                side = sides[name]
                found = np.linalg.norm(unit(np.fromfile(side.rows_file, np.float32).reshape(-1, 512)) - exact, axis=1)
                cells += [
                    f"{name} ({side.runs_as})",
                    f"{side.milliseconds():.0f}",
                    f"{found.mean():.1e}, {found.max():.1e}",
                ]
            row(*cells, f"{sides[pair[1]].milliseconds() / sides[pair[0]].milliseconds():.1f}x")
        for side in sides.values():
            side.process.communicate()
        draw(sides)


if __name__ == "__main__":
    with torch.no_grad():
        if sys.argv[1:2] == ["--serve"]:
            serve_openvino(*sys.argv[2:])
        else:
            main(video_arguments(__doc__))
