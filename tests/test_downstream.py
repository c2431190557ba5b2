"""YouCook2 and MSR-VTT: their files, MMPT's layout, and the Python reader's samples."""

import csv
import json
import pickle
import shutil

import numpy as np
import pytest
import reelpack as package
from support import ROOT, features, random_features, reelpack, tiny_video, write_json
from tokenizers import Tokenizer
from torch.utils.data import DataLoader

YOUCOOK2 = "youcookii_annotations_trainval.json"
CLIPS = 'end,start,task,text,video_id\n4,1,226,"chop, then fry",-a_b\n60,2,226,stir,c\n'


def segments(*triples):
    return [{"segment": [start, end], "id": at, "sentence": text} for at, (start, end, text) in enumerate(triples)]


@pytest.fixture
def youcook2(tmp_path):
    database = {
        "-a_b": {"subset": "training", "annotations": segments((1, 4, "Chop the ONION"), (5, 90, "fry " * 80))},
        "c": {"subset": "validation", "annotations": segments((0, 2, "stir"))},
        "gone": {"subset": "training", "annotations": segments((0, 2, "boil"))},
    }
    (tmp_path / "data/youcook").mkdir(parents=True)
    return write_json(tmp_path / "data/youcook" / YOUCOOK2, {"database": database}).parent


@pytest.fixture
def msrvtt(tmp_path):
    """As its authors hand it out, with JSFusion's list."""
    folder = tmp_path / "given"
    folder.mkdir()
    for name, split, numbers in [("train_val", "train", [0, 1]), ("test", "test", [2, 3])]:
        videos = [{"video_id": f"video{n}", "split": split} for n in numbers]
        sentences = [{"video_id": f"video{n}", "caption": word} for n in numbers for word in ("one", "two", "three")]
        write_json(folder / f"{name}_videodatainfo.json", {"videos": videos, "sentences": sentences})
    (folder / "MSRVTT_JSFUSION_test.csv").write_text("key,vid_key,video_id,sentence\nret0,msr3,video3,a test\n")
    return folder


def test_one_command_lays_youcook2_out_for_mmpt_and_names_the_missing(tmp_path, youcook2, weights, bert):
    for name in ("training/101/-a_b.mp4", "validation/102/c.mkv", "testing/101/unannotated.mp4"):
        tiny_video(tmp_path / "raw_videos" / name)
    command = ["downstream", "--config", ROOT / "configs/youcook2.yaml", "--videos", "raw_videos", "--weights", weights]

    run = reelpack(*command, cwd=tmp_path, code=3)

    folder = tmp_path / "data/feat/feat_youcook_s3d"
    assert list(features(folder)) == ["-a_b", "c"] and "1 annotated video missing, such as gone" in run.stderr
    assert (folder / "missing_videos.tsv").read_text() == "video_id\tset\ngone\tyoucook2-train\n"
    entries = pickle.loads((youcook2 / "youcook_train.pkl").read_bytes())
    assert [entry["id"] for entry in entries] == ["-a_b_0", "-a_b_1", "gone_0"]
    assert (youcook2 / "val_list.txt").read_text().split("/")[1] == "c\n"

    tiny_video(tmp_path / "raw_videos/gone.webm")
    assert "1 extracted, 2 done before" in reelpack(*command, cwd=tmp_path).stderr
    assert not (folder / "missing_videos.tsv").exists()


@pytest.mark.parametrize(("config", "test"), [("msrvtt", "msrvtt-jsfusion"), ("msrvtt-7k", "msrvtt-full")])
def test_one_command_lays_msrvtt_out_for_mmpt_and_its_config_scores_it(tmp_path, msrvtt, weights, bert, config, test):
    for number in range(4):
        tiny_video(tmp_path / f"videos/video{number}.mp4", seed=number)
    np.save(tmp_path / "words.npy", np.array(["one", "two", "test"]))
    config = ["--config", ROOT / f"configs/{config}.yaml"]

    reelpack("downstream", *config, "--annotations", msrvtt, "--videos", "videos", "--weights", weights, cwd=tmp_path)
    run = reelpack("eval", *config, "--dictionary", "words.npy", "--json", cwd=tmp_path)

    laid_out = tmp_path / "data/msrvtt"
    assert len(features(tmp_path / "data/feat/feat_vtt_s3d")) == 4
    assert (laid_out / "MSRVTT_train.csv").read_text().split() == ["video_id", "video0", "video1"]
    assert (laid_out / "MSRVTT_FULL_test.csv").read_text().split() == ["video_id", "video2", "video3"]
    assert len(json.loads((laid_out / "MSRVTT_data.json").read_text())["sentences"]) == 12
    assert json.loads(run.stdout)["set"] == test


def test_samples_are_mmpts_and_follow_the_folders_rate(tmp_path, youcook2, bert):
    folder = random_features(tmp_path / "features", {"-a_b": 70, "c": 9})
    rows, tokenizer = features(folder)["-a_b"], Tokenizer.from_file(str(bert))

    with pytest.warns(match="1 videos of youcook2-train have no features"):
        samples = package.Downstream("youcook2-train", youcook2, folder, shuffle=False)

    assert samples.missing == ["gone"] and samples.clips[0] == ("-a_b", (1, 4), ["Chop the ONION"])
    for sample, clip, wanted in zip(samples, samples.clips, [rows[1:4], rows[5:37]], strict=True):
        ids = [101, 102, *tokenizer.encode(clip.texts[0], add_special_tokens=False).ids[:61], 102]
        assert sample["caps"].tolist() == ids + [0] * (64 - len(ids)) and sample["cmasks"].sum() == len(ids)
        assert np.array_equal(sample["vfeats"][sample["vmasks"]], wanted) and not sample["vfeats"][len(wanted) :].any()

    write_json(folder / "manifest.json", {"rows_per_second": 1.5})
    sample = package.Downstream("youcook2-val", youcook2, folder, tokenizer=bert)[0]
    assert np.array_equal(sample["vfeats"][sample["vmasks"]], features(folder)["c"][:3])


