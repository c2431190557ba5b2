"""Sound for testing transcription: music and noise of our own making, and the scores of a transcript."""

import subprocess
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

RATE = 16000
Samples = NDArray[np.floating[Any]]
Rng = np.random.Generator


def read_sound(path: Path) -> Samples:
    command = ["ffmpeg", "-v", "error", "-i", str(path), "-ar", str(RATE), "-ac", "1", "-f", "f32le", "-"]
    return np.frombuffer(subprocess.check_output(command), "f4").copy()


def write_video(path: Path, sound: Samples, *options: str) -> Path:
    """A still picture with this sound. The options are ffmpeg's, for the output."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = ["-f", "lavfi", "-i", f"color=gray:size=32x32:rate=5:duration={len(sound) / RATE}"]
    raw = ["-f", "f32le", "-ar", str(RATE), "-i", "-"]
    command = ["ffmpeg", "-v", "error", "-y", *picture, *raw, *options, str(path)]
    subprocess.run(command, input=sound.astype("f4").tobytes(), check=True)
    return path


def silence(seconds: float) -> Samples:
    return np.zeros(round(seconds * RATE), "f4")


def noise(rng: Rng, seconds: int, slope: float) -> Samples:
    """White with a slope of 0, pink with 1 and brown with 2."""
    spectrum = np.fft.rfft(rng.normal(size=seconds * RATE))
    return np.fft.irfft(spectrum / (20 * seconds + np.arange(len(spectrum))) ** (slope / 2))


def tune(rng: Rng, seconds: int, beat: float, lowest: int, decay: float, vibrato: float = 0) -> Samples:
    """Random notes of a pentatonic scale, from the pitch `lowest` up, with overtones."""
    time = np.arange(round(beat * RATE)) / RATE
    envelope = np.exp(-decay * time) * np.minimum(1, 60 * np.minimum(time, beat - time))
    bent = time + vibrato * np.sin(2 * np.pi * 5.5 * time) / (2 * np.pi * 5.5)
    pitches = lowest * 2 ** (rng.choice([0, 2, 4, 7, 9, 12], int(seconds / beat) + 1) / 12)
    notes = [envelope * sum(np.sin(2 * np.pi * n * pitch * bent) / n for n in range(1, 9)) for pitch in pitches]
    return np.concatenate(notes)[: seconds * RATE]


def drums(rng: Rng, seconds: int) -> Samples:
    time = np.arange(seconds * RATE) / RATE
    kick = np.sin(2 * np.pi * 60 * (time % 0.5)) * np.exp(-15 * (time % 0.5))
    return 2 * kick + rng.normal(size=len(time)) * np.exp(-40 * (time % 0.25))


NO_SPEECH: dict[str, Callable[[Rng, int], Samples]] = {
    "white": lambda rng, seconds: noise(rng, seconds, 0),
    "pink": lambda rng, seconds: noise(rng, seconds, 1),
    "waves": lambda rng, seconds: noise(rng, seconds, 2) * (1.1 + np.sin(np.arange(seconds * RATE) * 9 / RATE)),
    "hum": lambda rng, seconds: tune(rng, seconds, seconds, 100, 0),
    "piano": lambda rng, seconds: tune(rng, seconds, 0.3, 262, 5) + tune(rng, seconds, 0.6, 131, 3),
    "cello": lambda rng, seconds: tune(rng, seconds, 0.4, 131, 0.5, 0.02),
    "flute": lambda rng, seconds: tune(rng, seconds, 0.25, 330, 1, 0.01),
    "band": lambda rng, seconds: drums(rng, seconds) + tune(rng, seconds, 0.25, 220, 4) + tune(rng, seconds, 1, 55, 1),
}


def without_speech(name: str, seconds: int, seed: int = 0) -> Samples:
    sound = NO_SPEECH[name](np.random.default_rng(seed), seconds)
    return 0.5 * sound / np.abs(sound).max()


def words_of(transcript: dict[str, Any]) -> list[dict[str, Any]]:
    return [word for segment in transcript["segments"] for word in segment["words"]]


def lies_within(timed: dict[str, Any], spans: Iterable[tuple[float, float]], slack: float = 0.3) -> bool:
    return any(start - slack <= timed["start"] <= timed["end"] <= end + slack for start, end in spans)
