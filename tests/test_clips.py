"""`export --format clips`, checked with the ffmpeg program and with `datasets`."""

import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
from footage import HEIGHT, WIDTH, save, scene
from samples import ffmpeg
from support import record, reelpack, write_json

RATE = 30000 / 1001
LENGTHS = [47, 20, 133]
CUES = [(0.5, 2.5, '=HYPERLINK("x")'), (2.0, 3.1, "plain, with a comma"), (3.2, 3.4, "brief"), (5.5, 9, "to the end")]


def decode(path, *options):
    return subprocess.check_output(["ffmpeg", "-v", "error", "-i", path, *options, "-"])


def frames(path):
    pixels = decode(path, "-vsync", "0", "-f", "rawvideo", "-pix_fmt", "gray")
    return np.frombuffer(pixels, "u1").reshape(-1, HEIGHT, WIDTH).astype("i2")


def sound(path):
    return np.frombuffer(decode(path, "-f", "f32le", "-ac", "2", "-ar", "8000"), "f4").reshape(-1, 2)


def export(folder, out, *flags, **options):
    run = reelpack("export", folder, "--format", "clips", "--out", out, *flags, **options)
    with (out / "metadata.csv").open(newline="") as file:
        return list(csv.DictReader(file)), run.stderr


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Each side has a noise of its own, so that no two moments sound alike."""
    sides = [f"anoisesrc=d=6.67:c=pink:r=44100:seed={seed}[s{seed}]" for seed in (1, 2)]
    noise = ["-f", "lavfi", "-i", ";".join([*sides, "[s1][s2]amerge[out0]"])]
    parts = (scene(seed, length, drift=45) for seed, length in enumerate(LENGTHS))
    return save(tmp_path_factory.mktemp("film") / "-test_1.mp4", *parts, rate="30000/1001", inputs=noise)


@pytest.fixture(scope="module")
def built(video, tmp_path_factory, weights, bert):
    folder = tmp_path_factory.mktemp("built")
    captions = write_json(folder / "captions.json", {video.stem: record(*CUES)})
    inputs = "--videos", video.parent, "--captions", captions
    reelpack("build", *inputs, "--out", folder / "dataset", "--weights", weights, "--window", 2, "--fps", 1)
    return folder / "dataset"


def check(clip, video, first, count):
    ours, source = frames(clip), frames(video)
    nearest = [np.abs(source - frame).mean((1, 2)).argmin() for frame in ours[[0, count // 2, -1]]]
    assert (len(ours), nearest) == (count, [first, first + count // 2, first + count - 1])
    heard, start = sound(clip), round(first / RATE * 8000)
    assert len(heard) / 8000 == pytest.approx(count / RATE, abs=0.03)
    for channel in 0, 1:
        around = sound(video)[max(start - 400, 0) : start + 4400, channel]
        lag = np.correlate(around, heard[:4000, channel], "valid").argmax() - min(start, 400)
        assert abs(lag) <= 8


def test_each_shot_is_a_clip_to_the_frame_with_its_sound(video, built, tmp_path):
    rows, said = export(built, tmp_path, "--max-seconds", 2)
    assert "1 passed over" in said and {(row["id"], row["split"]) for row in rows} == {("'-test_1", "train")}
    for row, (first, count) in zip(rows, [(0, 47), (67, 44), (111, 44), (155, 45)], strict=True):
        assert float(row["start"]) == pytest.approx(first / RATE, abs=1e-4)
        check(tmp_path / row["file_name"], video, first, count)


def test_each_cue_is_a_clip_and_its_text_stays_text(video, built, tmp_path):
    rows, _ = export(built, tmp_path, "--per", "cue")
    assert [row["text"] for row in rows] == ['\'=HYPERLINK("x")', "plain, with a comma", "to the end"]
    for row, (first, count) in zip(rows, [(15, 60), (60, 33), (165, 35)], strict=True):
        check(tmp_path / row["file_name"], video, first, count)


def test_an_export_goes_on_where_it_stopped_and_drops_what_is_stale(video, tmp_path):
    out = tmp_path / "videos/export"
    (tmp_path / "videos").mkdir()
    shutil.copyfile(video, tmp_path / "videos/a.mp4")
    ffmpeg("-i", video, "-an", "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "videos/turned.mp4")
    analyze = "analyze", "--videos", tmp_path / "videos", "--out", tmp_path / "analysis"
    reelpack(*analyze)
    rows, _ = export(tmp_path / "analysis", out)
    lost, *kept = (out / row["file_name"] for row in rows)
    probe = ["ffprobe", "-v", "error", "-show_streams", "-of", "json", kept[-1]]
    assert [(it["width"], it["height"]) for it in json.loads(subprocess.check_output(probe))["streams"]] == [(120, 160)]

    before = [path.stat().st_mtime_ns for path in kept]
    lost.unlink()
    assert export(tmp_path / "analysis", out)[0] == rows and lost.exists()
    assert [path.stat().st_mtime_ns for path in kept] == before
    assert "2 videos" in reelpack(*analyze).stderr

    (tmp_path / "videos/turned.mp4").unlink()
    rows, said = export(tmp_path / "analysis", out, "--min-seconds", 2, "--max-seconds", 3, code=3)
    assert "turned: its file has moved" in said and len(rows) == 2
    assert set(out.rglob("*.mp4")) == {out / row["file_name"] for row in rows}


@pytest.mark.full
def test_datasets_loads_the_folder(built, tmp_path):
    import datasets

    rows, _ = export(built, tmp_path / "out", "--per", "cue")
    builder = datasets.load_dataset_builder("videofolder", data_dir=str(tmp_path / "out"), cache_dir=str(tmp_path))
    builder.download_and_prepare()
    loaded = builder.as_dataset("train").cast_column("video", datasets.Video(decode=False))
    assert list(loaded["text"]) == [row["text"] for row in rows]
    assert [video["path"] for video in loaded["video"]] == [str(tmp_path / "out" / row["file_name"]) for row in rows]
