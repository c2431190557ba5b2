"""S3D's text tower, search, eval, the picture rule and convert, against PyTorch and numpy."""

import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import cues_of, distances, extract, features, record, reelpack, write_json

import retrieval

WORDS = [f"w{number}" for number in range(200)]
TEXT = "cut the onion"


@pytest.fixture(scope="module")
def dictionary(tmp_path_factory):
    path = tmp_path_factory.mktemp("dictionary") / "s3d_dict.npy"
    retrieval.write_dictionary(path, [TEXT, "don't crème a_b 42 we zoom cells", *WORDS])
    return path


@pytest.fixture(scope="module")
def tower(weights, dictionary):
    return retrieval.TextTower(weights, dictionary)


@pytest.fixture
def flags(weights, dictionary):
    return ["--weights", weights, "--dictionary", dictionary]


def save(folder, rows_by_id):
    folder.mkdir(exist_ok=True)
    for id, rows in rows_by_id.items():
        np.save(folder / f"{id}.npy", rows)
    return folder


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def search(*arguments, **options):
    return json.loads(reelpack("search", *arguments, "--json", **options).stdout)


@pytest.mark.parametrize(
    "text",
    [TEXT, "Don't CUT, the-unknown CRÈME a_b 42!", " ".join(WORDS[:15]), " ? ".join(WORDS[:16]), " x ".join(WORDS)],
)
def test_the_text_tower_matches_pytorch(tmp_path, tower, flags, text):
    found = search(save(tmp_path, {"axes": np.eye(512, dtype="f4")}), text, "--top", 512, *flags)
    embedding = [moment["score"] for moment in sorted(found, key=lambda moment: moment["time"])]
    assert np.abs(embedding - tower([text])[0]).max() < 1e-4


def test_search_has_the_top_of_f32_in_features_and_in_shards(tmp_path, tower, flags):
    rng = np.random.default_rng(0)
    rows = {f"-v_{n}": unit(rng.normal(size=(rng.integers(1, 900), 512))).astype("f2") for n in range(30)}
    folder = save(tmp_path / "features", rows)
    reelpack("split", "--features", folder, "--out", tmp_path)
    lists = ["--train", tmp_path / "train.lst", "--val", tmp_path / "val.lst"]
    reelpack("shard", "--features", folder, *lists, "--out", tmp_path / "packed", "--shard-size", 7)
    scores = [(score, id, at) for id in rows for at, score in enumerate(rows[id].astype("f4") @ tower([TEXT])[0])]
    best = [(id, at) for _, id, at in sorted(scores, reverse=True)]

    for place in (folder, tmp_path / "packed"):
        assert [(moment["video"], moment["time"]) for moment in search(place, TEXT, *flags)] == best[:10]
    firsts = [(moment["video"], moment["time"]) for moment in search(folder, TEXT, "--per-video", 1, "-k", 25, *flags)]
    assert firsts == sorted(dict(reversed(best)).items(), key=best.index)[:25]


def test_search_in_a_dataset_shows_captions_and_remembers_the_weights(tmp_path, dataset, dictionary):
    found = search(dataset, "we zoom", "--dictionary", dictionary, "--top", 100)

    captions = {(moment["video"], moment["time"]): moment["caption"] for moment in found}
    assert len(captions) == 10 and captions["fractal", 1] == "on the edge of the set"
    lines = reelpack("search", dataset, "we zoom", "--dictionary", dictionary).stdout.splitlines()
    assert lines[0].split(None, 4) == [
        f"{found[0]['score']:.4f}",
        f"{found[0]['time']:.1f}",
        "s",
        *list(found[0].values())[::3],
    ]

    shutil.copytree(dataset, tmp_path / "copy", ignore=shutil.ignore_patterns("features"))
    weights = (dataset / "features/last_weights.txt").read_text()
    assert search(tmp_path / "copy", "we zoom", "--dictionary", dictionary, "--weights", weights, "-k", 100) == found


