"""What other trainers are handed, and features that were made by other means."""

import csv
import json
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
import reelpack as package
import torch
from support import BINARY, ROOT, features, film, load_shards, published_cues, random_features, reelpack, write_shards

import retrieval


def queries(out):
    return [
        json.loads(line) for split in ("train", "val") for line in (out / f"{split}.jsonl").read_text().splitlines()
    ]


def video_rows(out, id):
    return np.load(out / f"video_features/{id}.npz")["features"]


def token_rows(out, query):
    return np.load(out / f"query_features/qid{query['qid']}.npz")["last_hidden_state"]


def test_lighthouse_gets_a_row_for_each_two_seconds_and_for_each_word_of_s3d(tmp_path, dataset, weights):
    cues, dictionary, out = published_cues(dataset), tmp_path / "s3d_dict.npy", tmp_path / "out"
    retrieval.write_dictionary(dictionary, [text for own in cues.values() for *_, text in own][1:])
    (out / "video_features").mkdir(parents=True)
    (out / "video_features/mine.txt").touch()
    reelpack("export", dataset, "--format", "lighthouse", "--out", out, "--dictionary", dictionary)

    assert (out / "video_features/mine.txt").exists()
    for id, (rows, *_) in (load_shards(dataset / "shards", "train") | load_shards(dataset / "shards", "val")).items():
        assert np.allclose(
            video_rows(out, id), [rows[at : at + 2].astype("f4").mean(0) for at in range(0, len(rows), 2)]
        )
    tower, found = retrieval.TextTower(weights, dictionary), queries(out)
    assert [query["qid"] for query in found] == list(range(len(found))) and len(found) > 3
    for query in found:
        windows = [
            [start, min(end, query["duration"])] for start, end, text in cues[query["vid"]] if text == query["query"]
        ]
        assert query["relevant_windows"] == windows
        words = [word for word in re.findall(r"[\w']+", query["query"].lower()) if word in tower.ids][:16]
        assert np.allclose(token_rows(out, query), tower(words or [""]), atol=1e-4)

    reelpack("export", dataset, "--format", "lighthouse", "--out", tmp_path / "bare", "--query-features=0")
    assert queries(tmp_path / "bare") == found and not (tmp_path / "bare/query_features").exists()


