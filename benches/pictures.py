"""Shots and copies: how right they are, and what they cost, beside PySceneDetect and the codec alone.

    benches/run pictures DATA [spliced|real|build|copies|million]...

DATA is the folder of other people's files that REELPACK_REAL_DATA names in the tests.
"""

import shutil
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import make_cuts
import pyarrow.parquet
from common import REELPACK, RELEASE, ROOT, Command, Cost, header, measure, row, scratch, side_by_side, stand_in_weights
from samples import ffmpeg

# Single shots that the detector was not tuned on: a file, and the seconds to take of it.
HELD_OUT = [
    ("vf_v_ZNVhz7ctTq0.mp4", 0, 14),
    ("mp_big_buck_bunny_0_30.webm", 4, 11.7),
    ("mp_big_buck_bunny_0_30.webm", 11.9, 15.6),
    ("mp_big_buck_bunny_0_30.webm", 15.8, 22.9),
    ("tc_nasa_13013.mp4", 8.2, 13),
    ("mb_video-h265.mp4", 0, 6),
]
SEEDS = [11, 12]
EDITED = ["mp_big_buck_bunny_0_30", "tc_nasa_13013"]
# Not a camera's: a screen recording in which a whole window appears at once, one pixel that blinks, and a song.
NO_FOOTAGE = ["mb_cursed-vfr", "mp_bitmap", "ax_bear-id3"]
EDITS = {
    "re-encoded": "null",
    "resized": "scale=trunc(iw/4)*2:trunc(ih/4)*2,fps=15",
    "trimmed": "trim=start={start}:end={end},setpts=PTS-STARTPTS",
    "letterboxed": "pad=iw:trunc(ih*0.7)*2:0:(oh-ih)/2",
    "pillarboxed": "pad=trunc(iw*0.8)*2:ih:(ow-iw)/2:0",
    "recoloured": "hue=h=70:s=0.5,eq=contrast=1.15:brightness=0.06:gamma=1.2",
    "under a logo": "drawbox=iw*0.65:ih*0.05:iw*0.3:ih*0.25:yellow:fill",
}
PYSCENEDETECT = """import sys, cv2, scenedetect
cv2.setNumThreads(1)
print(*(start.seconds for start, _ in scenedetect.detect(sys.argv[1], getattr(scenedetect, sys.argv[2])())))"""


def analyze(videos: Path, out: Path, *flags: str | int) -> Cost:
    shutil.rmtree(out, ignore_errors=True)
    return measure([REELPACK, "analyze", "--videos", videos, "--out", out, *flags])


def table(out: Path, name: str) -> list[dict[str, Any]]:
    return pyarrow.parquet.read_table(out / f"{name}.parquet").to_pylist()


def starts(out: Path) -> dict[str, list[float]]:
    """When each shot but the first begins, by video."""
    found = defaultdict(list)
    for shot in table(out, "shots"):
        found[shot["id"]].append(shot["start"])
    return {id: times[1:] for id, times in found.items()}


def pyscenedetect(video: Path, detector: str = "ContentDetector") -> tuple[list[float], Cost]:
    cost = measure([sys.executable, "-c", PYSCENEDETECT, video, detector], keep_output=True)
    return [float(time) for time in cost.output.split()[1:]], cost


def compare_speed(videos: list[Path], folder: Path) -> None:
    header("Video", "`analyze`, CPU s", "Codec alone", "Ratio", "PySceneDetect", "Ratio")
    # What starting the program costs is taken off the codec's time, and off no other.
    start = min(measure(["ffmpeg", "-version"]).cpu_seconds for _ in range(3))
    for video in videos:
        codec: Command = ["ffmpeg", "-v", "error", "-threads", 1, "-i", video, "-map", "0:v:0", "-f", "null", "-"]
        sides = partial(analyze, video, folder / "out", "--threads", 1), partial(measure, codec)
        ours, alone = (cost.cpu_seconds for cost in side_by_side(*sides))
        alone -= start
        peer = pyscenedetect(video)[1].cpu_seconds
        row(video.stem, *(f"{figure:.2f}" for figure in (ours, alone, ours / alone, peer, peer / ours)))


def spliced(data: Path, folder: Path) -> None:
    sources = [folder / f"source{number}.mp4" for number in range(len(HELD_OUT))]
    for source, (name, start, end) in zip(sources, HELD_OUT, strict=True):
        take = ["-ss", str(start), "-to", str(end), "-i", str(data / "videos" / name), "-map", "0:v:0"]
        ffmpeg(*take, "-vf", "scale=-2:min(ih\\,720)", "-preset", "ultrafast", "-crf", "14", source)
    header("Seed", "Detector", "F1", "False", "Cuts", "Same scene", "Dissolves", "Fades")
    for seed in SEEDS:
        video = folder / f"spliced{seed}.mp4"
        make_cuts.main(str(video), 100, seed, *map(str, sources))
        analyze(video, folder / "out")
        found = {"Reelpack": starts(folder / "out")[video.stem]}
        found |= {name: pyscenedetect(video, name)[0] for name in ("ContentDetector", "AdaptiveDetector")}
        for name, times in found.items():
            score = make_cuts.score(video.with_suffix(".json"), times)
            recalls = (f"{score[kind]:.0%}" for kind in ("cut", "same scene", "dissolve", "fade"))
            row(seed, name, f"{score['f1']:.2f}", score["false"], *recalls)
    compare_speed([video], folder)