def test_search_refuses_what_would_give_wrong_scores(tmp_path, dataset, weights, dictionary, flags):
    other = tmp_path / "other.pth"
    torch.save(torch.load(weights) | {"text_module.fc2.bias": torch.zeros(512)}, other)
    (tmp_path / "cut.npy").write_bytes(dictionary.read_bytes()[:-3])
    pooled = save(tmp_path / "pooled", {"a": np.ones((2, 1024), "f2")})
    for arguments, cause in [
        ((dataset, TEXT, "--dictionary", dictionary, "--weights", other), "made with other weights"),
        ((dataset, TEXT, *flags, "--model", "xclip"), "holds features of s3d"),
        ((dataset, TEXT), "--dictionary"),
        ((dataset, TEXT, "--dictionary", tmp_path / "cut.npy"), "cut.npy: is not a whole"),
        ((dataset, "unheard of", *flags), "none of the words"),
        ((pooled, TEXT, *flags), "reelpack convert"),
    ]:
        assert cause in reelpack("search", *arguments, code=1).stderr


def test_a_bad_feature_file_costs_search_only_itself(tmp_path, flags):
    save(tmp_path, {"good": np.ones((1, 512), "f2"), "nan": np.full((1, 512), np.nan, "f2")})
    (tmp_path / "cut.npy").write_bytes((tmp_path / "good.npy").read_bytes()[:-1])

    run = reelpack("search", tmp_path, TEXT, *flags, code=3)

    assert len(run.stdout.splitlines()) == 1 and "cut.npy" in run.stderr and "nan.npy" in run.stderr


def youcook2(path, videos=60, clips=5):
    rng = np.random.default_rng(0)
    segments = [
        [
            {"segment": [10 * at, 10 * at + 4], "id": at, "sentence": " ".join(rng.choice(WORDS, 5))}
            for at in range(clips)
        ]
        for _ in range(videos)
    ]
    database = {f"-v_{n}": {"subset": "validation", "annotations": own} for n, own in enumerate(segments)}
    write_json(path, {"database": database})
    return database


def evaluate(folder, annotations, flags, *more):
    return json.loads(
        reelpack("eval", "--features", folder, "--annotations", annotations, "--json", *flags, *more).stdout
    )


def test_eval_matches_numpy_and_counts_what_is_missing(tmp_path, tower, flags):
    database, rng = youcook2(tmp_path / "youcookii_annotations_trainval.json"), np.random.default_rng(1)
    rows = {id: rng.normal(size=(42, 512)).astype("f2") for id in list(database)[3:]}
    rows["-v_3"] = rows["-v_3"][:30]
    clips = [(id, clip) for id in rows for clip in database[id]["annotations"] if clip["segment"][0] < len(rows[id])]
    texts = tower([clip["sentence"] for _, clip in clips])
    for (id, clip), text in zip(clips, texts - texts.mean(0), strict=True):
        rows[id][slice(*clip["segment"])] += 0.4 * text
    means = np.stack([rows[id][slice(*clip["segment"])].astype("f4").mean(0) for id, clip in clips])

    scores = evaluate(save(tmp_path / "features", rows), tmp_path, flags)

    expected = retrieval.metrics(texts @ means.T, range(len(clips)))
    assert {name: scores[name] for name in expected} == pytest.approx(expected) and 2 < expected["R@5"] < 98
    assert [scores[name] for name in ("videos", "missing_videos", "clips", "late_clips")] == [60, 3, 283, 2]
    assert (
        "3 of 60 videos missing" in reelpack("eval", "--features", tmp_path, "--annotations", tmp_path, *flags).stdout
    )


def test_planted_matches_score_100_random_features_chance_and_equal_ones_nothing(tmp_path, tower, flags):
    database, rng = youcook2(tmp_path / "mine.json", videos=400, clips=1), np.random.default_rng(1)
    texts = unit(tower([video["annotations"][0]["sentence"] for video in database.values()]))

    def scores(name, rows):
        by_id = {id: row[None].astype("f2") for id, row in zip(database, rows, strict=True)}
        found = evaluate(save(tmp_path / name, by_id), tmp_path / "mine.json", flags)
        return [found[name] for name in ("R@1", "R@5", "R@10", "median_rank")]

    assert scores("planted", texts) == [100, 100, 100, 1]
    assert scores("equal", np.ones((400, 512))) == [0, 0, 0, 400]
    first, _, tenth, median = scores("random", unit(rng.normal(size=(400, 512))))
    assert first < 1.5 and 0.5 < tenth < 5 and 160 < median < 240


