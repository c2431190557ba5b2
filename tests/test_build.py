"""The whole job, its config, and `verify`."""

import json
import pickle
import shutil
import subprocess

import numpy as np
import pytest
import samples
import tokenizers
from support import PREFIX, ROOT, features, load_shards, reelpack


def test_the_shards_hold_each_videos_features_and_spoken_lines(dataset, bert):
    tokenizer, found = tokenizers.Tokenizer.from_file(str(bert)), {}
    for split in "train", "val":
        videos = load_shards(dataset / "shards", split)
        assert videos and list(videos) == (dataset / f"{split}.lst").read_text().splitlines()
        found |= videos
    assert len(found) == len(samples.SAMPLES)
    for name, (_, lines) in samples.SAMPLES.items():
        id = name.split(".")[0]
        rows, times, tokens = found[id]
        assert rows.dtype == "<f2" and np.array_equal(rows, features(dataset / "features")[id])
        assert times.tolist() == [[second, second + 1] for second in range(len(lines))]
        assert [tokenizer.decode(row[row >= 0].tolist()) for row in tokens] == lines


def test_the_manifest_says_how_the_dataset_was_made(dataset):
    manifest = json.loads((dataset / "manifest.json").read_text())
    assert manifest["format_version"] == 2 and manifest["settings"]["extract"]["weights"]["stand_in"]
    assert manifest["settings"]["shard"] == {"shard_size": 2} and manifest["counts"]["extract"]["done"] == 4
    assert {"reelpack", "ffmpeg", "tokenizers"} <= manifest["libraries"].keys()


@pytest.fixture
def copy(tmp_path, dataset):
    return shutil.copytree(dataset, tmp_path / "dataset")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_config_gives_the_options_and_flags_override_it(tmp_path, copy, sample_set, weights, encoding):
    config = f"videos: [{sample_set}/videos]\n\nCaptions: {sample_set}/raw_caption.json\nweights: {weights}\n"
    (tmp_path / "c.yaml").write_text(
        config + "out: elsewhere\nshard-size: 1\ntruncate: yes\nhflip: false\n", encoding, newline="\r\n"
    )
    run = reelpack("build", "--config", tmp_path / "c.yaml", "--out", copy)
    paths = dict(line.split(": ") for line in run.stdout.splitlines())
    shards = copy / "shards"
    assert paths == {
        "train_path": f"{copy}/train.lst",
        "val_path": f"{copy}/val.lst",
        "vfeat_dir": str(shards),
        "tfeat_dir": f"{shards}/{PREFIX}",
    }
    settings = json.loads((copy / "manifest.json").read_text())["settings"]
    assert settings["shard"]["shard_size"] == 1 and settings["tokenize"]["truncate"]
    reelpack("verify", copy)


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [("shardsize: 3", 1, "not an option"), ("shard_size: many", 2, "many"), ("- a", 1, "should be YAML")],
)
def test_a_bad_config_is_named(tmp_path, text, code, message):
    (tmp_path / "c.yaml").write_text(text)
    messages = reelpack("build", "--config", tmp_path / "c.yaml", code=code).stderr
    assert "c.yaml" in messages and message in messages


# test_downstream.py runs the others.
@pytest.mark.parametrize("name", ["curated", "default", "videoclip"])
def test_the_shipped_configs_parse(name):
    config = ROOT / f"configs/{name}.yaml"
    assert (
        "--pack-only"
        in reelpack("submit", "--config", config, "--videos", "v", "--captions", "c", "--out", "o", "--dry-run").stdout
    )


def test_the_main_job_needs_no_libtorch(tmp_path, sample_set, weights, bert):
    for name in "reelpack", "reelpack-worker":
        program = shutil.copy(ROOT / "target/release" / name, tmp_path)
        libraries = subprocess.check_output(["ldd", program], text=True)
        assert "torch" not in libraries and ("libavcodec" in libraries) == (name == "reelpack-worker")
    inputs = [
        "--videos",
        sample_set / "videos/cells.webm",
        "--captions",
        sample_set / "raw_caption.json",
        "--weights",
        weights,
    ]
    reelpack("build", *inputs, "--out", tmp_path / "out", binary=tmp_path / "reelpack")
    assert list(load_shards(tmp_path / "out/shards", "train")) == ["cells"]


@pytest.mark.parametrize("options", [[], ["--curate"]])
def test_a_build_never_replaces_its_own_captions(copy, videos, options):
    run = reelpack(
        "build", "--videos", videos, "--captions", copy / "raw_caption_dedup.pkl", "--out", copy, *options, code=2
    )
    assert "would replace the input" in run.stderr


@pytest.mark.full
@pytest.mark.skipif(any((ROOT / "pretrained_models").glob("*.pth")), reason="the checkout has weights")
def test_the_demo_says_that_it_uses_stand_ins_and_keeps_them_to_itself(bert):
    run = reelpack(binary=ROOT / "scripts/demo")
    assert "STAND-IN" in run.stdout and "ok: 4 videos" in run.stdout
    assert "fractal" in run.stdout.splitlines()[-1].split()
    assert json.loads((ROOT / "demo/dataset/manifest.json").read_text())["settings"]["extract"]["weights"]["stand_in"]
    assert not [*(ROOT / "pretrained_models").glob("*.pth"), *bert.parents[2].glob("*.pth")]


def edit_array(path, change):
    array = np.load(path)
    change(array)
    np.save(path, array)


def edit_meta(shards, split, change):
    table = pickle.loads((shards / f"{split}_meta.pkl").read_bytes())
    change(table)
    (shards / f"{split}_meta.pkl").write_bytes(pickle.dumps(table))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda s, ids: edit_array(s / "train_0_data.npy", lambda a: a.put(-1, 0.123)),
            "train_0_data.npy: does not match its checksum",
        ),
        (
            lambda s, ids: edit_array(s / "train_0_data.npy", lambda a: a.put(0, 0.123)),
            '"{0}" differs from its feature file',
        ),
        (
            lambda s, ids: edit_array(s / "train_0_data.npy", lambda a: a.put(-1, np.nan)),
            'train_0_data.npy: the video "{1}" has a value',
        ),
        (
            lambda s, ids: edit_array(s / "train_0_starts.npy", lambda a: a.put(1, 99)),
            "train_0_starts.npy: does not hold int64 offsets",
        ),
        (
            lambda s, ids: edit_array(s / f"{PREFIX}train_0.caps_ids_starts.npy", lambda a: a.put(1, 1)),
            '"{0}" has another number of cues',
        ),
        (
            lambda s, ids: (s / "val_0_data.npy").write_bytes((s / "val_0_data.npy").read_bytes()[:-2]),
            "val_0_data.npy: has",
        ),
        (lambda s, ids: (s / f"{PREFIX}val_0.startends_data.npy").unlink(), "val_0.startends_data.npy: cannot open"),
        (
            lambda s, ids: (s.parent / "train.lst").write_text("\n".join([*ids, "extra"])),
            '"extra" is listed, but is not in the train shards',
        ),
        (lambda s, ids: edit_meta(s, "val", lambda table: table.update({0: ids[:1]})), '"{0}" in both train and val'),
        (lambda s, ids: shutil.copy(s / "val_0_data.npy", s / "val_7_data.npy"), "val_7_data.npy: belongs to no shard"),
    ],
)
def test_verify_names_the_file_and_the_video_at_fault(copy, damage, message):
    assert reelpack("verify", copy).stdout.startswith("ok: 4 videos")
    ids = (copy / "train.lst").read_text().splitlines()
    damage(copy / "shards", ids)
    assert message.format(*ids) in reelpack("verify", copy, code=1).stdout
