"""Encoders by their Hub name or folder, against `transformers` with each model's own processor."""

import hashlib
import json
import os
import pickle
import shutil
import threading
import time

import mock_hub
import numpy as np
import pytest
import reelpack as package
import tokenizers
import torch
from support import BINARY, distances, extract, features, reelpack, write_json

EXACT = {"precision": "exact", "half_precision": False}
TOWER = {"hidden_size": 96, "intermediate_size": 160, "num_hidden_layers": 3, "num_attention_heads": 3}
TEXTS = ["A colourful  fractal, isn't it?", "café 東京 😀 12,5", "word " * 100]


@pytest.fixture(autouse=True)
def program_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(BINARY.parent), prepend=":")


def stand_in(family, folder, edit=None):
    """A small untrained model with its processor, and the side at which that leaves a frame as it is."""
    import transformers as hub

    torch.manual_seed(0)
    vision = TOWER | {"image_size": 64, "patch_size": 16}
    square = {"size": {"height": 64, "width": 64}}
    cropped = {"size": {"shortest_edge": 64}, "crop_size": {"height": 64, "width": 64}}
    # DINOv2 was trained on larger pictures than its processor makes, so its positions are resized.
    dino = vision | {"image_size": 112}
    match family:
        case "clip":
            config = hub.CLIPConfig(text_config=TOWER, vision_config=vision, projection_dim=40)
            processor = hub.CLIPImageProcessor(**cropped)
        case "siglip":
            config = hub.SiglipConfig(text_config=TOWER, vision_config=vision)
            processor = hub.SiglipImageProcessor(**square)
        case "vit":
            config, processor = hub.ViTConfig(**vision, qkv_bias=False), hub.ViTImageProcessor(**square)
        case "dinov2, gated":
            config, processor = hub.Dinov2Config(**dino, use_swiglu_ffn=True), hub.BitImageProcessor(**cropped)
        case "dinov2 with registers":
            config, processor = hub.Dinov2WithRegistersConfig(**dino), hub.BitImageProcessor(**cropped)
    network = hub.AutoModel.from_config(config)
    for name, parameter in network.named_parameters():
        # As they start out, biases are zero, norms do nothing and attention is even.
        parameter += torch.randn_like(parameter) * (0.01 if "patch" in name else 0.08)
    if edit:
        edit(network)
    network.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def assert_within_bounds(model, frames, **options):
    """On frames that the processor does not resize, so that both sides see the same pixels."""
    import encoders

    theirs = encoders.Encoder(model).frames(list(frames))
    exact = np.linalg.norm(package.Encoder(model, **EXACT, **options).frames(frames) - theirs, axis=1)
    fast = np.linalg.norm(package.Encoder(model, **options).frames(frames) - theirs, axis=1)
    assert exact.max() < 1e-3 and fast.mean() < 2e-2 and fast.max() < 4e-2
    # Or else the comparison would pass whatever the code did with the pixels.
    assert np.linalg.norm(theirs[0] - theirs[-1]) > 0.1


def assert_like_its_own_processor(model, videos, out):
    import encoders

    reelpack("extract", "--model", model, "--videos", videos, "--out", out)
    theirs, ours = encoders.Encoder(model), features(out)
    cosines = np.concatenate([(ours[video.stem] * theirs.video(video)).sum(1) for video in videos.iterdir()])
    assert cosines.mean() >= 0.999 and cosines.min() >= 0.995


def squares(videos, side, count=1):
    import encoders

    clips = [list(encoders.frames_of(videos / name, 8))[:count] for name in ("fractal.mp4", "card.mkv")]
    return np.stack([np.tile(frame, (2, 1, 1))[:side, :side] for clip in clips for frame in clip])


