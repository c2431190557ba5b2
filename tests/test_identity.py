"""A video is known by its content as well as its name. Rows and text of two videos are never paired."""

import json
import os
import random
import shutil
import unicodedata

import numpy as np
import pytest
from library import same_rows
from support import records, reelpack


@pytest.fixture
def built(library):
    library.batch_flags = library.batch("videos", a="red", b="green", c="blue")
    library.build(*library.batch_flags)
    library.old_rows = library.rows("a")
    return library


def assert_old_rows_have_old_text(library):
    assert same_rows(library.rows("a"), library.old_rows) and library.texts()["a"] == library.published()["a"] == "red"


@pytest.mark.parametrize("first_is_deleted", [False, True])
def test_a_namesake_from_another_folder_is_refused(built, first_is_deleted):
    if first_is_deleted:
        shutil.rmtree(built.folder / "videos")
    later = built.batch("later", 5, a="white", d="black")
    messages = built.build(*later, code=3).stderr
    assert "later/a.mp4: id clash" in messages and "videos/a.mp4" in messages and "--ids path" in messages
    assert_old_rows_have_old_text(built)
    assert built.texts()["d"] == "black" and built.videos()["a"]["failure"] == "id_clash"

    (built.out / "features/a.npy").unlink()
    built.build(*later)
    assert built.texts()["a"] == "white" and not same_rows(built.rows("a"), built.old_rows)


def test_a_namesake_of_the_same_size_and_time_is_told_apart(built):
    original = built.folder / "videos/a.mp4"
    (built.folder / "later").mkdir()
    other = built.folder / "later/a.mp4"
    other.write_bytes(original.read_bytes().replace(b"Lavf", b"Lavg"))
    shutil.copystat(original, other)
    assert "id clash" in built.build("--videos", other.parent, code=3).stderr


def test_a_file_that_changes_in_place_replaces_the_video_and_its_text(built):
    built.put("videos/a.mp4", 5)
    assert 'videos/a.mp4 has changed, so "a" has new' in built.build("--videos", built.folder / "videos").stderr
    assert "a" not in built.published() and built.videos()["a"]["left_out"] == "no_captions"
    built.captions("videos", a="white", b="green", c="blue")
    built.build(*built.batch_flags)
    assert built.texts()["a"] == "white" and not same_rows(built.rows("a"), built.old_rows)


def test_a_touched_or_moved_video_is_not_extracted_again(built):
    os.utime(built.folder / "videos/a.mp4", (5, 5))
    moved = shutil.copytree(built.folder / "videos", built.folder / "moved", copy_function=shutil.copyfile)
    for folder in built.folder / "videos", moved:
        assert "3 done before" in built.build("--videos", folder).stderr
        assert_old_rows_have_old_text(built)


@pytest.mark.parametrize("records_are_lost", [False, True])
@pytest.mark.parametrize("trouble", ["clash", "broken"])
def test_a_failed_replacement_leaves_old_rows_with_old_text(built, trouble, records_are_lost):
    if trouble == "clash":
        built.put("videos/more/a.mp4", 5)
    else:
        (built.folder / "videos/a.mp4").write_text("<html>")
    if records_are_lost:
        shutil.rmtree(built.out / "features/records")
    built.captions("videos", a="white", b="pink", c="blue")
    for _ in range(2):
        built.build(*built.batch_flags, code=3)
        assert_old_rows_have_old_text(built)
        assert built.texts()["b"] == "pink"


def test_lost_records_let_no_stale_rows_in(built):
    shutil.rmtree(built.out / "features/records")
    built.put("videos/a.mp4", 5)
    built.captions("videos", a="white", b="green", c="blue")
    assert "1 extracted, 2 done before" in built.build(*built.batch_flags).stderr
    assert built.texts()["a"] == "white" and not same_rows(built.rows("a"), built.old_rows)

    features = shutil.move(built.out / "features", built.folder / "bare")
    shutil.rmtree(features / "records")
    built.put("videos/a.mp4", 0)
    run = reelpack("extract", *built.batch_flags[:2], "--out", features, "--window", 2)
    assert "1 extracted, 2 adopted" in run.stderr and same_rows(np.load(features / "a.npy"), built.old_rows)


def test_a_replacement_that_is_still_pending_gets_no_new_text(built):
    built.put("videos/a.mp4", 5)
    built.captions("videos", a="white", b="green", c="blue")
    built.build(*built.batch_flags, "--pack-only", "--allow-incomplete")
    assert_old_rows_have_old_text(built)


def test_a_stray_caption_file_is_not_given_to_a_namesake_from_elsewhere(built):
    built.put("later/d.mp4", 5)
    for id in "ad":
        (built.folder / f"later/{id}.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nwhite\n")
    assert "namesake" in built.build("--videos", built.folder / "later").stderr
    assert built.texts() == {"a": "red", "b": "green", "c": "blue", "d": "white"}


