"""CPU time to turn a video into frames: ours, the ffmpeg program's with the same chain, and the codec's alone.

    benches/run decode VIDEO...

A real file is rarely at hand for every size and rate, so the largest is re-encoded to those that are missing.
"""

import json
import subprocess
from fractions import Fraction
from functools import partial
from pathlib import Path

from common import RELEASE, Command, header, measure, row, scratch, side_by_side, video_arguments
from samples import ffmpeg


def describe(video: Path) -> tuple[int, int, int, str]:
    """Width, height, frames a second and codec."""
    probe = ["ffprobe", "-v", "error", "-select_streams", "v:0", "-show_streams", "-of", "json", str(video)]
    stream = json.loads(subprocess.check_output(probe))["streams"][0]
    return stream["width"], stream["height"], round(Fraction(stream["avg_frame_rate"])), stream["codec_name"]


def main(videos: list[Path], folder: Path) -> None:
    source = max(videos, key=lambda video: (describe(video)[1], video.stat().st_size))
    present = {describe(video)[1:3] for video in videos}
    for height, rate in ((height, rate) for height in (360, 720, 1080) for rate in (24, 25, 30, 60)):
        if (height, rate) not in present:
            videos = [*videos, folder / f"re-encoded {height} {rate}.mp4"]
            # Retimed, not resampled, so that no frame is a copy of the one before.
            chain = f"setpts=N/{rate}/TB,scale=-2:{height}"
            ffmpeg("-i", source, "-an", "-vf", chain, "-r", str(rate), "-preset", "veryfast", videos[-1])

    header("Video", "Source", "Ours, CPU s", "ffmpeg", "Codec alone", "Ours / ffmpeg")
    totals = [0.0, 0.0, 0.0]
    for video in sorted(videos, key=lambda video: describe(video)[1:3]):
        width, height, rate, codec = describe(video)
        w, h = (side * 224 // min(width, height) for side in (width, height))
        chain = f"fps=30:start_time=0,scale={w}:{h}:flags=bicubic,format=rgb24"
        chain += f",crop=224:224:{(w - 224) // 2}:{(h - 224) // 2}"
        # One thread is the ffmpeg program's cheapest setting.
        program: list[str | Path] = [
            "ffmpeg",
            "-v",
            "error",
            "-threads",
            "1",
            "-filter_threads",
            "1",
            "-i",
            video,
            "-map",
            "0:v:0",
        ]
        commands: list[Command] = [
            [RELEASE / "examples/frames", video],
            [*program, "-vf", chain, "-threads", "1", "-f", "rawvideo", "-"],
            [*program, "-f", "null", "-"],
        ]
        seconds = [cost.cpu_seconds for cost in side_by_side(*(partial(measure, command) for command in commands))]
        totals = [total + part for total, part in zip(totals, seconds, strict=True)]
        origin = "re-encoded" if video.parent == folder else "real"
        row(f"{height}p{rate} {codec}", origin, *(f"{part:.2f}" for part in seconds), f"{seconds[0] / seconds[1]:.2f}")
    row("all", "", *(f"{total:.2f}" for total in totals), f"{totals[0] / totals[1]:.2f}")


if __name__ == "__main__":
    with scratch() as folder:
        main(video_arguments(__doc__), folder)