def test_an_architecture_that_we_lack_is_refused_before_its_weights_are_downloaded(tmp_path, videos):
    with mock_hub.running() as hub:
        hub.publish("some/swin", {"config.json": b'{"model_type": "swin"}', "model.safetensors": b"x"})
        env = {"HF_ENDPOINT": hub.url, "XDG_CACHE_HOME": str(tmp_path)}
        run = reelpack("extract", "--model", "some/swin", "--videos", videos, "--out", tmp_path / "o", env=env, code=1)

    assert all(word in run.stderr for word in ("swin", "CLIP", "SigLIP", "DINOv2", "ViT", "X-CLIP"))
    assert hub.downloads() == ["config.json"] and not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"size": {"height": 64, "width": 32}}, "not squares"), ({"resample": 0}, "neither bilinear nor bicubic")],
)
def test_a_processor_that_we_cannot_follow_is_refused(tmp_path, videos, settings, cause):
    write_json(tmp_path / "config.json", {"model_type": "vit"})
    file = write_json(tmp_path / "preprocessor_config.json", settings)

    run = reelpack("extract", "--model", tmp_path, "--videos", videos, "--out", tmp_path / "out", code=1)

    assert cause in run.stderr and str(file) in run.stderr


def test_an_encoder_gives_the_rows_of_extract_and_outlives_bad_input(tmp_path, dataset, videos, weights):
    encoder = package.Encoder("s3d", weights=weights)
    (tmp_path / "bad.mp4").write_text("not a video")

    with pytest.raises(package.DatasetError, match="bad.mp4"):
        encoder.video(tmp_path / "bad.mp4")
    with pytest.raises(ValueError, match="uint8"):
        encoder.frames(np.zeros((2, 8, 8, 3)))

    for loaded in encoder, pickle.loads(pickle.dumps(encoder)):
        rows = loaded.video(videos / "fractal.mp4")
        assert rows.dtype == np.float16 and np.array_equal(rows, np.load(dataset / "features/fractal.npy"))
    with pytest.raises(package.DatasetError, match="missing.pth"):
        package.Encoder("s3d", weights=tmp_path / "missing.pth")


def test_other_threads_run_while_an_encoder_works(videos, weights):
    encoder, turns = package.Encoder("s3d", weights=weights), 0
    thread = threading.Thread(target=encoder.video, args=[videos / "fractal.mp4"])
    thread.start()
    while thread.is_alive():
        time.sleep(0.001)
        turns += 1
    assert turns > 10


def test_search_by_video_finds_the_video_and_the_second(dataset, videos):
    def best(*options):
        return json.loads(reelpack("search", dataset, "--json", "--video", *options).stdout)[0]

    hit = best(videos / "card.mkv", "--at", 1.5)

    assert (hit["video"], hit["time"]) == ("card", 1) and hit["score"] == pytest.approx(1, abs=2e-3)
    assert best(videos / "cells.webm")["video"] == "cells"
    assert "ends before 99 s" in reelpack("search", dataset, "--video", videos / "card.mkv", "--at", 99, code=1).stderr


@pytest.mark.full
@pytest.mark.parametrize("family", ["clip", "siglip", "vit", "dinov2, gated", "dinov2 with registers"])
def test_a_family_matches_transformers_on_stand_in_weights(tmp_path, videos, family):
    model = stand_in(family, tmp_path / "model")

    assert_within_bounds(model, squares(videos, 64))
    assert_within_bounds(model, squares(videos, 64), backend="libtorch")
    assert_like_its_own_processor(model, videos, tmp_path / "out")


