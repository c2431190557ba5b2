"""Lists, shards and tokens."""

import json
import pickle
import random
import shutil

import numpy as np
import pytest
import tokenizers
from support import PREFIX, contents, features, load_shards, random_features, record, reelpack, serve, write_json


def split(folder, out, *options, **more):
    reelpack("split", "--features", folder, "--out", out, *options, **more)
    return [(out / f"{side}.lst").read_text().splitlines() for side in ("train", "val")]


def shard(folder, lists, out, *options, **more):
    return reelpack(
        "shard",
        "--features",
        folder,
        "--train",
        lists / "train.lst",
        "--val",
        lists / "val.lst",
        "--out",
        out,
        *options,
        **more,
    )


def test_the_split_is_seeded_and_near_its_fraction(tmp_path):
    folder = random_features(tmp_path / "features", {f"v{number}": 1 for number in range(3000)})
    train, val = split(folder, tmp_path / "a")
    assert 15 <= len(val) <= 45 and len({*train, *val}) == len(train) + len(val) == 3000
    assert split(folder, tmp_path / "b") == [train, val]
    assert set(split(folder, tmp_path / "c", "--seed", 1)[1]) != set(val)
    assert set(val) < set(split(folder, tmp_path / "a", "--val-fraction", 0.2)[1])


def test_adding_videos_never_moves_one(tmp_path):
    train, val = [], []
    for count in [1, 2, 3, 5, 20, 100, 400]:
        folder = random_features(tmp_path / "features", {f"v{number}": 1 for number in range(count)})
        before, (train, val) = (train, val), split(folder, tmp_path)
        assert (train[: len(before[0])], val[: len(before[1])]) == before
        assert train and (val or count == 1) and len(train) + len(val) == count


def test_videos_and_captions_without_a_partner_are_counted_and_listed(tmp_path):
    folder = random_features(tmp_path / "features", dict.fromkeys(["a", "b", "silent", "blank", "late", "cut"], 2))
    (folder / "cut.npy").write_bytes((folder / "cut.npy").read_bytes()[:-1])
    cues = dict.fromkeys(["a", "b", "cut", "unfilmed"], record((1, 9, "hello"))) | {
        "late": record((2, 3, "x")),
        "blank": record(),
    }
    assert sorted(sum(split(folder, tmp_path, "--captions", write_json(tmp_path / "c.json", cues), code=3), [])) == [
        "a",
        "b",
    ]
    left_out = {
        line["id"]: line["reason"] for line in map(json.loads, (tmp_path / "left_out.jsonl").read_text().splitlines())
    }
    assert left_out == {
        "silent": "no_captions",
        "blank": "no_captions",
        "unfilmed": "no_features",
        "late": "no_cue_in_video",
        "cut": "bad_features",
    }


@pytest.mark.parametrize(
    ("train", "val", "message"),
    [
        ("a\nb\n", "a\n", 'val.lst: the id "a" is in'),
        ("a\n\na\n", "b\n", 'line 3: the id "a" is listed twice'),
        ("a\nmissing\n", "b\n", "missing.npy"),
        ("../features/a\n", "b\n", "contains a slash"),
        ("a\nwide\n", "b\n", "wide.npy: holds <f2 rows of [9]"),
    ],
)
def test_bad_lists_are_refused(tmp_path, train, val, message):
    folder = random_features(tmp_path / "features", {"a": 1, "b": 1})
    random_features(folder, {"wide": 1}, width=9)
    (tmp_path / "train.lst").write_text(train)
    (tmp_path / "val.lst").write_text(val)
    assert message in shard(folder, tmp_path, tmp_path / "shards", code=1).stderr
    assert not list(tmp_path.glob("shards/*meta.pkl"))


def test_lists_as_people_save_them(tmp_path):
    folder = random_features(tmp_path / "features", {"a": 1, "b é": 2, "c": 3})
    (tmp_path / "train.lst").write_text("\n b é \n\na", "utf-16", newline="\r\n")
    (tmp_path / "val.lst").write_text("c\t\n", "utf-8-sig")
    shard(folder, tmp_path, tmp_path / "shards")
    assert [pickle.loads((tmp_path / f"shards/{side}_meta.pkl").read_bytes()) for side in ("train", "val")] == [
        {0: ["b é", "a"]},
        {0: ["c"]},
    ]


