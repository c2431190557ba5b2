"""Synthetic videos with rolling captions, for the demo and the tests.

python samples.py OUT_DIR    writes OUT_DIR/videos/ and OUT_DIR/raw_caption.json
"""

import json
import subprocess
import sys
from pathlib import Path

# File name: an FFmpeg source, and what is said over it, a line a second.
SAMPLES = {
    "fractal.mp4": (
        "mandelbrot=size=480x270:rate=25:start_scale=0.6:end_pts=60",
        ["now we zoom in", "on the edge of the set", "where the colours swirl"],
    ),
    "cells.webm": (
        "life=size=80x60:rate=24:seed=1:mold=12:life_color=lime:death_color=navy,scale=320:240",
        ["these cells live or die", "by counting their neighbours"],
    ),
    "card.mkv": (
        "testsrc2=size=426x240:rate=30",
        ["this is a test card", "with a clock in the corner", "and a moving stripe"],
    ),
    "portrait.mp4": ("testsrc=size=240x426:rate=60", ["a phone held upright", "shows a counter"]),
}


def ffmpeg(*arguments: str | Path) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments], check=True)


def write(out: Path) -> None:
    (out / "videos").mkdir(parents=True, exist_ok=True)
    captions = {}
    for name, (source, lines) in SAMPLES.items():
        ffmpeg("-f", "lavfi", "-i", source, "-t", str(len(lines) - 0.4), "-pix_fmt", "yuv420p", out / "videos" / name)
        captions[Path(name).stem] = {
            "start": list(range(len(lines))),
            "end": list(range(1, len(lines) + 1)),
            "text": ["\n".join(lines[max(0, second - 1) : second + 1]) for second in range(len(lines))],
        }
    (out / "raw_caption.json").write_text(json.dumps(captions, indent=1))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write(Path(sys.argv[1]))