@pytest.mark.full
@pytest.mark.parametrize(("end", "padding"), [("</s>", "</s>"), ("<eos>", "<pad>")], ids=["siglip", "siglip 2"])
def test_siglips_text_tower_sees_lower_case_texts_padded_to_full_length(tmp_path, end, padding):
    import transformers

    model = stand_in("siglip", tmp_path)
    words = [*dict.fromkeys(["?", end, padding]), "a", "dog", "runs"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(dict(zip(words, range(9), strict=False)), "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(model / "tokenizer.json"))
    texts = ["A Dog runs", "runs", "dog " * 100]
    padded = [([*text.lower().split()[:63], end] + [padding] * 64)[:64] for text in texts]
    ids = torch.tensor([[words.index(word) for word in text] for text in padded])

    theirs = transformers.SiglipModel.from_pretrained(model).get_text_features(ids).pooler_output
    theirs = torch.nn.functional.normalize(theirs).numpy()

    assert np.linalg.norm(package.Encoder(model).text(texts) - theirs, axis=1).max() < 1e-4
    assert np.linalg.norm(theirs[0] - theirs[1]) > 1e-2


@pytest.mark.full
def test_a_few_huge_activations_cost_no_precision(tmp_path, videos):
    def enlarge(network):
        tensors = dict(network.named_parameters())
        # One token with two channels a thousand times the rest, as trained transformers have.
        tensors["embeddings.position_embeddings"][0, 5, [3, 40]] = 2000
        for name, tensor in tensors.items():
            if name.endswith(("intermediate.dense.bias", "fc1.bias")):
                tensor[7] = 300
            elif tensor.shape == (96, 160):
                tensor[:, 7] /= 300

    model = stand_in("vit", tmp_path / "model", enlarge)

    assert_within_bounds(model, squares(videos, 64))
    summary = extract(videos, tmp_path / "out", model, "--model", model).stderr
    assert "int16" in summary and "f32" not in summary


@pytest.mark.full
def test_a_dataset_remembers_its_encoder_and_fps_changes_the_rate(tmp_path, videos):
    model, first, out = stand_in("vit", tmp_path / "model"), tmp_path / "first", tmp_path / "out"
    first.mkdir()
    shutil.copy(videos / "card.mkv", first)
    reelpack("build", "--model", model, "--fps", 2, "--videos", first, "--out", out)

    reelpack("build", "--videos", videos, "--out", out)

    encoder = package.Encoder(model, fps=2)
    assert encoder.rows_per_second == package.Dataset(out).rows_per_second == 2
    assert distances(out / "features", {video.stem: encoder.video(video) for video in videos.iterdir()}).max() == 0
    assert json.loads(reelpack("search", out, "--json", "--video", first / "card.mkv").stdout)[0]["video"] == "card"
    assert "--video" in reelpack("search", out, "a card", code=1).stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("model", "side"),
    [("facebook/dinov2-small", 256), ("google/vit-base-patch16-224", 224), ("microsoft/xclip-base-patch32", 224)],
)
def test_a_model_matches_transformers_on_its_real_weights(tmp_path, videos, model, side):
    import encoders

    assert_like_its_own_processor(model, videos, tmp_path)
    assert_within_bounds(model, squares(videos, side, count=8 if "xclip" in model else 1))
    if "xclip" in model:
        theirs = encoders.Encoder(model).text(TEXTS)
        assert np.linalg.norm(package.Encoder(model).text(TEXTS) - theirs, axis=1).max() < 1e-3


@pytest.mark.full
def test_large_weights_that_change_in_place_are_told_from_their_remembered_sum(tmp_path, videos):
    from safetensors.torch import load_file, save_file

    model, out = stand_in("vit", tmp_path / "model"), tmp_path / "out"
    weights, command = model / "model.safetensors", ["extract", "--model", model, "--videos", videos, "--out", out]
    save_file(load_file(weights) | {"classifier.weight": torch.zeros(1 << 26)}, weights)
    time.sleep(4)
    for _ in range(2):
        reelpack(*command, "--weights", model, env={"XDG_CACHE_HOME": str(tmp_path)})
    (remembered,) = (tmp_path / "reelpack/sha256").iterdir()
    assert remembered.read_text() == hashlib.sha256(weights.read_bytes()).hexdigest()

    before = weights.stat()
    with weights.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"\1")
    os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    time.sleep(4)

    run = reelpack(*command, "--weights", model, env={"XDG_CACHE_HOME": str(tmp_path)}, code=1)
    assert "other settings" in run.stderr
