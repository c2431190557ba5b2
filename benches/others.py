"""Each further model's whole `extract` on the CPU, against the same recipe in PyTorch eager and in OpenVINO.

benches/run others VIDEO [MODEL...]      a real video, which is looped to a length that suits each model
"""

import sys
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import models
import numpy as np
import torch
from common import CORES, REELPACK, Command, header, import_openvino, measure, row, scratch, side_by_side
from samples import ffmpeg

# Seconds of video for each core, which take PyTorch about half a minute.
SECONDS = {"2d": 45, "3d": 45, "vmz": 20, "vae": 2.5, "clip": 180, "xclip": 30}
BATCH_SIZES = {"2d": [1, 4, 16], "3d": [1, 4, 16], "vmz": [1, 4], "vae": [1, 2], "clip": [16, 64], "xclip": [1, 2, 8]}


def run_peer(peer: str, model: str, weights: str, batch_size: str, out: str, video: str) -> None:
    """Also saves the seconds that follow its imports and the loading of its weights."""
    if peer == "eager":
        embed = models.load(model, weights).forward
    else:
        openvino = import_openvino()
        options = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": CORES}
        queue = openvino.AsyncInferQueue(openvino.Core().compile_model(weights, "CPU", options))
        queue.set_callback(lambda request, parts: parts.append(torch.tensor(request.get_output_tensor().data)))

        def embed(clips: torch.Tensor) -> torch.Tensor:
            results: list[list[torch.Tensor]] = [[] for _ in range(CORES)]
            for part, result in zip(clips.chunk(CORES), results, strict=False):
                queue.start_async([part.numpy()], result)
            queue.wait_all()
            return torch.cat([rows for result in results for rows in result])

    began = time.perf_counter()
    models.extract(embed, model, int(batch_size), Path(out), video)
    Path(out, "seconds").write_text(str(time.perf_counter() - began))


def prepare(model: str, weights: Path, video: Path, graph: Path) -> int:
    """Saves the network for OpenVINO, and returns PyTorch's best batch size."""
    embedder, clips = models.load(model, weights), list(islice(models.clips_of(video, models.RECIPES[model]), 2))
    openvino = import_openvino()
    converted = openvino.convert_model(embedder, example_input=torch.stack(clips), input=[-1, *clips[0].shape])
    openvino.save_model(converted, graph, compress_to_fp16=False)

    def seconds_a_clip(size: int) -> float:
        batch, began = torch.stack(list(islice(cycle(clips), size))), time.perf_counter()
        embedder(batch)
        return (time.perf_counter() - began) / size

    return min(BATCH_SIZES[model], key=lambda size: min(seconds_a_clip(size) for _ in range(2)))


def compare(model: str, source: Path, folder: Path) -> None:
    video, weights, graph = folder / "video.mp4", folder / "weights", folder / "graph.xml"
    ffmpeg("-stream_loop", "-1", "-i", source, "-an", "-c", "copy", "-t", str(SECONDS[model] * CORES), video)
    if model == "xclip":
        fetched = measure([REELPACK, "fetch", "--model", model, "--only", "weights"], keep_output=True)
        weights = Path(fetched.output.split(": ", 1)[1].strip()).parent
    else:
        models.write_weights(model, weights, source, video)
    batch_size = prepare(model, weights, video, graph)

    peer: Command = [sys.executable, __file__, "--peer"]
    extract: Command = [
        REELPACK,
        "extract",
        "--model",
        model,
        "--weights",
        weights,
        "--videos",
        video,
        "--device",
        "cpu",
    ]
    commands: list[Command] = [
        [*extract, "--out", folder / "ours"],
        [*peer, "eager", model, weights, batch_size, folder / "eager", video],
        [*peer, "openvino", model, graph, max(batch_size, CORES), folder / "openvino", video],
    ]
    ours, eager, openvino = side_by_side(*(partial(measure, command) for command in commands), rounds=1)
    found, wanted = (np.load(next((folder / side).rglob("video.npy"))).astype("f4") for side in ("ours", "eager"))
    worst = (
        f"{np.mean(found == wanted):.2%} equal"
        if model == "vae"
        else f"{np.linalg.norm(found - wanted, axis=1).max():.1e}"
    )
    cells = [f"{ours.seconds:.1f}", f"{ours.peak_mb:.0f}", worst, batch_size]
    for name, cost in ("eager", eager), ("openvino", openvino):
        started = float((folder / name / "seconds").read_text())
        cells += [f"{cost.seconds:.1f}", f"{cost.seconds / ours.seconds:.2f}x ({started / ours.seconds:.2f}x)"]
    row(model, len(found), *cells)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    match sys.argv[1:]:
        case ["--peer", *arguments]:
            run_peer(*arguments)
        case [video, *chosen]:
            ratio = "Ratio (less its start-up)"
            header("Model", "Rows", "Seconds", "Peak MB", "Worst row", "Batch", "Eager, s", ratio, "OpenVINO, s", ratio)
            for model in chosen or SECONDS:
                with scratch() as folder:
                    compare(model, Path(video).resolve(), folder)
        case _:
            sys.exit(__doc__)
