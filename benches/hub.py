"""Encoders from the Hub, on their real weights: the network against OpenVINO, and the whole job against transformers.

benches/run hub VIDEO [MODEL...]      a real 360p video, which is looped to a length that suits each model
"""

import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path

import encoders
import numpy as np
import torch
from common import CORES, REELPACK, RELEASE, Command, Cost, header, measure, row, scratch, side_by_side
from executors import compare, serve_openvino
from samples import ffmpeg

# Seconds of video for each core, which take transformers about a quarter of a minute.
SECONDS = {"facebook/dinov2-small": 60, "google/vit-base-patch16-224": 30, "microsoft/xclip-base-patch32": 15}
CLIPS, BATCH_SIZES = 6 * CORES, [1, 4, 16]


def read_clips(encoder: encoders.Encoder, path: str | Path) -> list[torch.Tensor]:
    frames = np.fromfile(path, np.uint8).reshape(-1, 224, 224, 3)
    return list(encoder.process(list(frames), do_resize=False, do_center_crop=False).split(1))


def time_network(weights: Path, video: Path, folder: Path) -> None:
    encoder, clips_file = encoders.Encoder(weights), folder / "clips"
    frames = islice(encoders.frames_of(video, encoder.window), CLIPS * encoder.window)
    np.stack([frame[-224:, 200:424] for frame in frames]).tofile(clips_file)
    exact = np.concatenate([encoder(clip).numpy() for clip in read_clips(encoder, clips_file)])
    ours: Command = [RELEASE / "examples/network", weights, weights, clips_file]
    compare(ours, [sys.executable, __file__, "--serve", weights, clips_file], exact, folder)


def time_job(model: str, weights: Path, video: Path, folder: Path) -> None:
    """The peer's imports are not counted, and it runs at each batch size."""
    short = folder / "short.mp4"
    ffmpeg("-i", video, "-t", "0.9", short)

    def ours(source: Path) -> Cost:
        with scratch() as out:
            cost = measure([REELPACK, "extract", "--model", model, "--device", "cpu", "--videos", source, "--out", out])
            np.save(folder / source.stem, np.load(out / f"{source.stem}.npy"))
        return cost

    def theirs(batch_size: int) -> Cost:
        command: Command = [sys.executable, __file__, "--peer", weights, batch_size, video, folder / "theirs.npy"]
        cost = measure(command, keep_output=True)
        return Cost(float(cost.output), cost.cpu_seconds, cost.peak_mb)

    whole, one_row = side_by_side(partial(ours, video), partial(ours, short))
    peer = min((theirs(size) for size in BATCH_SIZES), key=lambda cost: cost.seconds)
    cosines = (np.load(folder / "video.npy") * np.load(folder / "theirs.npy")).sum(1)
    header("Rows", "Seconds", "Peak MB", "One row, s", "transformers, s", "Peak MB", "Ratio", "Cosine: mean, worst")
    times = f"{whole.seconds:.2f}", f"{whole.peak_mb:.0f}", f"{one_row.seconds:.2f}", f"{peer.seconds:.1f}"
    ratio = f"{peer.seconds / whole.seconds:.1f}x"
    row(len(cosines), *times, f"{peer.peak_mb:.0f}", ratio, f"{cosines.mean():.4f}, {cosines.min():.4f}")


def run_peer(weights: str, batch_size: int, video: str, rows_file: str) -> None:
    # The library imports a model's code when it is first used.
    encoders.Encoder(weights)
    began = time.perf_counter()
    np.save(rows_file, encoders.Encoder(weights).video(video, batch_size))
    print(time.perf_counter() - began)


def main(source: Path, model: str, folder: Path) -> None:
    video, seconds = folder / "video.mp4", SECONDS.get(model, 30) * CORES
    ffmpeg("-stream_loop", "-1", "-i", source, "-an", "-c", "copy", "-t", str(seconds), video)
    fetched = measure([REELPACK, "fetch", "--model", model, "--only", "weights"], keep_output=True)
    weights = Path(fetched.output.split(": ", 1)[1].strip()).parent
    print(f"\n## {model}")
    time_network(weights, video, folder)
    time_job(model, weights, video, folder)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    match sys.argv[1:]:
        case ["--serve", weights_folder, clips_file, precision, rows_file]:
            served = encoders.Encoder(weights_folder)
            serve_openvino(served, read_clips(served, clips_file), precision, rows_file)
        case ["--peer", weights_folder, batch_size, video_file, rows_file]:
            run_peer(weights_folder, int(batch_size), video_file, rows_file)
        case [video_file, *chosen]:
            for name in chosen or SECONDS:
                with scratch() as scratch_folder:
                    main(Path(video_file).resolve(), name, scratch_folder)
        case _:
            sys.exit(__doc__)
