"""Runs that are repeated, split, stopped and killed: nothing is lost, and nothing is done twice."""

import json
import os
import random
import resource
import shutil
import signal
import time

import numpy as np
import pytest
import s3d
import torch
import torch.nn.functional as F
from support import (
    contents,
    extract,
    features,
    preloading,
    record,
    records,
    reelpack,
    start,
    status,
    tiny_video,
    wait_for,
    write_json,
)

QUICK = ["--window", 2]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for number in range(8):
        tiny_video(folder / f"videos/v{number}.mp4", frames=6, seed=number)
    write_json(
        folder / "captions.json", {f"v{number}": record((0, 1, f"clip number {number}")) for number in range(12)}
    )
    return folder


@pytest.fixture
def clips(tmp_path, originals):
    return shutil.copytree(originals / "videos", tmp_path / "videos")


@pytest.fixture
def build(originals, clips, weights, bert):
    options = ["--captions", originals / "captions.json", "--weights", weights, "--shard-size", 3, *QUICK]
    return lambda out: ["build", "--videos", clips, "--out", out, *options]


def times(folder, pattern):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def test_a_rerun_does_only_what_is_new_or_changed(tmp_path, clips, weights):
    out = tmp_path / "out"
    (clips / "bad.mp4").write_text("")
    extract(clips, out, weights, *QUICK, code=3)
    before, old_rows = times(out, "*.npy"), features(out)["v1"]

    assert "8 done before, 1 failed" in extract(clips, out, weights, *QUICK, code=3).stderr
    assert len(list(out.glob("records/*"))) == 1
    (clips / "v0.mp4").unlink()
    (out / "v2.npy").unlink()
    for name in "v1", "new", "bad":
        tiny_video(clips / f"{name}.mp4", seed=99)
    extract(clips, out, weights, *QUICK)

    assert {name for name, time in times(out, "*.npy").items() if before.get(name) != time} == {
        "v1.npy",
        "v2.npy",
        "new.npy",
        "bad.npy",
    }
    assert features(out)["v1"].shape != old_rows.shape and "v0" in features(out)
    found = status(out)
    assert (found["total"], found["done"], found["failed"], found["pending"], found["without_video"]) == (9, 9, 0, 0, 1)
    assert records(out)["v3"]["frames"] == 6 and found["rows_per_second"] > 0


def test_exact_precision_redoes_what_fast_arithmetic_made(tmp_path, clips, weights):
    arguments = clips / "v0.mp4", tmp_path / "out", weights, *QUICK, "--backend", "native"
    for precision, outcome in (
        ("auto", "extracted"),
        ("exact", "extracted"),
        ("exact", "done before"),
        ("auto", "done before"),
    ):
        assert f"1 {outcome}" in extract(*arguments, "--precision", precision).stderr


def test_other_settings_are_refused_by_name(tmp_path, clips, weights):
    extract(clips / "v0.mp4", tmp_path / "out", weights, *QUICK)
    before = contents(tmp_path / "out", skip=())
    torch.save(torch.load(weights) | {"fc.bias": torch.ones(512)}, tmp_path / "other.pth")
    changes = {
        "scaler": "--scaler=bilinear",
        "hflip": "--hflip",
        "l2_normalize": "--l2-normalize=0",
        "dtype": "--half-precision=0",
        "width": "--pooled",
    }
    for name, flag in changes.items():
        assert f"{name} is" in extract(clips, tmp_path / "out", weights, *QUICK, flag, code=1).stderr
    assert "window is 2 there, and 30 in this run" in extract(clips, tmp_path / "out", weights, code=1).stderr
    assert "weights is" in extract(clips, tmp_path / "out", tmp_path / "other.pth", *QUICK, code=1).stderr
    assert contents(tmp_path / "out", skip=()) == before


@pytest.mark.parametrize("scaler", ["bicubic", "bilinear"])
def test_a_folder_made_by_mmpt_is_adopted(tmp_path, clips, weights, scaler):
    out, network = tmp_path / "out", s3d.Network(torch.load(weights))
    out.mkdir()
    for id in "v0", "v1", "v2":
        rows = torch.cat([network.embed(clip)[0] for clip in s3d.clips_of(s3d.decode(clips / f"{id}.mp4", scaler), 2)])
        np.save(out / f"{id}.npy", F.normalize(rows).half().numpy())
    (out / "v2.npy").write_bytes((out / "v2.npy").read_bytes()[:700])
    theirs = times(out, "v[01].npy")

    assert "do not agree" in extract(clips, out, weights, *QUICK, "--hflip", code=1).stderr
    wrong = {"bicubic": "bilinear", "bilinear": "bicubic"}[scaler]
    assert f"give --scaler {scaler}" in extract(clips, out, weights, *QUICK, "--scaler", wrong, code=1).stderr
    messages = extract(clips, out, weights, *QUICK).stderr

    assert f"fit the {scaler} scaler" in messages and "6 extracted, 2 adopted" in messages
    assert times(out, "v[01].npy") == theirs and len(features(out)["v2"]) == 3
    assert json.loads((out / "manifest.json").read_text())["settings"]["scaler"] == scaler
    assert "8 done before" in extract(clips, out, weights, *QUICK).stderr