@pytest.mark.parametrize("hashes_are_known", [True, False])
@pytest.mark.parametrize("captions", [{"a": "red"}, {"z": "red"}, {"a": "red", "z": "red"}])
def test_a_renamed_video_is_listed_once_on_its_side(built, captions, hashes_are_known):
    if not hashes_are_known:
        for path in (built.out / "features/records").iterdir():
            lines = [json.loads(line) | {"xxh3": None} for line in path.read_text().splitlines()]
            path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    sides = built.sides()
    (built.folder / "videos/a.mp4").rename(built.folder / "videos/z.mp4")
    built.captions("videos", b="green", c="blue", **captions)
    run = built.build(*built.batch_flags)
    assert "1 video renamed" in run.stderr and ("3 done before" in run.stderr) == hashes_are_known
    assert built.texts() == built.published() == {"z": "red", "b": "green", "c": "blue"}
    assert built.sides()["z"] == sides["a"] and same_rows(built.rows("z"), built.old_rows)
    assert sorted(built.videos()) == sorted(path.stem for path in built.out.glob("features/*.npy")) == ["b", "c", "z"]


def test_copies_are_never_on_both_sides(library):
    """Some come with their originals and some later, and then all are drawn anew."""
    texts = {f"{picture}_{copy}": f"word {picture} {copy}" for picture in range(5) for copy in range(3)}
    flags = ["--videos", library.folder / "videos", "--captions", library.captions("all", **texts)]

    def assert_together(sides):
        assert len(sides) >= 10 and len({(id[0], side) for id, side in sides.items()}) == 5

    for copies, seed in (2, 0), (3, 0), (3, 1), (3, 2):
        for picture in range(5):
            library.put(f"videos/{picture}_{copies - 1}.mp4", picture)
            library.put(f"videos/{picture}_0.mp4", picture)
        library.build(*flags, "--val-fraction", 0.5, "--split-seed", seed)
        assert_together(library.sides())
    library.out = library.folder / "lists"
    reelpack("split", "--features", library.folder / "dataset", "--out", library.out, "--val-fraction", 0.5)
    assert_together(library.sides())


def test_copies_among_adopted_features_are_found_and_leave_train(built):
    shutil.copy(built.folder / "videos/a.mp4", built.folder / "videos/copy.mp4")
    shutil.copy(built.out / "features/a.npy", built.out / "features/copy.npy")
    (built.out / "train.lst").write_text("a\nb\n")
    (built.out / "val.lst").write_text("copy\nc\n")
    built.captions("videos", a="red", b="green", c="blue", copy="white")
    assert "1 adopted" in built.build(*built.batch_flags).stderr
    assert built.sides() == {"b": "train", "copy": "val", "c": "val", "a": "val"}


@pytest.mark.parametrize(("of_file", "of_captions"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_ids_that_differ_in_normalisation_pair_up(library, of_file, of_captions):
    id, other = (unicodedata.normalize(form, "café") for form in (of_file, of_captions))
    video = library.put(f"videos/{id}.mp4", 0)
    flags = ["--videos", video.parent, "--captions", library.captions("all", **{other: "red"})]
    library.build(*flags)
    assert library.texts() == library.published() == {id: "red"}
    video.rename(video.with_stem(other))
    assert "1 done before" in library.build(*flags).stderr and library.texts() == {id: "red"}


def test_ids_path_tells_class_folders_apart(library):
    for picture, name in enumerate(["cats/001", "dogs/001", "dogs/002"]):
        library.put(f"videos/{name}.mp4", picture)
        (library.folder / f"videos/{name}.vtt").write_text(f"WEBVTT\n\n00:00.000 --> 00:01.000\n{name[:4]}\n")
    assert "--ids path" in library.build("--videos", library.folder / "videos", code=3).stderr
    library.build("--videos", library.folder / "videos", "--ids", "path")
    library.put("videos/cats/002.mp4", 3)
    library.build("--videos", library.folder / "videos")
    assert library.texts() == {"cats__001": "cats", "dogs__001": "dogs", "dogs__002": "dogs"}
    assert {id: row["source"] for id, row in library.videos().items()} == {
        f"{kind}__{number}": f"{kind}/{number}.mp4" for kind in ("cats", "dogs") for number in ("001", "002")
    }


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 5))])
def test_no_history_pairs_one_videos_rows_with_anothers_text(library, seed):
    """Each picture has its own word, and every build is given true captions for the files of one folder."""
    rng, words = random.Random(seed), ["red", "green", "blue", "white", "black", "pink"]
    library.build(*library.batch("known", **{word: word for word in words}))
    rows = {word: library.rows(word) for word in words}
    library.out = library.folder / "changing"
    folders = {"x": {}, "y": {}}
    for step in range(14):
        name, id, other = rng.choice("xy"), *rng.sample("abcd", 2)
        files, path = folders[name], library.folder / f"{name}/{id}.mp4"
        action = rng.choice(["put", "put", "break", "rename", "delete", "forget"]) if id in files and step else "put"
        if action in ("put", "break"):
            files[id] = rng.choice(words)
            library.put(path, words.index(files[id]))
        if action == "break":
            path.write_text("<html>" + " " * step)
        elif action == "rename":
            path.replace(path.with_stem(other))
            files[other] = files.pop(id)
        elif action == "delete":
            path.unlink()
            del files[id]
        elif action == "forget":
            shutil.rmtree(library.out / "features/records")
        captions = library.captions(name, **files)
        library.build("--videos", library.folder / name, "--captions", captions, code=(0, 3))
        for listed, text in library.texts().items():
            assert same_rows(library.rows(listed), rows[text]), (
                step,
                action,
                listed,
                records(library.out / "features"),
            )
