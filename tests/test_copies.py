"""Videos that show the same are found by their pictures, and kept from leaking."""

import shutil

import numpy as np
import pytest
from footage import by_id, flat, save, scene
from samples import ffmpeg
from support import reelpack

EDITS = {
    "reencoded": ["-c:v", "mpeg4", "-q:v", "12"],
    "resized": ["-vf", "scale=96:54,fps=12"],
    "trimmed": ["-ss", "1.37", "-t", "4"],
    "letterboxed": ["-vf", "pad=160:170:0:25"],
    "on_white": ["-vf", "pad=250:120:45:0:white"],
    "recoloured": ["-vf", "hue=h=90:s=0.3,eq=contrast=0.8:gamma=1.3"],
    "logo": ["-vf", "drawbox=100:8:52:34:red:fill"],
}


def groups(out):
    found = {}
    for id, video in by_id(out).items():
        found.setdefault(video["duplicate_of"] or id, set()).add(id)
    return {keeper: ids for keeper, ids in found.items() if len(ids) > 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    original = save(folder / "original.mp4", scene(1, 100), scene(2, 75), options=["-crf", "12"])
    ffmpeg("-i", original, *(part for name, edit in EDITS.items() for part in [*edit, folder / f"{name}.mp4"]))
    save(folder / "other.mp4", scene(3, 75))
    return folder


def test_edited_copies_are_one_group_and_the_original_is_kept(folder, tmp_path):
    reelpack("analyze", "--videos", folder, "--out", tmp_path)
    assert groups(tmp_path) == {"original": {"original", *EDITS}}


def test_black_a_test_card_an_intro_or_a_room_make_no_copies(tmp_path):
    intro, card = scene(10, 125), np.repeat(scene(11, 1), 200, axis=0)
    room = scene(12, 400, drift=0)
    for number in range(2):
        own = scene(20 + number, 50)
        save(tmp_path / f"videos/intro{number}.mp4", intro, own)
        save(tmp_path / f"videos/card{number}.mp4", card, scene(30 + number, 50))
        save(tmp_path / f"videos/only card{number}.mp4", card[number * 30 :])
        save(tmp_path / f"videos/black{number}.mp4", flat(0, 100 + number))
        save(tmp_path / f"videos/room{number}.mp4", room[200 * number :][:200])
    reelpack("analyze", "--videos", tmp_path / "videos", "--out", tmp_path / "out")
    assert groups(tmp_path / "out") == {}

    # The intro by itself is a part of both, and must not tie them together.
    save(tmp_path / "videos/intro.mp4", intro)
    reelpack("analyze", "--videos", tmp_path / "videos", "--out", tmp_path / "out")
    assert not any({"intro0", "intro1"} <= ids for ids in groups(tmp_path / "out").values())


def build(out, weights, *flags, **options):
    return reelpack("build", "--out", out, "--weights", weights, "--window", 2, "--fps", 0.5, *flags, **options)


def test_copies_are_on_one_side_even_if_they_were_not_before(folder, weights, tmp_path):
    def sides():
        return {video["split"] for id, video in by_id(tmp_path).items() if id != "other"}

    build(tmp_path, weights, "--videos", folder, "--val-fraction", 0.5, "--analyze=0")
    assert sides() == {"train", "val"}
    build(tmp_path, weights, "--analyze")
    assert sides() == {"val"}


def test_copies_of_excluded_and_removed_videos_stay_out(folder, weights, tmp_path):
    def left_out():
        return {id: video["left_out"] for id, video in by_id(out).items() if video["left_out"]}

    def videos(*names):
        return "--videos", ",".join(str(folder / f"{name}.mp4") for name in names)

    out, benchmark = tmp_path / "dataset", tmp_path / "benchmark"
    benchmark.mkdir()
    assert (
        "no file with a video's extension"
        in build(out, weights, *videos("other"), "--exclude", benchmark, code=1).stderr
    )
    # Its name is that of an innocent video.
    shutil.copyfile(folder / "trimmed.mp4", benchmark / "other.mp4")
    build(out, weights, *videos("other", "original"), "--exclude", benchmark)
    assert left_out() == {"original": "duplicate_of_excluded"}
    shutil.rmtree(benchmark)
    build(out, weights, *videos("logo"))
    assert left_out() == {"original": "duplicate_of_excluded", "logo": "duplicate_of_excluded"}
    reelpack("restore", out, "other")
    assert left_out() == {}

    reelpack("remove", out, "original")
    build(out, weights, *videos("resized"))
    assert left_out() == {"logo": "copy_of_removed", "resized": "copy_of_removed"}
    reelpack("restore", out, "original")
    assert left_out() == {}