@pytest.mark.full
def test_lighthouses_config_gives_clips_rows_and_hidden_states(tmp_path, bert):
    import tokenizers
    import transformers
    from test_encoders import stand_in

    model, dataset, out = stand_in("clip", tmp_path / "clip"), tmp_path / "dataset", tmp_path / "out"
    fetched = reelpack("fetch", "--model", "xclip", "--only", "dictionary").stdout.split(": ", 1)[1].strip()
    (model / "tokenizer.json").symlink_to(fetched)
    given = [
        {"qid": 7, "query": "Cells grow, then die.", "vid": "a", "duration": 7, "relevant_windows": [[0, 2], [4, 6]]},
        {"qid": 8, "query": "word " * 90 + "end", "vid": "a", "duration": 7, "relevant_windows": [[2, 4]]},
        {"qid": 9, "query": "café", "vid": "b", "duration": 7, "relevant_windows": [[2, 6]]},
    ]
    (tmp_path / "queries.jsonl").write_text("".join(json.dumps(query) + "\n" for query in given))
    for seed, id in enumerate("ab"):
        film(tmp_path / f"videos/{id}.mp4", 7, seed)
    inputs = ["--videos", tmp_path / "videos", "--captions", tmp_path / "queries.jsonl", "--model", model]
    reelpack("build", "--config", ROOT / "configs/lighthouse.yaml", *inputs, "--out", dataset)
    reelpack("export", dataset, "--format", "lighthouse", "--out", out)

    for id, rows in features(dataset / "features").items():
        assert len(rows) == 4 and np.array_equal(video_rows(out, id), rows)
    found = {query["query"]: query for query in queries(out)}
    assert [found[query["query"]] | {"qid": query["qid"]} for query in given] == given
    tower, tokenizer = transformers.CLIPModel.from_pretrained(model).text_model, tokenizers.Tokenizer.from_file(fetched)
    tokenizer.enable_truncation(77)
    for text, query in found.items():
        expected = tower(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state[0].numpy()
        assert token_rows(out, query).shape == expected.shape and np.abs(token_rows(out, query) - expected).max() < 1e-3


def test_univl_gets_one_pickle_of_arrays(tmp_path, dataset):
    reelpack("export", dataset, "--format", "univl", "--out", tmp_path)
    arrays, captions = (pickle.loads((tmp_path / f"{name}.pickle").read_bytes()) for name in ("features", "captions"))
    for split in "train", "val":
        expected = load_shards(dataset / "shards", split)
        assert list(csv.reader((tmp_path / f"{split}.csv").read_text().splitlines()))[1:] == [
            [id, id] for id in expected
        ]
        for id, (rows, *_) in expected.items():
            assert arrays[id].dtype == rows.dtype and np.array_equal(arrays[id], rows) and arrays[id].flags.writeable
            assert [list(cue) for cue in zip(*captions[id].values(), strict=True)] == published_cues(dataset)[id]


def test_a_sample_has_several_clips_of_its_video(tmp_path):
    dataset = package.Dataset(write_shards(tmp_path / "shards", {"train": 30, "val": 1}))
    one = package.Samples(dataset, overlapped=True).batch(range(30))
    samples = pickle.loads(pickle.dumps(package.Samples(dataset, overlapped=True, clips_per_video=16)))
    many = next(iter(package.Stream(samples, batch_size=30)))

    assert many["vfeats"].shape == (30, 16, 32, 8) and samples[3]["caps"].shape == (16, 64)
    assert all(np.array_equal(many[key][:, 0] if many[key].ndim > 1 else many[key], one[key]) for key in one)
    for index, clips, masks in zip(many["index"], many["vfeats"], many["vmasks"], strict=True):
        rows = dataset[index][0]
        assert np.array_equal(clips[masks], rows[clips[masks][:, 0].astype(int)])
        assert len(rows) < 32 or len({clip.tobytes() for clip in clips}) > 8
    with pytest.raises(ValueError, match="clips_per_video"):
        package.Samples(dataset, clips_per_video=0)


@pytest.mark.parametrize("rate", [2.5, 0.25])
def test_own_features_become_a_dataset_by_the_manuals_commands(tmp_path, bert, rate):
    rows = features(random_features(tmp_path / "mine", dict.fromkeys("abc", int(20 * rate))))
    (tmp_path / "captions.csv").write_text("id,start,end,caption\n" + "".join(f"{id},8.0,12.0,a {id}\n" for id in rows))
    script = re.search(r"```text\n(echo.*?)```", (ROOT / "docs/exports.md").read_text(), re.DOTALL)[1]
    env = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", script.replace(": 2}", f": {rate}}}")], cwd=tmp_path, env=env, check=True)

    dataset = package.Dataset(tmp_path / "shards")
    sample = package.Samples(dataset)[0]
    id = dataset.ids[sample["index"]]
    assert np.array_equal(sample["vfeats"][sample["vmasks"]], rows[id][int(8 * rate) : int(12 * rate)])
    reelpack("export", tmp_path / "shards", "--format", "lighthouse", "--out", tmp_path / "out")
    expected = rows[id].astype("f4").reshape(10, 5, 8).mean(1) if rate > 1 else rows[id].repeat(2, axis=0)
    assert np.allclose(video_rows(tmp_path / "out", id), expected, atol=1e-6)


@pytest.mark.full
@pytest.mark.parametrize("format", ["webdataset", "parquet", "lighthouse", "univl"])
def test_an_export_holds_only_a_part_of_the_features(tmp_path, format):
    shards = tmp_path / "shards"
    shards.mkdir()
    for split, count in ("train", 400), ("val", 1):
        (shards / f"{split}_meta.pkl").write_bytes(pickle.dumps({0: [f"{split}{n}" for n in range(count)]}))
        np.lib.format.open_memmap(shards / f"{split}_0_data.npy", "w+", "f4", (count * 512, 512))
        np.save(shards / f"{split}_0_starts.npy", np.arange(count + 1) * 512)
    # A child of this process would start out with its peak.
    peak = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:])\n"
    peak += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", peak, BINARY, "export", shards, "--format", format, "--out", tmp_path / "out"]
    assert int(subprocess.check_output(command).split()[-1]) < 210_000