def tokenized(tmp_path, cues, *options, rows=1000):
    """The times and unpadded ids of one video's cues."""
    folder = random_features(tmp_path / "features", {"video": rows})
    split(folder, tmp_path)
    shard(folder, tmp_path, tmp_path / "shards")
    captions = write_json(tmp_path / "raw_caption_dedup.json", {"video": record(*cues)})
    run = reelpack("tokenize", "--captions", captions, "--shards", tmp_path / "shards", *options)
    _, times, ids = load_shards(tmp_path / "shards", "train")["video"]
    assert (times.dtype, ids.dtype, ids.shape[1]) == ("<f4", "<i4", 32)
    return times, [row[row != -1].tolist() for row in ids], run.stderr


@pytest.fixture(scope="module")
def encode(bert):
    tokenizer = tokenizers.Tokenizer.from_file(str(bert))
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


def test_token_ids_equal_pythons(tmp_path, encode):
    rng = random.Random(0)
    pieces = [
        "Sauté",
        "naïve",
        "ŒUF",
        "İstanbul",
        "ß",
        "ΟΔΟΣ",
        "洋葱",
        "たまねぎ",
        "한국어",
        "🙂",
        "👩‍🍳",
        "e\u0301",
        "ﬁ",
        "don't",
        "[MASK]",
        "[cls]",
    ]
    pieces += [
        "\x00",
        "\x07",
        "\x1c",
        "\x7f",
        "\x85",
        "\u200b",
        "\u00ad",
        "\ufffd",
        "\u3000",
        "\t",
        "\n",
        " ",
        " ",
        " ",
        "a" * 101,
        "¿",
        "$3.50",
    ]
    texts = ["x" + "".join(rng.choices(pieces, k=rng.randint(1, 3))) for _ in range(3000)]
    # Python's tokenizers 0.x has the tables of Unicode 8, and takes these for other than they are today.
    reclassified = {
        0x61D,
        0x9FD,
        0xA76,
        0xC77,
        0xC84,
        0x166D,
        0x1B4E,
        0x1B4F,
        0x1B7D,
        0x1B7E,
        0x1B7F,
        *range(0x2E43, 0x2E5E),
    }
    codes = sorted({*range(0x3400), *range(0xF900, 0x10000), *range(0x1F300, 0x1FB00)} - reclassified)
    texts += [f"a{chr(code)}b {chr(code)}" for code in codes]
    _, ids, _ = tokenized(tmp_path, [(0, 1, text) for text in texts])
    assert [(text, row) for text, row in zip(texts, ids, strict=True) if row != encode(text)] == []


def test_long_cues_are_divided_between_words_and_lose_nothing(tmp_path, encode):
    words = ["unsweetened", "don't", "vermouth,", "deglaze"] * 12
    cues = [(0, 60, " ".join(words)), (60, 70, "洋" * 70), (99, 99.5, "short"), (100, 101, "after the end")]
    times, ids, messages = tokenized(tmp_path, cues, rows=100)
    assert sum(ids, []) == [id for _, _, text in cues[:3] for id in encode(text)]
    ends, first_cue = np.cumsum([len(row) for row in ids]), len(encode(cues[0][2]))
    assert set(ends[ends <= first_cue]) <= set(np.cumsum([len(encode(word)) for word in words]))
    assert np.allclose(times[ends <= first_cue, 1], 60 * ends[ends <= first_cue] / first_cue)
    assert np.array_equal(times[1:-1, 0], times[:-2, 1])
    assert "2 cues divided" in messages and "1 cue left out for starting after" in messages

    times, ids, _ = tokenized(tmp_path, cues, "--truncate", rows=100)
    assert ids == [encode(text[:96])[:32] for _, _, text in cues] and times.tolist() == [list(cue[:2]) for cue in cues]


