"""What a video is said to be, against ffprobe."""

import json
import subprocess
from fractions import Fraction

import pytest
from samples import ffmpeg
from support import ROOT


def describe(video):
    return json.loads(subprocess.check_output([ROOT / "target/release/examples/describe", video]))


def by_ffprobe(video, track=0):
    """The length is that of the track's packets, since ffprobe states none for many tracks."""
    command = ["ffprobe", "-v", "error", "-of", "json", "-show_streams", "-show_packets", video]
    found = json.loads(subprocess.check_output(command))
    stream = [stream for stream in found["streams"] if stream["codec_type"] == "video"][track]
    packets = [packet for packet in found["packets"] if packet["stream_index"] == stream["index"]]
    times = [
        float(packet.get("pts_time", packet.get("dts_time", 0))) for packet in packets if "D" not in packet["flags"]
    ]
    fps = float(Fraction(stream["r_frame_rate" if stream["avg_frame_rate"] == "0/0" else "avg_frame_rate"]))
    turns = [data["rotation"] for data in stream.get("side_data_list", []) if "rotation" in data]
    on_its_side = any(turn % 180 for turn in turns)
    return {
        "duration": pytest.approx(max(times) - min(times) + 1 / fps, abs=0.15),
        "width": stream["height" if on_its_side else "width"],
        "height": stream["width" if on_its_side else "height"],
        "fps": pytest.approx(fps, rel=1e-3),
        "codec": stream["codec_name"],
        "has_audio": any(stream["codec_type"] == "audio" for stream in found["streams"]),
    }


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm", "avi", "flv", "wmv", "ogv", "ts"])
def test_every_container_is_described_as_ffprobe_does(tmp_path, extension):
    video = tmp_path / f"video.{extension}"
    sound = ["-f", "lavfi", "-i", "sine=d=2:r=44100"] if extension != "webm" else []
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=64x48:rate=25:duration=2", *sound, video)
    assert describe(video) == by_ffprobe(video)


@pytest.mark.parametrize(
    "name", ["rotated.mp4", "wide_pixels.mp4", "long_audio.mp4", "late_video.mkv", "edit_list.mp4"]
)
def test_awkward_videos_are_described_by_their_own_track_upright(awkward, name):
    assert describe(awkward / name) == by_ffprobe(awkward / name)


def test_a_still_before_the_video_is_passed_over(awkward):
    assert describe(awkward / "still_first.mkv") == by_ffprobe(awkward / "still_first.mkv", track=1)


def test_what_is_no_video_has_a_cause(awkward):
    causes = {"audio_only": "no_video_track", "empty": "empty", "web_page": "web_page", "no_index": "no_index"}
    assert {name: describe(awkward / f"{name}.mp4")["cause"] for name in causes} == causes