def test_the_full_msrvtt_test_ranks_every_caption_against_whole_videos(tmp_path, tower, flags):
    rng = np.random.default_rng(0)
    sentences = [{"video_id": f"video{n % 40}", "caption": " ".join(rng.choice(WORDS, 4))} for n in range(200)]
    listed = [{"video_id": f"video{n}", "split": "test" if n >= 10 else "train"} for n in range(40)]
    write_json(tmp_path / "MSRVTT_data.json", {"videos": listed, "sentences": sentences})
    rows = {f"video{n}": rng.normal(size=(40, 512)).astype("f2") for n in range(40)}
    tested = [(int(s["video_id"][5:]) - 10, s["caption"]) for s in sentences if int(s["video_id"][5:]) >= 10]
    means = np.stack([values.astype("f4").mean(0) for values in rows.values()])[10:]

    scores = evaluate(save(tmp_path / "features", rows), tmp_path, flags, "--test", "msrvtt-full")

    expected = retrieval.metrics(tower([text for _, text in tested]) @ means.T, [own for own, _ in tested])
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert (scores["texts"], scores["clips"]) == (150, 30)


def test_curation_drops_the_cues_that_do_not_match_the_picture(tmp_path, tower, flags):
    match = unit(tower([TEXT]))
    folder = save(tmp_path / "features", {"mixed": np.concatenate([match, -match]), "wrong": -match})
    cues = [(0, 1, TEXT), (1, 2, TEXT + " a@b.org"), (1, 2, "unheard of")]
    tracks = {"mixed": record(*cues), "wrong": record(cues[0], (5, 6, TEXT)), "unfilmed": record(*cues[:1])}
    config = tmp_path / "config.yaml"
    rules = ["min_words", "min_stop_words", "min_alphabetic_share", "min_mean_word_length", "max_repeated_cues"]
    rules += ["max_repeated_cue_characters", *(f"max_top_{n}_gram" for n in (2, 3, 4))]
    limits = dict.fromkeys(rules, "off")
    write_json(config, {"min_picture_match": 0.5, "keep_language": "any", "drop_duplicates": False, "limits": limits})
    command = ["curate", write_json(tmp_path / "in.json", tracks), "--out", tmp_path / "out.pkl", "--config", config]

    run = reelpack(*command, "--features", folder, *flags)

    kept = {id: cues_of(json.loads(track)) for id, track in pickle.loads((tmp_path / "out.pkl").read_bytes()).items()}
    assert kept == {"mixed": [list(cues[0]), list(cues[2])], "unfilmed": [list(cues[0])]}
    listed = (tmp_path / "out.removed.jsonl").read_text()
    removed = [(removal["id"], removal["value"]) for removal in map(json.loads, listed.splitlines())]
    assert removed == [("mixed", -1), ("wrong", -1), ("wrong", "every cue")] and "a@b.org" not in listed
    assert "2 of 3 videos kept" in run.stderr and "2 cues dropped" in run.stderr
    assert "--features" in reelpack(*command, code=2).stderr


def test_released_1024_d_features_convert_to_the_embedding(tmp_path, weights):
    state, pooled = torch.load(weights), torch.rand(5, 1024).half()
    released = {"a.mp4": pooled.numpy(), "-b_c.webm": pooled[:2].numpy(), "unit": F.normalize(pooled.float()).numpy()}
    command = ["convert", "--features", save(tmp_path / "in", released), "--weights", weights, "--out"]

    run = reelpack(*command, tmp_path / "out", code=3)

    expected = F.normalize(F.linear(pooled.float(), state["fc.weight"], state["fc.bias"])).numpy()
    assert distances(tmp_path / "out", {"a": expected, "-b_c": expected[:2]}).max() < 1e-3
    assert "unit.npy: its rows were divided" in run.stderr
    assert "2 videos converted" in reelpack(*command, tmp_path / "out", code=3).stderr
    assert "is there already" in reelpack(*command, save(tmp_path / "theirs", {"a": expected}), code=3).stderr
    assert np.array_equal(np.load(tmp_path / "theirs/a.npy"), expected)
    assert "must not mix" in reelpack(*command, save(tmp_path / "used", {"z": expected}), code=1).stderr


def test_our_pooled_features_convert_to_what_extraction_gives(tmp_path, videos, weights):
    few = ["--fps", 2, "--window", 4, "--precision", "exact"]
    extract(videos, tmp_path / "direct", weights, *few)
    extract(videos, tmp_path / "pooled", weights, *few, "--pooled", "--l2-normalize", 0, "--half-precision", 0)

    reelpack("convert", "--features", tmp_path / "pooled", "--out", tmp_path / "out")

    assert distances(features(tmp_path / "out"), features(tmp_path / "direct")).max() < 1e-3
    assert (tmp_path / "out/manifest.json").read_text() == (tmp_path / "direct/manifest.json").read_text()
