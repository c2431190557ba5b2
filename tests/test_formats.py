"""Datasets that earlier releases stored open whole, and go on growing."""

import json
import pickle
import random
import shutil
import signal
import tarfile
import time

import numpy as np
import pyarrow.parquet
import pytest
import reelpack as package
from support import ROOT, contents, load_shards, reelpack, start

MMPTS_FILES = ["*.lst", "*.pkl", "shards/*", "features/*.npy", "*.removed.jsonl"]


@pytest.fixture(params=["format1/s3d", "format1/xclip", "format2/s3d"])
def stored(request, tmp_path, bert):
    format, name = request.param.split("/")
    with tarfile.open(ROOT / f"tests/cases/{format}.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / name


def mmpts_files(folder):
    return {path.relative_to(folder): path.read_bytes() for pattern in MMPTS_FILES for path in folder.glob(pattern)}


def assert_opens_whole(folder):
    captions = pickle.loads((folder / "raw_caption_dedup.pkl").read_bytes())
    assert reelpack("verify", folder).stdout.startswith("ok: 4 videos")
    reelpack("export", folder, "--format", "parquet", "--out", folder.parent / "exported")
    for split in "train", "val":
        dataset, shards = package.Dataset(folder, split), load_shards(folder / "shards", split)
        exported = pyarrow.parquet.read_table(folder.parent / f"exported/{split}-00000.parquet").to_pylist()
        assert dataset.ids == list(shards) == [row["id"] for row in exported]
        for index, id in enumerate(dataset.ids):
            assert all(map(np.array_equal, dataset[index], shards[id])) and dataset.video(index)["id"] == id
            assert dataset.texts(index) == exported[index]["texts"] == json.loads(captions[id])["text"]


@pytest.mark.parametrize("inputs", ["given", "videos are gone", "none"])
def test_a_stored_dataset_opens_and_resumes_without_its_weights(stored, inputs):
    assert_opens_whole(stored)
    before = mmpts_files(stored)
    flags = [] if inputs == "none" else ["--videos", "videos", "--captions", "raw_caption.json"]
    if inputs != "given":
        shutil.rmtree(stored.parent / "videos")
    offline = {"HF_ENDPOINT": "not a URL"}
    run = reelpack("build", *flags, "--out", stored, cwd=stored.parent, env=offline, code=3 if inputs == "given" else 0)

    assert "extracted" not in run.stderr and mmpts_files(stored) == before
    assert_opens_whole(stored)
    videos = {row["id"]: row for row in pyarrow.parquet.read_table(stored / "videos.parquet").to_pylist()}
    assert len(videos) == 6 and videos["broken"]["failure"] == "empty" and videos["life"]["source"] == "life.mp4"
    assert videos["gradients"]["left_out"] == "no_captions"


def test_a_video_can_be_removed_from_a_stored_dataset(stored):
    captions = pickle.loads((stored / "raw_caption_dedup.pkl").read_bytes())
    reelpack("remove", stored, "life")
    del captions["life"]
    assert pickle.loads((stored / "raw_caption_dedup.pkl").read_bytes()) == captions
    assert reelpack("verify", stored).stdout.startswith("ok: 3 videos")


def test_a_migration_may_be_killed_at_any_moment(stored):
    original = shutil.copytree(stored, stored.with_name("original"))
    began = time.monotonic()
    reelpack("build", "--out", stored)
    seconds, expected, rng, kills = time.monotonic() - began, contents(stored), random.Random(0), 0
    for _ in range(8):
        shutil.rmtree(stored)
        shutil.copytree(original, stored)
        run = start("build", "--out", stored)
        time.sleep(seconds * rng.uniform(0.3, 1))
        run.kill()
        run.communicate()
        kills += run.returncode == -signal.SIGKILL
        assert len(package.Dataset(stored).texts(0)) > 0
        reelpack("build", "--out", stored)
        assert contents(stored) == expected
    assert kills > 0
