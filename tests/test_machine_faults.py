"""A fault of the machine is called that, and the next run makes up for it unasked."""

import functools
import resource
import shutil
import signal

import numpy as np
import pytest
from library import Library
from samples import ffmpeg
from support import BINARY, extract, features, preloading, start, status, tiny_video

QUICK = ["--fps", 1, "--window", 2]


def causes(out):
    return {failure["id"]: failure["cause"] for failure in status(out)["failures"]}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=640x360:duration=2", "-movflags", "+faststart", path)
    return path


def test_a_failing_disk_and_a_killed_worker_are_not_held_against_a_video(tmp_path, video, weights):
    folder, out = tmp_path / "in", tmp_path / "out"
    folder.mkdir()
    expected = {"killed": "out_of_memory", "dead_mount": "unreadable", "eio_early": "unreadable"}
    for id in expected:
        shutil.copy(video, folder / f"{id}.mp4")
    for extension in "mp4", "mkv", "ts", "flv":
        ffmpeg("-i", video, "-c", "copy", folder / f"eio_late_{extension}.{extension}")
        expected[f"eio_late_{extension}"] = "unreadable"
    sabotage = preloading("sabotage", tmp_path)

    extract(folder, out, weights, *QUICK, "--stall-timeout", 2, "--keep-truncated", env=sabotage, code=3)

    assert causes(out) == expected and not features(out)
    assert "7 videos: 7 extracted" in extract(folder, out, weights, *QUICK).stderr


@pytest.mark.parametrize(("first", "last", "threads"), [(1, 999, 1), (8, 999, 1), (12, 12, 1), (12, 999, 3)])
def test_memory_that_the_decoder_is_refused_spoils_no_row(tmp_path, video, weights, first, last, threads):
    env = preloading("stingy", tmp_path) | {"REFUSE_FROM": str(first), "REFUSE_TO": str(last)}
    extract(video, tmp_path / "out", weights, *QUICK, "--threads", threads, env=env, code=3)
    assert causes(tmp_path / "out") == {"clip": "out_of_memory"}
    assert "1 extracted" in extract(video, tmp_path / "out", weights, *QUICK).stderr


def test_no_limit_on_memory_brings_a_panic_or_a_lasting_failure(tmp_path, video, weights, monkeypatch):
    monkeypatch.delenv("RUST_BACKTRACE", raising=False)
    codes = set()
    for megabytes in 300, 400, 500, 600, 700, 800, 1000, 1200, 1500, 4000:
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (megabytes << 20,) * 2)
        out = tmp_path / str(megabytes)
        run = start("extract", "--videos", video, "--out", out, "--weights", weights, *QUICK, preexec_fn=limit)
        messages = run.communicate(timeout=60)[1]
        assert run.returncode in (0, 1, 3) and "panicked" not in messages, messages
        assert run.returncode == 0 or "memory" in messages, messages
        assert run.returncode != 3 or causes(out) == {"clip": "out_of_memory"}
        codes.add(run.returncode)
    assert {0, 1} <= codes


def test_videos_on_a_missing_mount_keep_their_place(tmp_path, weights, bert):
    library = Library(tmp_path, weights, bert, tmp_path / "stock")
    flags = library.batch("links", a="red", b="green")
    mount = (tmp_path / "links").rename(tmp_path / "mount")
    (tmp_path / "links").mkdir()
    for path in mount.iterdir():
        (tmp_path / "links" / path.name).symlink_to(path)
    library.build(*flags)
    rows = library.rows("a")

    mount.rename(tmp_path / "away")
    library.build(*flags, code=3)
    assert np.array_equal(library.rows("a"), rows)

    (tmp_path / "away").rename(mount)
    assert "2 videos: 2 done before" in library.build(*flags).stderr
    assert [video["failure"] for video in library.table()] == [None, None]


def test_the_wait_for_a_worker_says_so_and_ends_on_sigterm(tmp_path, weights):
    (tmp_path / "reelpack-worker").write_text("#!/bin/sh\nexec sleep 60\n")
    (tmp_path / "reelpack-worker").chmod(0o755)
    program = shutil.copy(BINARY, tmp_path)
    flags = ["--videos", tiny_video(tmp_path / "clip.mp4"), "--out", tmp_path / "out", "--weights", weights]
    run = start("extract", *flags, "--device", "cpu", executable=program)
    assert run.stderr.readline() == f"Waiting for the worker to load {weights}\n"
    run.terminate()
    assert run.wait(3) == 128 + signal.SIGTERM
