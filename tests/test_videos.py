"""The right outcome for awkward and broken videos."""

import os
import random
import re
import shutil

import numpy as np
import pytest
from samples import ffmpeg
from support import extract, features, records, serve, status, tiny_video

ROWS = {"one_frame": 1, "frames_31": 2, "edit_list": 3, "long_audio": 2, "size_change": 2} | dict.fromkeys(
    [
        "good",
        "good_mkv",
        "index_last",
        "gap",
        "-dash and späce.v2",
        "late_video",
        "rotated",
        "wide_pixels",
        "still_first",
        "noisy",
    ],
    4,
)
CAUSES = {
    "cut": "truncated",
    "cut_mkv": "truncated",
    "no_index": "no_index",
    "audio_only": "no_video_track",
    "empty": "empty",
    "web_page": "web_page",
    "playlist": "playlist",
}


def causes(out):
    return {failure["id"]: failure["cause"] for failure in status(out)["failures"]}


@pytest.fixture(scope="module")
def outcome(tmp_path_factory, awkward, weights):
    out = tmp_path_factory.mktemp("outcome")
    return out, extract(awkward, out, weights, code=3).stderr


def test_each_bad_video_costs_only_itself(outcome):
    out, messages = outcome
    assert {id: len(rows) for id, rows in features(out).items()} == ROWS
    assert causes(out) == CAUSES
    assert all(f"/{id}.m" in messages for id in CAUSES)
    assert re.search(r"cut\.mp4: truncated: [12]\.\d s of video found, 4\.0 s expected", messages)
    assert "22 videos: 15 extracted, 7 failed" in messages and "2 other files passed over" in messages


def test_damage_is_recorded_and_concealed_the_same_way_every_time(tmp_path, awkward, weights, outcome):
    out, messages = outcome
    assert [id for id, record in records(out).items() if record.get("decode_errors")] == ["noisy"]
    assert "1 video kept in spite of damage" in messages
    extract(awkward / "noisy.mp4", tmp_path, weights, "--threads", 4)
    assert (tmp_path / "noisy.npy").read_bytes() == (out / "noisy.npy").read_bytes()
    assert records(tmp_path)["noisy"]["decode_errors"] == records(out)["noisy"]["decode_errors"]


def test_truncated_videos_are_kept_on_request(tmp_path, awkward, weights):
    extract(awkward / "cut.mp4", tmp_path, weights, code=3)
    extract(awkward / "cut.mp4", tmp_path, weights, "--keep-truncated")
    assert len(features(tmp_path)["cut"]) in (2, 3) and records(tmp_path)["cut"]["kept_truncated"]


