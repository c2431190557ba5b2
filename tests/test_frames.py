"""The frames that reach the network, byte for byte against the ffmpeg program."""

import random
import subprocess

import numpy as np
import pytest
import s3d
from samples import ffmpeg
from support import ROOT


def frames(video, *options):
    command = [ROOT / "target/release/examples/frames", video, *map(str, options)]
    return np.frombuffer(subprocess.check_output(command), np.uint8).reshape(-1, 224, 224, 3)


def through_ffmpeg(video, size, before="", after="", track="v:0"):
    width, height = size
    chain = f"fps=30:start_time=0,{before}scale={width}:{height}:flags=bicubic,format=rgb24,{after}"
    chain += f"crop=224:224:{(width - 224) // 2}:{(height - 224) // 2}"
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", video, "-map", f"0:{track}", "-vf", chain]
    return np.frombuffer(subprocess.check_output([*command, "-f", "rawvideo", "-"]), np.uint8).reshape(-1, 224, 224, 3)


def assert_same(ours, theirs):
    assert ours.shape == theirs.shape
    assert np.array_equal(ours, theirs), f"frames {np.flatnonzero((ours != theirs).any(axis=(1, 2, 3)))} differ"


@pytest.mark.parametrize("scaler", ["bicubic", "bilinear"])
@pytest.mark.parametrize("threads", [1, 3])
def test_samples_match_the_reference(videos, scaler, threads):
    for video in videos.iterdir():
        assert_same(frames(video, threads, scaler), s3d.decode(video, scaler))


def test_the_comparison_catches_swapped_colours_and_a_shift_of_one_frame(videos):
    ours, theirs = frames(videos / "card.mkv"), s3d.decode(videos / "card.mkv")
    for wrong in ours[..., ::-1], np.concatenate([ours[:1], ours[:-1]]):
        with pytest.raises(AssertionError):
            assert_same(wrong, theirs)


CODECS = [
    ("mp4", "-c:v libx264 -preset veryfast -pix_fmt yuv420p"),
    ("mp4", "-c:v libx264 -preset veryfast -pix_fmt yuv420p -colorspace bt709"),
    ("mkv", "-c:v libx264 -preset veryfast -pix_fmt yuvj420p"),
    ("mkv", "-c:v libx264 -preset veryfast -pix_fmt yuv420p10le"),
    ("mov", "-c:v libx264 -preset veryfast -pix_fmt yuv444p"),
    ("ts", "-c:v libx264 -preset veryfast -pix_fmt yuv420p"),
    ("flv", "-c:v libx264 -preset veryfast -pix_fmt yuv420p"),
    ("webm", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -b:v 1M -pix_fmt yuv420p -color_range pc"),
    ("avi", "-c:v mpeg4 -bf 2 -q:v 3"),
    ("avi", "-c:v mjpeg -pix_fmt yuvj422p"),
    ("wmv", "-c:v wmv2 -q:v 3"),
    ("gif", ""),
]


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(12, 60))])
def test_random_sizes_rates_and_codecs_match_the_reference(tmp_path, seed):
    rng = random.Random(seed)
    extension, codec = CODECS[seed % len(CODECS)]
    size = f"{2 * rng.randint(20, 420)}x{2 * rng.randint(20, 300)}"
    rate = rng.choice(["7", "15", "24000/1001", "25", "30000/1001", "30", "50", "60000/1001", "60"])
    source = f"testsrc2=size={size}:rate={rate}:duration={rng.uniform(0.3, 1.3):.2f},noise=alls=30:allf=t"
    if seed % 3 == 0 and extension not in ("avi", "wmv"):
        source += f",select='gt(random({seed}),0.4)+eq(n,0)'"
    video = tmp_path / f"video.{extension}"
    ffmpeg("-f", "lavfi", "-i", source, "-vsync", "vfr", *codec.split(), video)
    assert_same(frames(video), s3d.decode(video))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("rate", "extension"), [("60", "mp4"), ("60000/1001", "mkv"), ("50", "mp4"), ("120", "flv")])
def test_skipping_dropped_pictures_changes_no_frame(tmp_path, rate, extension, threads):
    video, cut = tmp_path / f"video.{extension}", tmp_path / "edit_list.mp4"
    ffmpeg(
        "-f",
        "lavfi",
        "-i",
        f"testsrc2=size=64x48:rate={rate}:duration=2",
        "-c:v",
        "libx264",
        "-x264-params",
        "b-adapt=0:bframes=4",
        video,
    )
    ffmpeg("-ss", "0.43", "-i", video, "-t", "1.1", "-c", "copy", cut)
    for path in video, cut:
        assert_same(frames(path, threads), s3d.decode(path))


@pytest.mark.parametrize("name", ["gap.mp4", "edit_list.mp4", "long_audio.mp4", "late_video.mkv", "frames_31.mp4"])
def test_awkward_timing_matches_the_reference(awkward, name):
    assert_same(frames(awkward / name), s3d.decode(awkward / name))


def test_pictures_come_out_as_a_player_shows_them(awkward):
    assert_same(frames(awkward / "rotated.mp4"), through_ffmpeg(awkward / "rotated.mp4", (224, 398)))
    assert_same(frames(awkward / "wide_pixels.mp4"), through_ffmpeg(awkward / "wide_pixels.mp4", (796, 224)))
    assert_same(
        frames(awkward / "still_first.mkv"), through_ffmpeg(awkward / "still_first.mkv", (398, 224), track="v:1")
    )


def test_each_part_of_a_video_that_changes_size_is_scaled_to_its_own_shape(awkward, tmp_path):
    ours = frames(awkward / "size_change.ts")
    for size, part in ("128x72", ours[:30]), ("96x96", ours[30:]):
        source = f"testsrc2=size={size}:rate=30:duration=1"
        ffmpeg("-f", "lavfi", "-i", source, "-c:v", "libx264", "-preset", "ultrafast", tmp_path / "part.ts")
        assert_same(part, s3d.decode(tmp_path / "part.ts"))


def test_hflip_comes_before_the_crop(tmp_path):
    video = tmp_path / "odd_margin.mp4"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=size=426x240:duration=0.2", video)
    assert_same(frames(video, 1, "bicubic", "hflip"), through_ffmpeg(video, (397, 224), after="hflip,"))


@pytest.mark.full
def test_real_videos_match_the_reference(real_data):
    undistorted = {"dec_video_90.mov": (224, 397), "mb_sar_2x1.mp4": (796, 224)}
    videos = [video for video in sorted((real_data / "videos").iterdir()) if video.suffix != ".mp3"]
    assert len(videos) >= 18
    for video in (video for video in videos if "hdr" not in video.name):
        size = undistorted.get(video.name)
        assert_same(frames(video), through_ffmpeg(video, size) if size else s3d.decode(video))
