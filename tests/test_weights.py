"""Finding, downloading and reading checkpoints."""

import hashlib
import json
import shutil

import pytest
import safetensors.torch
import torch
from support import ROOT, extract, reelpack, serve, tiny_video

NAME = "s3d_howto100m.pth"
without_real_weights = pytest.mark.skipif(
    (ROOT / "pretrained_models" / NAME).exists(), reason="the checkout has weights"
)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return tiny_video(tmp_path_factory.mktemp("video") / "clip.mp4")


def test_every_container_gives_the_same_features(tmp_path, video, weights):
    state = torch.load(weights)
    torch.save(state, tmp_path / "zip.pth")
    torch.save({"state_dict": {f"module.{key}": value for key, value in state.items()}}, tmp_path / "wrapped.pth")
    safetensors.torch.save_file(state, tmp_path / "weights.safetensors")
    results = set()
    for path in [weights, *tmp_path.iterdir()]:
        out = tmp_path / f"out-{path.name}"
        assert "STAND-IN" in extract(video, out, path, "--window", 2).stderr
        identity = json.loads((out / "manifest.json").read_text())["settings"]["weights"]
        sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
        assert identity == {"sha256": sha256, "sha1_matches": {NAME: False}, "stand_in": True}
        results.add((out / "clip.npy").read_bytes())
    assert len(results) == 1


def test_the_summary_and_the_manifest_say_that_files_are_not_the_published_ones(tmp_path, video, weights):
    (tmp_path / NAME).symlink_to(weights)
    (tmp_path / "s3d_dict.npy").write_bytes(b"other words")
    summary = extract(video, tmp_path / "out", tmp_path / NAME, "--window", 2).stderr
    identity = json.loads((tmp_path / "out/manifest.json").read_text())["settings"]["weights"]
    assert identity["sha1_matches"] == {NAME: False, "s3d_dict.npy": False}
    assert all(f"does not match that of the published {name}" in summary for name in identity["sha1_matches"])

    # Neither a dictionary nor a stray config changes S3D's rows.
    (tmp_path / "s3d_dict.npy").rename(tmp_path / "config.json")
    assert "1 done before" in extract(video, tmp_path / "out", tmp_path / NAME, "--window", 2).stderr


def test_the_config_is_part_of_the_weights_unless_an_earlier_release_made_the_rows(tmp_path, video):
    (tmp_path / "model").mkdir()
    config, weights, out = tmp_path / "model/config.json", tmp_path / "model/model.safetensors", tmp_path / "out"
    safetensors.torch.save_file(tiny_clip(), weights)
    config.write_text('{"hidden_act": "gelu", "num_attention_heads": 1}')
    extract(video, out, weights, "--model", "clip")
    manifest = json.loads((out / "manifest.json").read_text())
    assert manifest["settings"]["weights"]["config_sha256"] == hashlib.sha256(config.read_bytes()).hexdigest()

    config.write_text('{"hidden_act": "quick_gelu", "num_attention_heads": 1}')
    assert "config_sha256" in extract(video, out, weights, "--model", "clip", code=1).stderr
    config.unlink()
    assert "config_sha256" in extract(video, out, weights, "--model", "clip", code=1).stderr

    del manifest["settings"]["weights"]["config_sha256"]
    (out / "manifest.json").write_text(json.dumps(manifest))
    assert "1 done before" in extract(video, out, weights, "--model", "clip").stderr


def tiny_clip(width=64):
    """The tensors of a vision tower of one layer."""
    layer = "vision_model.encoder.layers.0"
    linears = [f"{layer}.self_attn.{part}_proj" for part in ("q", "k", "v", "out")]
    linears += [f"{layer}.mlp.fc1", f"{layer}.mlp.fc2"]
    norms = [f"{layer}.layer_norm1", f"{layer}.layer_norm2", "vision_model.pre_layrnorm", "vision_model.post_layernorm"]
    shapes = {f"{name}.weight": [width, width] for name in [*linears, "visual_projection"]}
    shapes |= {f"{name}.weight": [width] for name in norms} | {f"{name}.bias": [width] for name in linears + norms}
    shapes["vision_model.embeddings.class_embedding"] = [width]
    shapes["vision_model.embeddings.patch_embedding.weight"] = [width, 3, 32, 32]
    shapes["vision_model.embeddings.position_embedding.weight"] = [50, width]
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(shape, generator=generator) / 8 for name, shape in shapes.items()}


def changed(weights, path, **tensors):
    state = torch.load(weights) | tensors
    torch.save({key: value for key, value in state.items() if value is not None}, path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda weights, path: path.write_text("<!DOCTYPE html><html>Moved</html>"), "web page"),
        (lambda weights, path: path.write_bytes(weights.read_bytes()[:60_000_000]), "download"),
        (lambda weights, path: path.write_bytes(b""), "not a whole"),
        (lambda weights, path: None, "cannot open"),
        (lambda weights, path: changed(weights, path, **{"fc.bias": None}), "fc.bias is missing"),
        (lambda weights, path: changed(weights, path, **{"fc.bias": torch.ones(3)}), "shape [3], not [512]"),
        (lambda weights, path: changed(weights, path, **{"fc.bias": torch.ones(512) * torch.nan}), "NaN"),
    ],
)
def test_bad_weights_are_named_and_nothing_is_written(tmp_path, video, weights, spoil, message):
    spoil(weights, tmp_path / "bad.pth")
    run = extract(video, tmp_path / "out", tmp_path / "bad.pth", code=1)
    assert "bad.pth" in run.stderr and message in run.stderr
    assert not (tmp_path / "out").exists()


@without_real_weights
def test_weights_are_downloaded_once_into_the_cache(tmp_path, video, weights):
    (tmp_path / "site").mkdir()
    shutil.copy(weights, tmp_path / "site" / NAME)
    with serve(tmp_path / "site") as (url, asked):
        env = {"REELPACK_WEIGHTS_URL": url, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        for out in "first", "second":
            reelpack("extract", "--videos", video, "--out", tmp_path / out, "--window", 2, env=env)
    assert asked == [f"/{NAME}"]
    assert [path.name for path in (tmp_path / "cache/reelpack").iterdir()] == [NAME]


@without_real_weights
@pytest.mark.parametrize("content", [None, "<html>This page has moved</html>"])
def test_without_weights_it_stops_and_says_where_to_put_them(tmp_path, video, content):
    if content:
        (tmp_path / NAME).write_text(content)
    with serve(tmp_path) as (url, _):
        env = {"REELPACK_WEIGHTS_URL": url, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        run = reelpack("extract", "--videos", video, "--out", tmp_path / "out", env=env, code=1)
    assert "pretrained_models/" in run.stderr and str(tmp_path / "cache/reelpack") in run.stderr
    assert all(hint in run.stderr for hint in ("S3D_HowTo100M/issues/14", "--weights", "--model xclip"))
    assert not (tmp_path / "out").exists() and not list((tmp_path / "cache/reelpack").iterdir())


def test_it_runs_from_any_folder_with_no_variable_set(tmp_path, video, weights):
    (tmp_path / "pretrained_models").mkdir()
    (tmp_path / "pretrained_models" / NAME).symlink_to(weights)
    command = [ROOT / "target/release/reelpack", "extract", "--videos", video, "--window", 2, "--out"]
    for backend in "auto", "libtorch":
        reelpack("-i", *command, backend, "--backend", backend, binary="env", cwd=tmp_path)
        assert (tmp_path / backend / "clip.npy").exists()