def gather(data: Path, folder: Path) -> list[Path]:
    (folder / "videos").mkdir()
    for video in [*(data / "videos").iterdir(), *(data / "copies").iterdir()]:
        if video.stem not in NO_FOOTAGE:
            shutil.copyfile(video, folder / "videos" / video.name)
    return sorted((folder / "videos").iterdir())


def real(data: Path, folder: Path) -> None:
    videos = gather(data, folder)
    analyze(folder / "videos", folder / "out")
    found = starts(folder / "out")
    header("Video", "Reelpack's shots begin at", "PySceneDetect's")
    for video in videos:
        if video.stem in EDITED:
            row(video.stem, *([round(at, 3) for at in times] for times in (found[video.stem], pyscenedetect(video)[0])))
    single = {id: times for id, times in found.items() if id not in EDITED}
    row(f"{len(single)} videos of one shot", {id: times for id, times in single.items() if times} or "no cut", "")
    timed = "intel_bottle-detection", "mp_big_buck_bunny_0_30", "mb_video-h265", "chair-orig-22-sd-bar"
    compare_speed([video for video in videos if video.stem in timed], folder)


def build(data: Path, folder: Path) -> None:
    videos = [data / "videos" / name for name in ("tc_dog_eating_854132.mp4", "vf_v_ZNVhz7ctTq0.mp4")]
    weights = stand_in_weights(folder, videos)

    def run(flag: str) -> Cost:
        shutil.rmtree(folder / "dataset", ignore_errors=True)
        inputs = ",".join(map(str, videos))
        return measure([REELPACK, "build", "--videos", inputs, "--out", folder / "dataset", "--weights", weights, flag])

    on, off = side_by_side(partial(run, "--analyze=1"), partial(run, "--analyze=0"), rounds=3)
    header("Build with S3D, CPU s", "With --analyze=0", "Added")
    row(f"{on.cpu_seconds:.2f}", f"{off.cpu_seconds:.2f}", f"{on.cpu_seconds / off.cpu_seconds - 1:+.1%}")


def copies(data: Path, folder: Path) -> None:
    videos = gather(data, folder)
    analyze(folder / "videos", folder / "out")
    facts = {video["id"]: video for video in table(folder / "out", "videos")}
    # A video that is black or still has nothing by which to know a copy.
    moving = [video for video in videos if facts[video.stem]["motion"] > 0 and facts[video.stem]["still_share"] < 0.95]
    originals = [video for video in moving if not video.stem.startswith("chair")]
    for video in originals:
        duration = facts[video.stem]["duration"]
        outputs: list[str | Path] = []
        chains = []
        for number, (name, edit) in enumerate(EDITS.items()):
            chains.append(f"[{number}x]{edit.format(start=0.13 * duration, end=0.9 * duration)}[{number}y]")
            settings = ["-preset", "veryfast", "-crf", "33" if name == "re-encoded" else "26", "-pix_fmt", "yuv420p"]
            outputs += ["-map", f"[{number}y]", *settings, folder / "videos" / f"{video.stem}+{name}.mp4"]
        labels = "".join(f"[{number}x]" for number in range(len(EDITS)))
        shrink = "scale=trunc(min(iw\\,360)/2)*2:-2"
        graph = ";".join([f"[0:v:0]{shrink},split={len(EDITS)}{labels}", *chains])
        ffmpeg("-i", video, "-filter_complex", graph, *outputs)
    analyze(folder / "videos", folder / "out")
    group = {video["id"]: video["duplicate_of"] or video["id"] for video in table(folder / "out", "videos")}

    header("Edit", "Found", "Missed")
    for name in EDITS:
        missed = [video.stem for video in originals if group[f"{video.stem}+{name}"] != group[video.stem]]
        row(name, f"{len(originals) - len(missed)} of {len(originals)}", ", ".join(missed))
    chairs = [id for id in group if id.startswith("chair")]
    row("ThreatExchange's", f"{len(chairs)} videos in {len({group[id] for id in chairs})} group", "")

    def source(id: str) -> str:
        return "chair" if id in chairs else id.split("+")[0]

    print("Wrongly joined:", [(id, first) for id, first in group.items() if source(id) != source(first)] or "none")


def million(_data: Path, _folder: Path) -> None:
    subprocess.run(["cargo", "build", "-q", "--release", "--example", "million"], cwd=ROOT, check=True)
    cost = measure([RELEASE / "examples/million"], keep_output=True)
    print(f"\n{cost.output}{cost.cpu_seconds:.0f} CPU s, {cost.peak_mb:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (spliced, real, build, copies, million)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[2:] or parts:
        with scratch() as folder:
            parts[name](Path(sys.argv[1]).resolve(), folder)
