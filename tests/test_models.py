"""The models other than S3D, against their own libraries on identical pixels."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import models
import numpy as np
import pyarrow.parquet
import pytest
import s3d
import torch
import torch.nn.functional as F
from support import distances, extract, features, load_shards, record, reelpack, serve, status, write_json

EXACT = ("--precision", "exact", "--half-precision", "0")
XCLIP = "microsoft/xclip-base-patch32"


def normalised(embed, videos, recipe):
    return {video.stem: F.normalize(models.rows_of(embed, video, recipe)).numpy() for video in videos.iterdir()}


def assert_agree(ours, theirs, bound=1e-3):
    assert distances(ours, theirs).max() < bound
    # Or else the comparison would pass whatever the code did with the pixels.
    firsts = np.stack([rows[0] for rows in theirs.values()])
    assert np.linalg.norm(firsts[1:] - firsts[:-1], axis=1).min() > 50 * bound


def fetched(model):
    return Path(reelpack("fetch", "--model", model, "--only", "weights").stdout.split(": ", 1)[1].strip())


@pytest.fixture(scope="module")
def two_videos(tmp_path_factory, videos):
    """One wide and one tall."""
    folder = tmp_path_factory.mktemp("two")
    for name in ("fractal.mp4", "portrait.mp4"):
        shutil.copy(videos / name, folder)
    return folder


@pytest.fixture(scope="module")
def xclip(own_cache):
    return fetched("xclip")


def test_models_lists_each_with_its_recipe_and_whether_its_weights_are_here(tmp_path):
    (tmp_path / "pretrained_models").mkdir()
    (tmp_path / "pretrained_models/resnext101.pth").touch()
    options = {"cwd": tmp_path, "env": {"XDG_CACHE_HOME": str(tmp_path)}}

    listed = {model["model"]: model for model in json.loads(reelpack("models", "--json", **options).stdout)}

    assert list(listed) == ["s3d", *models.RECIPES]
    for name, recipe in models.RECIPES.items():
        for key in ("fps", "size", "window", "stride", "crop"):
            assert listed[name]["recipe"][key] == getattr(recipe, key)
    assert (listed["3d"]["weights"], listed["vmz"]["weights"]) == ("pretrained_models/resnext101.pth", None)
    assert "24 fps, 112 px, 10 of every 30 frames a row" in reelpack("models", **options).stdout


def test_without_s3d_weights_the_message_points_to_xclip(tmp_path, videos):
    assert "--model xclip" in reelpack("extract", "--videos", videos, "--out", tmp_path, code=1).stderr


@pytest.mark.parametrize(
    ("model", "tensor"),
    [("2d", "conv1.weight"), ("3d", "conv1.weight"), ("vmz", "stem.0.weight"), ("vae", "blocks.input.w")]
    + [(model, "visual_projection.weight") for model in ("clip", "xclip")],
)
def test_another_models_checkpoint_is_refused_by_its_first_wrong_tensor(tmp_path, videos, weights, model, tensor):
    run = extract(videos, tmp_path / "out", weights, "--model", model, code=1)
    assert f"the tensor {tensor} is missing" in run.stderr and str(weights) in run.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options",
    [
        ("--model", "2d", "--window", 2),
        ("--model", "3d", "--pooled"),
        ("--model", "clip", "--preset", "univl"),
        ("--logits",),
        ("--fps", 0),
        ("--model", "vmz", "--backend", "native"),
    ],
)
def test_options_that_do_not_suit_the_model_are_wrong_usage(tmp_path, videos, weights, options):
    extract(videos, tmp_path, weights, *options, code=2)


@pytest.mark.parametrize(
    ("options", "fps", "window", "stride"),
    [
        (("--preset", "univl"), 16, 16, 16),
        (("--fps", 5, "--window", 4, "--stride", 3), 5, 4, 3),
        (("--fps", "15/2", "--window", 2, "--stride", 7), 7.5, 2, 7),
    ],
)
def test_s3d_takes_other_rates_windows_and_strides(tmp_path, two_videos, weights, options, fps, window, stride):
    network, is_pooled = s3d.Network(torch.load(weights)), "univl" in options
    recipe = models.Recipe(fps, 224, window, stride, 1, (0, 0, 0), (1, 1, 1))

    extract(two_videos, tmp_path, weights, *EXACT, *options)

    assert_agree(features(tmp_path), normalised(lambda clips: network.embed(clips)[is_pooled], two_videos, recipe))
    assert json.loads((tmp_path / "manifest.json").read_text())["rows_per_second"] == fps / stride
    assert "other settings" in extract(two_videos, tmp_path, weights, *EXACT, code=1).stderr


@pytest.mark.full
@pytest.mark.parametrize("model", ["2d", "3d", "vmz", "clip"])
def test_a_model_matches_its_library_on_stand_in_weights(tmp_path, two_videos, videos, model):
    models.write_weights(model, tmp_path / "weights", *videos.iterdir())
    theirs = normalised(models.load(model, tmp_path / "weights"), two_videos, models.RECIPES[model])

    extract(two_videos, tmp_path / "exact", tmp_path / "weights", "--model", model, *EXACT)
    extract(two_videos, tmp_path / "default", tmp_path / "weights", "--type", model, "--batch-size", 3)

    assert_agree(features(tmp_path / "exact"), theirs)
    assert distances(tmp_path / "default", theirs).max() < 2e-2
    if model == "clip":
        run = extract(two_videos, tmp_path / "other", tmp_path / "weights", "--model", "xclip", code=1)
        assert "vision_model.pre_layernorm.weight is missing" in run.stderr


@pytest.mark.full
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_2d_matches_timm_on_real_weights_from_the_hub(tmp_path, two_videos, name):
    import timm
    from safetensors.torch import load_file, save_file

    extract(two_videos, tmp_path / "out", f"timm/{name}.a1_in1k", "--model", "2d", *EXACT)

    cached = f"huggingface/hub/models--timm--{name}.a1_in1k/snapshots/*/model.safetensors"
    state = load_file(next(Path(os.environ["XDG_CACHE_HOME"]).glob(cached)))
    network = timm.create_model(name)
    network.load_state_dict(state)
    theirs = normalised(models.Embedder("2d", network).eval(), two_videos, models.RECIPES["2d"])
    assert_agree(features(tmp_path / "out"), theirs)

    save_file(state | {"layer1.0.se.fc1.weight": torch.ones(1)}, tmp_path / "se.safetensors")
    run = extract(two_videos, tmp_path / "se", tmp_path / "se.safetensors", "--model", "2d", code=1)
    assert "layer1.0.se.fc1.weight has no place" in run.stderr


@pytest.mark.full
def test_a_model_downloads_once_and_builds_a_dataset_at_its_own_rate(tmp_path, sample_set, videos, bert):
    import reelpack as package

    (tmp_path / "models").mkdir()
    models.write_weights("3d", tmp_path / "models/resnext101.pth", *videos.iterdir())
    captions = write_json(tmp_path / "captions.json", {id: record((2, 2.5, "late")) for id in ("fractal", "card")})
    build = ["build", "--videos", videos, "--captions", captions, "--out", tmp_path / "out", "--model", "3d"]

    with serve(tmp_path) as (url, asked):
        env = {"REELPACK_WEIGHTS_URL": url, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        reelpack(*build, "--tokenizer", bert, "--tokenizer-name", "bert-base-uncased", env=env)
        assert "4 done before" in reelpack(*build, "--tokenizer", bert, env=env).stderr

    assert asked == ["/models/resnext101.pth"]
    assert "the model 3d has no text tower" in reelpack("search", tmp_path / "out/shards", "late", code=1).stderr
    reelpack("verify", tmp_path / "out")
    exported = reelpack("export", tmp_path / "out", "--format", "parquet", "--out", tmp_path).stdout.split()
    assert pyarrow.parquet.read_table(exported[0])["rows_per_second"].to_pylist() == [1.5]
    dataset = package.Dataset(tmp_path / "out")
    sample = package.Samples(dataset, special_ids=(101, 102, 0))[0]
    assert dataset.rows_per_second == 1.5 and dataset[0][0].shape == (4, 2048)
    assert sample["vmasks"].sum() == 1 and np.array_equal(sample["vfeats"][0], dataset[0][0][3])


@pytest.mark.full
@pytest.mark.parametrize("is_zip", [True, False])
def test_vae_matches_dall_e_and_its_ids_go_through_every_stage(tmp_path, videos, bert, is_zip):
    from samples import ffmpeg

    clips, weights, out = tmp_path / "videos", tmp_path / "encoder.pkl", tmp_path / "out"
    clips.mkdir()
    for name in ("fractal.mp4", "card.mkv")[: 1 + is_zip]:
        ffmpeg("-i", videos / name, "-t", "0.4", clips / name)
    models.write_weights("vae", weights)
    encoder = models.load("vae", weights)
    torch.save(encoder.network, weights, _use_new_zipfile_serialization=is_zip)
    theirs = {video.stem: models.rows_of(encoder, video, models.RECIPES["vae"]).numpy() for video in clips.iterdir()}

    extract(clips, tmp_path / "logits", weights, "--model", "vae", "--logits", *EXACT)

    for path in (tmp_path / "logits").glob("*/*.npy"):
        logits = theirs[path.stem].reshape(1, -1)
        assert np.linalg.norm(np.load(path) - logits) < 1e-3 * np.linalg.norm(logits)
    assert status(tmp_path / "logits")["done"] == len(theirs)
    if is_zip:
        captions = write_json(tmp_path / "captions.json", {id: record((0, 1, "a frame")) for id in theirs})
        build = ["build", "--videos", clips, "--captions", captions, "--out", out, "--model", "vae"]
        reelpack(*build, "--weights", weights)
        assert "2 done before" in reelpack(*build, "--weights", weights).stderr
        reelpack("verify", out)
        reelpack("report", out)
        for id, (ids, *_) in (load_shards(out / "shards", "train") | load_shards(out / "shards", "val")).items():
            (path,) = (out / "features").glob(f"*/{id}.npy")
            assert 0 <= int(path.parent.name) < 100 and np.array_equal(np.load(path), ids) and ids.dtype == "<i2"
            assert np.mean(ids == theirs[id].argmax(-1)) >= 0.99 and len(np.unique(ids)) > 20
        assert "no text tower" in reelpack("search", out, "a frame", code=1).stderr


@pytest.mark.full
def test_xclip_and_its_text_tower_match_transformers_on_the_real_weights(tmp_path, two_videos, xclip):
    from tokenizers import Tokenizer

    embedder = models.load("xclip", xclip.parent)
    theirs = normalised(embedder, two_videos, models.RECIPES["xclip"])

    reelpack("extract", "--videos", two_videos, "--out", tmp_path / "exact", "--model", "xclip", *EXACT)
    reelpack("extract", "--videos", two_videos, "--out", tmp_path / "default", "--model", "xclip")

    assert_agree(features(tmp_path / "exact"), theirs)
    assert distances(tmp_path / "default", theirs).max() < 2e-2
    for text in ["A colourful  fractal, isn't it?", "café 東京 😀 12,5", "word " * 100]:
        found = json.loads(reelpack("search", tmp_path / "exact", text, "--json").stdout)
        tokenizer = Tokenizer.from_file(str(xclip.with_name("tokenizer.json")))
        tokenizer.enable_truncation(77)
        embedding = F.normalize(embedder.network.get_text_features(torch.tensor([tokenizer.encode(text).ids]))[1])
        scores = [theirs[hit["video"]][int(hit["time"])] @ embedding[0].numpy() for hit in found]
        assert np.allclose([hit["score"] for hit in found], scores, atol=1e-4) and len(found) == 5


@pytest.mark.full
def test_clip_reads_its_activation_and_heads_from_its_config_and_searches(tmp_path, two_videos, xclip):
    import transformers

    tower = {"hidden_size": 96, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 3}
    tower |= {"hidden_act": "gelu"}
    torch.manual_seed(0)
    config = transformers.CLIPConfig(text_config=tower, vision_config=tower | {"patch_size": 14}, projection_dim=40)
    network = transformers.CLIPModel(config).eval()
    network.save_pretrained(tmp_path / "clip")
    tokenizer = reelpack("fetch", "--model", "xclip", "--only", "dictionary").stdout.split(": ", 1)[1].strip()
    shutil.copy(tokenizer, tmp_path / "clip")
    theirs = normalised(models.Embedder("clip", network), two_videos, replace(models.RECIPES["clip"], fps=2))

    extract(two_videos, tmp_path / "out", tmp_path / "clip", "--model", "clip", "--fps", 2, *EXACT)
    (best, *_) = json.loads(reelpack("search", tmp_path / "out", "a dog", "--json").stdout)

    assert_agree(features(tmp_path / "out"), theirs, bound=1e-4)
    text = F.normalize(network.get_text_features(torch.tensor([[49406, 320, 1929, 49407]])).pooler_output)[0]
    assert best["score"] == pytest.approx(theirs[best["video"]][int(2 * best["time"])] @ text.numpy(), abs=1e-4)


@pytest.mark.full
def test_with_real_xclip_search_finds_real_videos_and_curation_drops_wrong_cues(tmp_path, real_data, xclip):
    right = {"tc_dog_eating_854132": "a dog eating", "intel_bottle-detection": "plastic water bottles on a table"}
    cues = {id: record((0, 3, text), (3, 5, "an astronaut plays the violin")) for id, text in right.items()}
    inputs = ["--videos", real_data / "videos", "--captions", write_json(tmp_path / "captions.json", cues)]
    lenient = ["--curate", "--keep-language", "any", *(f"--limit={rule}=off" for rule in WORDY_RULES)]

    reelpack("build", *inputs, "--out", tmp_path, "--model", "xclip", *lenient, "--min-picture-match", 0.15)

    for id, text in right.items():
        assert json.loads(reelpack("search", tmp_path, text, "--json").stdout)[0]["video"] == id
    removed = [json.loads(line) for line in (tmp_path / "raw_caption_dedup.removed.jsonl").read_text().splitlines()]
    # Of the videos without text, some are black or tiny.
    removed = [removal for removal in removed if removal["id"] in right]
    assert [removal["cue"]["text"] for removal in removed] == ["an astronaut plays the violin"] * 2


WORDY_RULES = ["min_coverage", "min_words", "min_stop_words", *(f"max_top_{n}_gram" for n in (2, 3, 4))]