def test_a_tokenizer_file_is_named_after_its_folder_or_by_the_user(tmp_path, bert, encode):
    (tmp_path / "bert-base-uncased").mkdir()
    for folder, options in (tmp_path / "bert-base-uncased", []), (tmp_path, ["--tokenizer-name", "bert-base-uncased"]):
        shutil.rmtree(tmp_path / "shards", ignore_errors=True)
        assert tokenized(tmp_path, [(0, 1, "hello")], "--tokenizer", shutil.copy(bert, folder), *options)[1] == [
            encode("hello")
        ]


def test_mmpts_yaml_works_and_the_tokenizer_is_cached(tmp_path, dataset, bert):
    copy = shutil.copytree(dataset, tmp_path / "data", ignore=shutil.ignore_patterns(f"{PREFIX}*"))
    (tmp_path / "hub/bert-base-uncased/resolve/main").mkdir(parents=True)
    shutil.copy(bert, tmp_path / "hub/bert-base-uncased/resolve/main")
    (tmp_path / "how2.yaml").write_text(
        "dataset:\n  bert_name: bert-base-uncased\n  caption_pkl_path: data/raw_caption_dedup.pkl\n"
        "  use_fast: true\n  target_dir: data/shards\n"
    )
    with serve(tmp_path / "hub") as (url, asked):
        for _ in range(2):
            reelpack("tokenize", "how2.yaml", cwd=tmp_path, env={"HF_ENDPOINT": url, "XDG_CACHE_HOME": str(tmp_path)})
    assert len(asked) == len(["HEAD", "GET"]) and contents(copy / "shards") == contents(dataset / "shards")


def test_a_sharded_video_without_a_cue_is_refused(tmp_path, dataset):
    shards = shutil.copytree(dataset / "shards", tmp_path / "shards")
    run = reelpack(
        "tokenize",
        "--captions",
        write_json(tmp_path / "few.json", {"card": record((0, 1, "x"))}),
        "--shards",
        shards,
        code=1,
    )
    assert "has no cue that starts within the video" in run.stderr and contents(shards) == contents(dataset / "shards")


def test_sharding_again_leaves_nothing_of_other_lists(tmp_path, dataset):
    shards = shutil.copytree(dataset / "shards", tmp_path / "shards")
    shard(dataset / "features", dataset, shards, "--shard-size", 3)
    assert (
        not list(shards.glob("*train_1*"))
        and not list(shards.glob(f"{PREFIX}train*"))
        and list(shards.glob(f"{PREFIX}val*"))
    )


def test_mmpts_own_shards_are_reproduced(tmp_path, real_data, bert):
    theirs, ours, captions = real_data / "mmpt_output", tmp_path / "shards", tmp_path / "raw_caption_dedup.pkl"
    reelpack("dedup", theirs / "raw_caption.json", "--method", "mmpt", "--seed", 0, "--out", captions)
    shard(theirs / "features", theirs, ours, "--shard-size", 4)
    reelpack("tokenize", "--captions", captions, "--shards", ours, "--truncate")
    our_notes = {f"{PREFIX}made_with.json", f"{PREFIX}made_with.tokenizer.json"}
    assert contents(ours).keys() == contents(theirs / "shards").keys() | our_notes
    for (name, a), b in zip(features(ours).items(), features(theirs / "shards").values(), strict=True):
        assert a.dtype == b.dtype and np.array_equal(a, b), name
    for name in "train_meta.pkl", "val_meta.pkl":
        assert pickle.loads((ours / name).read_bytes()) == pickle.loads((theirs / "shards" / name).read_bytes())
    reelpack("verify", theirs)


def test_lists_that_are_there_before_the_first_build_are_obeyed(library):
    library.out.mkdir()
    (library.out / "train.lst").write_text("c\n")
    (library.out / "val.lst").write_text("b\na\n")
    library.build(*library.batch("videos", a="red", b="green", c="blue"))
    assert list(library.sides().items()) == [("c", "train"), ("b", "val"), ("a", "val")]