def test_a_video_that_crashes_or_hangs_the_decoder_costs_only_itself(tmp_path, clips, weights):
    sabotage = preloading("sabotage", tmp_path)
    for name in "v2_crash", "v5_hang":
        shutil.copy(clips / "v0.mp4", clips / f"{name}.mp4")
    run = extract(clips, tmp_path / "out", weights, *QUICK, "--stall-timeout", 2, env=sabotage, code=3)
    assert "v2_crash.mp4: crashed" in run.stderr and "SIGSEGV" in run.stderr and "v5_hang.mp4: stalled" in run.stderr
    assert sorted(features(tmp_path / "out")) == [f"v{number}" for number in range(8)]

    assert "2 of those failed before" in extract(clips, tmp_path / "out", weights, *QUICK, code=3).stderr
    assert "2 extracted" in extract(clips, tmp_path / "out", weights, *QUICK, "--retry-failed").stderr


def test_parts_are_disjoint_and_complete(tmp_path, clips, weights):
    """Machines start together, mount the videos in different places, and later change their number."""
    out, elsewhere = tmp_path / "out", shutil.copytree(clips, tmp_path / "mount/elsewhere")
    reversed_list = ",".join(map(str, sorted(clips.iterdir(), reverse=True)))
    common = ["--out", out, "--weights", weights, *QUICK]
    parts = [
        start("extract", "--videos", videos, "--split", f"{part}/3", *common)
        for part, videos in enumerate([reversed_list, elsewhere])
    ]
    assert [(part.communicate(), part.returncode)[1] for part in parts] == [0, 0]
    assert 0 < status(out)["pending"] < 8
    assert "pending" in reelpack("split", "--features", out, "--out", tmp_path, code=1).stderr
    for part in range(2):
        reelpack("extract", "--videos", clips, "--split", f"{part}/2", *common)
    lines = [json.loads(line) for path in out.glob("records/*") for line in path.read_text().splitlines()]
    assert sorted(line["id"] for line in lines) == sorted(features(out)) == [f"v{number}" for number in range(8)]


def test_packing_refuses_until_every_video_is_attempted(tmp_path, build):
    reelpack(*build(tmp_path / "parts"), "--split", "0/2")
    assert "never attempted" in reelpack(*build(tmp_path / "parts"), "--pack-only", code=1).stderr
    assert not (tmp_path / "parts/shards").exists()
    reelpack(*build(tmp_path / "parts"), "--split", "1/2")
    reelpack(*build(tmp_path / "parts"), "--pack-only")
    reelpack(*build(tmp_path / "whole"))
    assert contents(tmp_path / "parts") == contents(tmp_path / "whole")


def test_building_again_rewrites_only_the_shards_that_change(tmp_path, clips, build):
    out = tmp_path / "out"
    reelpack(*build(out))
    (out / "shards/notes.txt").write_text("mine")
    before, captions, lists = times(out / "shards", "*.npy"), times(out, "*.pkl"), (out / "train.lst").read_text()
    tiny_video(clips / "v10.mp4")
    reelpack(*build(out))
    changed = {name for name, time in times(out / "shards", "*.npy").items() if before.get(name) != time}
    assert len(changed) == 6 and all("train_2" in name for name in changed)
    assert times(out, "*.pkl") == captions and (out / "train.lst").read_text() == lists + "v10\n"
    assert (out / "shards/notes.txt").read_text() == "mine"
    reelpack("verify", out)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly(tmp_path, clips, weights, number):
    out = tmp_path / "out"
    tiny_video(clips / "z_long.mp4", frames=600)
    run = start("extract", "--videos", clips, "--out", out, "--weights", weights, *QUICK, start_new_session=True)
    wait_for(lambda: any(out.glob("*.npy")))
    os.killpg(run.pid, number)
    assert "the same command resumes" in run.communicate()[1] and run.returncode == 128 + number
    with pytest.raises(ProcessLookupError):
        os.killpg(run.pid, 0)
    found = status(out)
    assert not list(out.glob(".*")) and found["failed"] == 0 and found["done"] == len(features(out))


@pytest.mark.parametrize("limit", [2000, 6000])
def test_a_full_disk_is_a_clear_error_and_resumable(tmp_path, build, limit):
    """The smaller limit stops extraction, the larger one packing."""

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    run = reelpack(*build(tmp_path / "out"), code=1, preexec_fn=limit_file_size)
    assert "full" in run.stderr and "run the same command again" in run.stderr
    assert not list((tmp_path / "out").rglob(".reelpack*"))
    reelpack(*build(tmp_path / "out"))
    reelpack(*build(tmp_path / "clean"))
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


# Each stage is seen to begin by a file of its own.
STAGES = [
    "",
    ".build.next*",
    "features/*.npy",
    "features/v7.npy",
    ".build.next*/store/*",
    ".build.next*/shards/*meta.pkl",
    ".build.ready",
    "shards",
]


@pytest.mark.full
def test_kill_9_at_any_moment_changes_nothing(tmp_path, build):
    reelpack(*build(tmp_path / "clean"))
    expected, rng, killed = contents(tmp_path / "clean"), random.Random(0), []
    while len(killed) < 30:
        out, stage = tmp_path / "out", STAGES[len(killed) % len(STAGES)]
        shutil.rmtree(out, ignore_errors=True)
        run = start(*build(out))
        while run.poll() is None and not (any(out.glob(stage)) if stage else out.exists()):
            time.sleep(0.0002)
        time.sleep(rng.random() * (0.3 if stage in STAGES[1:3] else 0.01))
        run.kill()
        run.communicate()
        if run.returncode == -signal.SIGKILL:
            killed.append(stage)
        features(out / "features")
        reelpack(*build(out))
        assert contents(out) == expected, f"killed after {stage!r}"
        assert {path.name for path in out.iterdir()} == {path.name for path in (tmp_path / "clean").iterdir()}
