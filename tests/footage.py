"""Made-up footage whose shots are known: a camera that drifts over a random landscape, where a thing moves."""

import subprocess

import numpy as np
import pyarrow.parquet

WIDTH, HEIGHT = 160, 120


def scene(seed, frames, rate=25, drift=12, pace=1):
    """Frames as floats from 0 to 255. `drift` is in pixels a second, and `pace` slows or speeds everything."""
    rng = np.random.default_rng(seed)
    frequencies = np.hypot(*np.meshgrid(np.fft.rfftfreq(512), np.fft.fftfreq(512)))
    land = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(512, 512))) / (frequencies + 0.01) ** 1.6)
    land = np.tile(land / land.std(), (2, 2)).astype("f4")
    tint, way, swing = rng.uniform(90, 160, 3).astype("f4"), rng.uniform(0, 6.3), rng.uniform(0.5, 2, 2)
    out = []
    for time in pace * np.arange(frames) / rate:
        top, left = (round(256 + drift * time * turn(way)) % 512 for turn in (np.sin, np.cos))
        picture = land[top : top + HEIGHT, left : left + WIDTH, None] * 35 + tint
        y, x = (50 + 45 * np.sin(swing * time + way)).astype(int)
        picture[y : y + 20, x : x + 30] = 230
        out.append(picture)
    return np.stack(out)


def blend(old, new, frames, through=None):
    """Joins two shots by a dissolve, or by a fade `through` a level."""
    share = np.linspace(0, 1, frames + 2, dtype="f4")[1:-1, None, None, None]
    a, b = (1 - share, share) if through is None else (np.maximum(1 - 2 * share, 0), np.maximum(2 * share - 1, 0))
    middle = old[-frames:] * a + new[:frames] * b + (1 - a - b) * (through or 0)
    return np.concatenate([old[:-frames], middle, new[frames:]])


def flat(level, frames):
    return np.full((frames, HEIGHT, WIDTH, 3), level, "f4")


def save(path, *parts, rate=25, inputs=(), options=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    raw = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{WIDTH}x{HEIGHT}", "-r", str(rate), "-i", "-"]
    command = ["ffmpeg", "-v", "error", "-y", *raw, *inputs, "-preset", "veryfast", "-pix_fmt", "yuv420p", *options]
    subprocess.run([*command, path], input=np.concatenate(parts).clip(0, 255).astype("u1").tobytes(), check=True)
    return path


def rows(folder, name="videos"):
    return pyarrow.parquet.read_table(folder / f"{name}.parquet").to_pylist()


def by_id(folder):
    return {row["id"]: row for row in rows(folder)}


def shots(folder):
    found = {}
    for shot in rows(folder, "shots"):
        found.setdefault(shot["id"], []).append((shot["start"], shot["end"]))
    return found
