"""Times a network alone, on our kernels and in OpenVINO, on clips that were decoded beforehand."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from common import CORES, Command, header, import_openvino, row
from numpy.typing import NDArray

ROUNDS = 5
HELD_TO_AVX2 = {"REELPACK_ISA": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}


def serve_openvino(network: torch.nn.Module, clips: Sequence[torch.Tensor], precision: str, rows_file: str) -> None:
    """Does with OpenVINO what examples/network.rs does with our kernels, a stream a core. A clip may be a batch."""
    openvino = import_openvino()
    graph = openvino.convert_model(network.eval(), example_input=clips[0], input=list(clips[0].shape))
    compiled = openvino.Core().compile_model(
        graph, "CPU", {"INFERENCE_PRECISION_HINT": precision, "NUM_STREAMS": CORES}
    )
    queue, rows = openvino.AsyncInferQueue(compiled), np.empty((len(clips), *network(clips[0]).shape), np.float32)
    queue.set_callback(lambda request, index: np.copyto(rows[index], request.get_output_tensor().data))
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
    clips: int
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
        return statistics.median(self.seconds[1:]) / self.clips * 1e3

    def distances(self, exact: NDArray[np.float32]) -> NDArray[np.float32]:
        rows = np.fromfile(self.rows_file, np.float32).reshape(exact.shape)
        return np.linalg.norm(unit(rows) - unit(exact), axis=1)


def unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def compare(ours: Command, theirs: Command, exact: NDArray[np.float32], folder: Path) -> dict[str, Side]:
    """Prints a table. Each command gets a precision and a file for its rows, which are held against `exact`."""
    flags = Path("/proc/cpuinfo").read_text().split()
    plans: dict[str, tuple[Command, str, dict[str, str]]] = {}
    plans |= {"default": (ours, "auto", {}), "exact": (ours, "exact", {}), "f32": (theirs, "f32", {})}
    pairs = [("default", "f32"), ("exact", "f32")]
    if "avx512f" in flags:
        plans |= {"default, AVX2": (ours, "auto", HELD_TO_AVX2), "f32, AVX2": (theirs, "f32", HELD_TO_AVX2)}
        pairs.append(("default, AVX2", "f32, AVX2"))
    if "avx512_bf16" in flags:
        plans["bf16"] = theirs, "bf16", {}
        pairs.append(("default", "bf16"))
    if "amx_bf16" in flags:
        plans["bf16, no AMX"] = theirs, "bf16", {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16"}
        pairs.append(("default", "bf16, no AMX"))
    print("The processor has:", *(flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if flag in flags))

    sides = {}
    for name, (program, precision, env) in plans.items():
        command = [*map(str, program), precision, str(folder / name)]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | env
        )
        sides[name] = Side(process, folder / name, len(exact))
        sides[name].runs_as = sides[name].answer()
    for _ in range(1 + ROUNDS):
        for side in sides.values():
            side.run()

    header("Reelpack", "ms a clip", "Distance: mean, worst", "Peer, as asked for", "ms a clip", "Distance", "Ratio")
    for pair in pairs:
        cells = []
        for name in pair:
            side, found = sides[name], sides[name].distances(exact)
            cells += [
                f"{name} ({side.runs_as})",
                f"{side.milliseconds():.1f}",
                f"{found.mean():.1e}, {found.max():.1e}",
            ]
        row(*cells, f"{sides[pair[1]].milliseconds() / sides[pair[0]].milliseconds():.2f}x")
    for side in sides.values():
        side.process.communicate()
    return sides
