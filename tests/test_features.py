"""Features against the PyTorch reference, on untrained stand-in weights."""

import json
import platform
import shutil

import numpy as np
import pytest
import s3d
import torch
import torch.nn.functional as F
from samples import ffmpeg
from support import distances, extract, features, records, reelpack, tiny_video

EXACT = 1e-3
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")


def assert_fast_enough_is_exact_enough(found):
    assert found.mean() <= 2e-2 and found.max() <= 4e-2, found


def reference_rows(weights, frames, window=30, output=0):
    network = s3d.Network(torch.load(weights))
    return F.normalize(torch.cat([network.embed(clip)[output] for clip in s3d.clips_of(frames, window)])).numpy()


@pytest.mark.parametrize("backend", ["native", "libtorch"])
def test_exact_precision_matches_the_reference(tmp_path, videos, weights, reference_features, backend):
    extract(videos, tmp_path, weights, "--precision", "exact", "--backend", backend, "--device", "cpu")
    assert {(rows.dtype.str, rows.shape[1]) for rows in features(tmp_path).values()} == {("<f2", 512)}
    assert distances(tmp_path, reference_features).max() <= EXACT


def test_default_precision_stays_within_its_bound(dataset, reference_features):
    assert_fast_enough_is_exact_enough(distances(dataset / "features", reference_features))


def test_the_bounds_catch_swapped_colours_and_a_shift_of_one_frame(dataset, videos, weights):
    frames = s3d.decode(videos / "fractal.mp4")[:31]
    ours = {"fractal": features(dataset / "features")["fractal"][:1]}
    for wrong in frames[:30, ..., ::-1].copy(), frames[1:]:
        assert distances(ours, {"fractal": reference_rows(weights, wrong)}).min() > 4e-2


@pytest.mark.parametrize(
    "isa", [pytest.param("avx2", marks=x86_only), pytest.param("portable", marks=pytest.mark.full)]
)
def test_each_instruction_set_can_be_chosen(tmp_path, videos, weights, reference_features, isa):
    run = extract(videos / "cells.webm", tmp_path, weights, "--backend", "native", env={"REELPACK_ISA": isa})
    assert f"native {isa} int16" in run.stderr
    assert_fast_enough_is_exact_enough(distances(tmp_path, {"cells": features(reference_features)["cells"]}))


@pytest.mark.parametrize("backend", ["native", "libtorch"])
@pytest.mark.parametrize(
    ("window", "frames"), [(2, 3), (10, 10), (16, 12), pytest.param(54, 60, marks=pytest.mark.full)]
)
def test_any_even_window_and_the_pooled_output(tmp_path, weights, backend, window, frames):
    video = tiny_video(tmp_path / "clip.mp4", frames)
    extract(
        video, tmp_path / "out", weights, "--window", window, "--pooled", "--precision", "exact", "--backend", backend
    )
    expected = reference_rows(weights, s3d.decode(video), window, output=1)
    assert expected.shape[1] == 1024
    assert distances(tmp_path / "out", {"clip": expected}).max() <= EXACT


def test_rows_do_not_depend_on_threads_or_neighbours(tmp_path, videos, weights, dataset):
    for threads, name in (1, "card.mkv"), (5, "fractal.mp4"):
        extract(videos / name, tmp_path / "out", weights, "--threads", threads)
    for path in (tmp_path / "out").glob("*.npy"):
        assert path.read_bytes() == (dataset / "features" / path.name).read_bytes()


def test_libtorch_batches_give_the_same_rows_in_order(tmp_path, videos, weights):
    """Each thread is a lane of its own, as each card is."""
    inputs = f"{videos / 'cells.webm'},{tiny_video(tmp_path / 'a.mp4', 9)},{tiny_video(tmp_path / 'b.mp4', 1, 1)}"
    options = ["--backend", "libtorch", "--device", "cpu", "--window", 4, "--half-precision", 0]
    for batch, threads in (1, 1), (3, 2), (4, 3):
        extract(inputs, tmp_path / str(batch), weights, *options, "--batch-size", batch, "--threads", threads)
        assert distances(tmp_path / str(batch), tmp_path / "1").max() <= 1e-4
    rows = features(tmp_path / "1")["cells"]
    assert np.linalg.norm(np.diff(rows, axis=0), axis=1).min() > 1e-2, "rows out of order would go unnoticed"


def test_mmpt_flags_work(tmp_path, weights):
    video = tiny_video(tmp_path / "videos/clip.mp4")
    flags = "--type=s3d --batch_size 32 --half_precision 0 --l2_normalize 0 --hflip 1 --num_decoding_thread 4"
    reelpack(
        "extract",
        "--vdir",
        video.parent,
        "--fdir",
        tmp_path / "out",
        "--weights",
        weights,
        "--precision",
        "exact",
        *flags.split(),
    )
    clip = next(s3d.clips_of(s3d.decode(video)[:, :, ::-1].copy()))
    expected, found = s3d.Network(torch.load(weights)).embed(clip)[0].numpy(), np.load(tmp_path / "out/clip.npy")
    assert found.dtype == "<f4"
    assert np.linalg.norm(found - expected) <= EXACT * np.linalg.norm(expected)
    plan = json.loads((tmp_path / "out/meta_plan.json").read_text())
    assert plan == {"video_path": [str(video)], "feature_path": [str(tmp_path / "out/clip.npy")]}