def test_cut_and_whole_files_are_told_apart_in_every_container(tmp_path, weights):
    """The sound outlasts the picture, so the container's length is no guide."""
    inputs = ["-f", "lavfi", "-i", "testsrc2=size=64x64:rate=10:duration=4", "-f", "lavfi", "-i", "sine=d=5.5:r=44100"]
    kinds = {
        "plain.mp4": "-movflags +faststart",
        "dash.mp4": "-an -g 4 -movflags +frag_keyframe+dash+global_sidx",
        "a.mkv": "",
        "b.webm": "-deadline realtime",
        "c.avi": "",
        "d.flv": "",
        "e.wmv": "",
        "f.ogv": "",
    }
    (tmp_path / "in").mkdir()
    for name, options in kinds.items():
        whole = tmp_path / "in" / name
        ffmpeg(*inputs, *options.split(), "-pix_fmt", "yuv420p", whole)
        data = whole.read_bytes()
        end = data.rindex(b"moof", 0, len(data) * 2 // 3) - 4 if name == "dash.mp4" else len(data) * 6 // 10
        whole.with_stem(f"cut_{whole.stem}").write_bytes(data[:end])
    extract(tmp_path / "in", tmp_path / "out", weights, "--window", 2, "--stride", 120, code=3)
    assert causes(tmp_path / "out") == {f"cut_{name.split('.')[0]}": "truncated" for name in kinds}


def test_a_cut_that_raises_no_error_is_found_and_a_recorded_stream_is_no_cut(tmp_path, weights):
    """Each is cut between two of its tags, packets or pages. What was written to a pipe states no size."""
    inputs = ["-f", "lavfi", "-i", "testsrc2=size=64x64:rate=10:duration=4", "-f", "lavfi", "-i", "sine=d=4:r=44100"]
    folder = tmp_path / "in"
    folder.mkdir()
    for form, extension in ("flv", "flv"), ("asf", "wmv"), ("ogv", "ogv"):
        ffmpeg(*inputs, tmp_path / f"whole.{extension}")
        ffmpeg(*inputs, "-seekable", "0", "-f", form, folder / f"recorded_{extension}.{extension}")
    flv, wmv, ogv = ((tmp_path / f"whole.{extension}").read_bytes() for extension in ("flv", "wmv", "ogv"))
    tag = 13
    while tag < len(flv) * 0.6:
        tag += 15 + int.from_bytes(flv[tag + 1 : tag + 4])
    first_packet = int.from_bytes(wmv[16:24], "little") + 50
    cut = {
        "sized.flv": flv[:tag],
        "unsized.flv": flv[:tag].replace(b"filesize", b"whatever"),
        "packets.wmv": wmv[: first_packet + 3200 * (len(wmv) // 6400)],
        "pages.ogv": ogv[: ogv.rindex(b"OggS", 0, len(ogv) * 3 // 4)],
        "padded.ogv": ogv[: len(ogv) * 3 // 5].ljust(len(ogv), b"\0"),
    }
    whole = {
        "no_size.flv": flv.replace(b"filesize", b"whatever"),
        "no_index.wmv": wmv[:-20],
        "trailer.ogv": ogv + b"TAG Of no page",
    }
    for name, data in (cut | whole).items():
        (folder / name).write_bytes(data)
    extract(folder, tmp_path / "out", weights, "--fps", 1, "--window", 4, code=3)
    assert causes(tmp_path / "out") == {name.split(".")[0]: "truncated" for name in cut}


def test_a_video_never_makes_us_open_a_url(tmp_path, awkward, weights):
    with serve(awkward) as (url, asked):
        (tmp_path / "hls.mp4").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{url}/size_change.ts\n#EXT-X-ENDLIST\n"
        )
        (tmp_path / "concat.mkv").write_text(f"ffconcat version 1.0\nfile {url}/good.mp4\n")
        extract(tmp_path, tmp_path / "out", weights, code=3)
    assert causes(tmp_path / "out") == {"hls": "playlist", "concat": "playlist"} and not asked


def test_a_tiny_file_that_lasts_an_hour_works_and_limits_refuse(tmp_path, weights):
    for name, seconds in ("hour", 1800), ("week", 300_000):
        ffmpeg("-f", "lavfi", "-i", f"testsrc2=size=32x32:rate=1/{seconds}", "-frames:v", "2", tmp_path / f"{name}.mkv")
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F1:1 C420jpeg\nFRAME\n")
    ffmpeg("-f", "lavfi", "-i", "color=size=2000x2:duration=0.1", tmp_path / "sliver.mkv")
    extract(tmp_path, tmp_path / "out", weights, code=3)
    assert causes(tmp_path / "out") == {"week": "too_long", "huge": "too_large", "sliver": "too_large"}
    rows = features(tmp_path / "out")["hour"]
    assert len(rows) == 3600 and [len(np.unique(half, axis=0)) for half in (rows[:1800], rows[1800:], rows)] == [
        1,
        1,
        2,
    ]


def test_names_and_folders(tmp_path, weights):
    video, root = tiny_video(tmp_path / "source.mp4"), tmp_path / "in"
    names = ["a/x.mp4", "b/x.mp4", "a/y.mp4", "a/y.webm", "one/two/three/deep.MOV", "a/...mp4", "a/line\nbreak.mp4"]
    for name in [*names, os.fsdecode(b"a/caf\xe9.mp4"), "a/._deep.MOV", ".snapshot/deep.MOV"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, root / name)
    (root / "b/loop").symlink_to(root)
    (root / "b/deep.MOV").symlink_to(root / "one/two/three/deep.MOV")
    (root / "b/dangling.mp4").symlink_to(tmp_path / "gone")
    os.mkfifo(root / "b/pipe.mp4")

    run = extract(f"{root / 'a'},{root}", tmp_path / "out", weights, "--window", 2, code=3)

    assert {path.name for path in (tmp_path / "out").glob("*.npy")} == {"deep.npy", "...npy"}
    bad_names = dict.fromkeys(["line\nbreak", "caf\ufffd"], "bad_name")
    assert causes(tmp_path / "out") == {"x": "id_clash", "y": "id_clash", "dangling": "unreadable"} | bad_names
    assert re.search(r"a/x\.mp4: id clash: .* with .*b/x\.mp4", run.stderr)
    assert {path.name for path in tmp_path.iterdir()} == {"source.mp4", "in", "out"}


def test_randomly_damaged_files_are_all_accounted_for(tmp_path, weights):
    rng = random.Random(0)
    sources = [tiny_video(tmp_path / f"source.{extension}").read_bytes() for extension in ("mp4", "mkv", "ts", "avi")]
    (tmp_path / "in").mkdir()
    for number in range(80):
        data = bytearray(sources[number % 4])
        for _ in range(rng.randint(1, 30)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / f"in/{number}.mp4").write_bytes(data)
    extract(tmp_path / "in", tmp_path / "out", weights, "--window", 2, code=3)
    found = status(tmp_path / "out")
    assert found["done"] == len(features(tmp_path / "out")) > 0 and found["done"] + found["failed"] == 80
    assert not {"crashed", "stalled"} & set(found["failures_by_cause"])