def test_msrvtt_training_draws_captions_and_the_full_test_has_each_once(tmp_path, msrvtt, bert):
    folder = random_features(tmp_path / "features", {f"video{number}": 5 for number in range(4)})
    training, full = (package.Downstream(name, msrvtt, folder) for name in ("msrvtt-9k", "msrvtt-full"))

    assert [clip.video for clip in training.clips] == ["video0", "video1", "video2"]
    batch = training.batch(range(90))
    assert len(set(zip(batch["index"], batch["caps"][:, 2], strict=True))) == 9
    loader = DataLoader(package.Stream(full, 4), batch_size=None, num_workers=1, multiprocessing_context="spawn")
    seen = [
        pair for batch in loader for pair in zip(batch["index"].tolist(), batch["caps"][:, 2].tolist(), strict=True)
    ]
    assert sorted(seen) == list(enumerate([2028, 2048, 2093] * 2))


@pytest.mark.parametrize(
    "content",
    [
        CLIPS.encode(),
        CLIPS.replace("\n", "\r\n").encode("utf-16"),
        ("My clips\n\n" + CLIPS.replace("\n", "\n,,,,\n").replace("video_id", "Video ID")).encode("utf-8-sig"),
        b"video_id;start;end;sentence\r-a_b;1,0;4;chop, then fry\rc;2;0:01:00;stir",
    ],
)
def test_a_list_of_clips_reads_the_same_however_it_was_saved(tmp_path, bert, content):
    (tmp_path / "validation_youcook.csv").write_bytes(content)
    samples = package.Downstream("youcook2-milnce", tmp_path, random_features(tmp_path / "f", {"-a_b": 9, "c": 9}))
    assert samples.clips == [("-a_b", (1, 4), ["chop, then fry"]), ("c", (2, 60), ["stir"])]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("4,1,226,stir,#NAME?", "formula"),
        ("4,1,226,stir,../c", "slash"),
        ("4,soon,226,stir,c", "not a time"),
        ("4,9,226,stir,c", "runs from 9 to 4"),
        ("4,1,226,chop, fry,c", "more cells"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    (tmp_path / "clips.csv").write_text(f"{CLIPS}\n{row}\n")
    run = reelpack("eval", "--features", tmp_path, "--annotations", tmp_path / "clips.csv", code=1)
    assert "clips.csv: line 5" in run.stderr and cause in run.stderr


def test_a_file_that_would_lose_clips_silently_is_refused(tmp_path):
    (tmp_path / "clips.csv").write_text(CLIPS.splitlines()[0])
    write_json(tmp_path / "clips.json", {"database": {"a": {"subset": "valid", "annotations": segments((0, 1, "a"))}}})
    for name, cause in [("clips.csv", "has no row"), ("clips.json", 'the subset of "a" is "valid"')]:
        run = reelpack("eval", "--features", tmp_path, "--annotations", tmp_path / name, code=1)
        assert f"{name}: {cause}" in run.stderr


def test_the_real_files_have_the_published_counts(tmp_path, real_data, bert):
    youcook2, msrvtt = real_data / "downstream/youcook", tmp_path / "msrvtt"
    ids = list(json.loads((youcook2 / YOUCOOK2).read_text())["database"])
    folder = random_features(tmp_path / "f", dict.fromkeys(ids, 1200) | {f"video{n}": 1 for n in range(10000)}, width=1)
    shutil.copytree(real_data / "downstream/msrvtt", msrvtt)
    write_json(
        msrvtt / "MSRVTT_data.json", {"sentences": [{"video_id": f"video{n}", "caption": "a"} for n in range(10000)]}
    )

    def clips(name, annotations):
        return package.Downstream(name, annotations, folder).clips

    train, val = clips("youcook2-train", youcook2), clips("youcook2-val", youcook2)
    assert (
        len(train + val) == 13829 and sorted({clip.video for clip in train + val}) == sorted(ids) and len(ids) == 1790
    )
    assert any(id.startswith("-") for id in ids) and any("_" in id for id in ids)
    assert {clip.video for clip in val} == {
        line.split("/")[1] for line in (youcook2 / "val_list.txt").read_text().split()
    }
    with open(youcook2 / "validation_youcook.csv") as file:
        rows = [
            (row["video_id"], (int(row["start"]), int(row["end"])), [row["text"].strip()])
            for row in csv.DictReader(file)
        ]
    assert sorted(clips("youcook2-milnce", youcook2)) == sorted(rows) and len(rows) == 3350
    sets = {name: {clip.video for clip in clips(f"msrvtt-{name}", msrvtt)} for name in ("7k", "9k", "jsfusion", "full")}
    assert [len(videos) for videos in sets.values()] == [7010, 9000, 1000, 2990]
    (msrvtt / "MSRVTT_train.9k.csv").unlink()
    assert {clip.video for clip in clips("msrvtt-9k", msrvtt)} == sets["9k"]


def test_the_users_own_table_is_not_saved_as_the_benchmarks(tmp_path, weights, bert):
    (tmp_path / "mine.csv").write_text("video_id,sentence\nclip,a test\n")
    videos = tiny_video(tmp_path / "videos/clip.mp4").parent
    reelpack(
        "downstream",
        "--annotations",
        tmp_path / "mine.csv",
        "--videos",
        videos,
        "--weights",
        weights,
        "--out",
        tmp_path,
    )
    assert list(features(tmp_path / "feat/feat_vtt_s3d")) == ["clip"] and not list(tmp_path.rglob("*JSFUSION*"))