@pytest.fixture(scope="module")
def harsh_videos(tmp_path_factory, videos):
    folder = tmp_path_factory.mktemp("harsh")
    for name, pattern in {"black": "0", "white": "255", "flashing": "255*mod(N,2)", "noise": "255*random(1)"}.items():
        source = f"nullsrc=size=224x224:rate=30:duration=1,format=gray,geq='{pattern}'"
        ffmpeg("-f", "lavfi", "-i", source, "-c:v", "ffv1", folder / f"{name}.mkv")
    shutil.copy(videos / "cells.webm", folder)
    return folder


def with_dead_channels(state, rng):
    for key in [key for key in state if key.endswith("running_var")]:
        norm, fate = key.removesuffix("running_var"), torch.rand(len(state[key]), generator=rng)
        state[norm + "weight"][fate < 0.05] = 0
        state[norm + "weight"][(fate > 0.05) & (fate < 0.07)] = 1e-30
        state[norm + "bias"][fate < 0.03] = 0
        state[norm + "bias"][fate > 0.97] = -1000


def with_scales_far_apart(state, rng):
    """Scales each inner channel by up to a thousand, and the weights that read it by the inverse."""
    readers = {"conv1.bn1": "conv_2b.conv1", "conv_2b.bn1": "conv_2c.conv1", "conv_2c.bn1": "conv_2c.conv2"}
    for branch in (f"mixed_{tag}.conv_b{number}" for tag in s3d.BLOCKS for number in (1, 2)):
        readers |= {f"{branch}_a.bn1": f"{branch}_b.conv1", f"{branch}_b.bn1": f"{branch}_b.conv2"}
    for norm, conv in readers.items():
        scale = 1000 ** torch.rand(len(state[norm + ".weight"]), generator=rng)
        state[norm + ".weight"] *= scale
        state[norm + ".bias"] *= scale
        state[conv + ".weight"] /= scale[:, None, None, None]


@pytest.mark.parametrize(
    "change",
    [with_dead_channels, with_scales_far_apart, *(pytest.param(seed, marks=pytest.mark.full) for seed in (1, 2, 3))],
)
def test_int16_is_safe_on_other_weights_and_harsh_clips(tmp_path, videos, weights, harsh_videos, change):
    other = tmp_path / "other.pth"
    if callable(change):
        state = torch.load(weights)
        change(state, torch.Generator().manual_seed(0))
        torch.save(state, other)
    else:
        s3d.write_weights(other, change, *sorted(videos.iterdir()))
    assert "int16" in extract(harsh_videos, tmp_path / "fast", other, "--backend", "native").stderr
    assert all(record.get("fast") for record in records(tmp_path / "fast").values())
    extract(harsh_videos, tmp_path / "exact", other, "--precision", "exact")
    assert_fast_enough_is_exact_enough(distances(tmp_path / "fast", tmp_path / "exact"))


def test_weights_that_int16_cannot_carry_fall_back_to_f32(tmp_path, weights):
    """One huge constant channel, which the next layer's mean takes away, leaves no bits for the rest."""
    state = torch.load(weights)
    state["conv1.bn1.bias"][0] += 3e3
    state["conv_2b.bn1.running_mean"] += 3e3 * state["conv_2b.conv1.weight"][:, 0].flatten()
    torch.save(state, tmp_path / "other.pth")
    video = tiny_video(tmp_path / "clip.mp4")
    run = extract(video, tmp_path / "auto", tmp_path / "other.pth", "--backend", "native")
    assert "int16 is" in run.stderr and "so it is not used" in run.stderr and " f32, " in run.stderr
    extract(video, tmp_path / "exact", tmp_path / "other.pth", "--backend", "native", "--precision", "exact")
    assert distances(tmp_path / "auto", tmp_path / "exact").max() == 0


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has CUDA")
@pytest.mark.parametrize("device", ["cuda", "cuda:1"])
def test_asking_for_cuda_without_a_card_is_an_error(tmp_path, videos, weights, device):
    run = extract(videos, tmp_path / "out", weights, "--device", device, code=1)
    assert "CUDA was asked for, but no card is visible" in run.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_matches_the_reference(tmp_path, videos, weights, reference_features):
    extract(videos, tmp_path / "exact", weights, "--device", "cuda", "--precision", "exact")
    assert distances(tmp_path / "exact", reference_features).max() <= EXACT
    extract(videos, tmp_path / "fast", weights, "--device", "cuda")
    assert_fast_enough_is_exact_enough(distances(tmp_path / "fast", reference_features))


@pytest.mark.full
def test_real_videos_match_the_reference(tmp_path, real_data):
    folder, weights = real_data / "videos", tmp_path / "stand_in.pth"
    s3d.write_weights(weights, 0, *(next(folder.glob(name)) for name in ("tc_dog*", "vf_*", "intel_*")))
    differ_on_purpose = ("ax_bear-id3", "dec_video_90", "mb_sar_2x1", "ax_hdr10-av1")
    videos = [video for video in folder.iterdir() if video.stem not in differ_on_purpose]
    # The reference is slow, and test_frames.py compares every pixel of these videos.
    theirs = {video.stem: reference_rows(weights, s3d.decode(video)[: 10 * s3d.CLIP]) for video in videos}
    for precision in "exact", "auto":
        extract(",".join(map(str, videos)), tmp_path / precision, weights, "--precision", precision)
        assert not any(record.get("decode_errors") for record in records(tmp_path / precision).values())
    starts = ({id: rows[:10] for id, rows in features(tmp_path / name).items()} for name in ("exact", "auto"))
    exact, fast = (distances(ours, theirs) for ours in starts)
    print(f"{len(exact)} rows; exact: worst {exact.max():.1e}; default: mean {fast.mean():.1e}, worst {fast.max():.1e}")
    assert exact.max() <= EXACT
    assert_fast_enough_is_exact_enough(fast)
