"""`curate`, and the splits that keep near-duplicates and benchmarks apart."""

import json
import pickle
import random
import shutil
from collections import Counter

import pytest
from support import contents, random_features, record, reelpack, write_json

NOUNS = [
    "onion",
    "table",
    "hammer",
    "garden",
    "window",
    "bottle",
    "carrot",
    "paper",
    "engine",
    "basket",
    "pillow",
    "ladder",
    "mirror",
    "candle",
    "bucket",
]
VERBS = ["clean", "move", "paint", "hold", "turn", "wash", "lift", "press", "check", "cover", "measure", "carry"]
LINKS = ["and then", "so that you can", "before you", "with care, and", "because we have to", "while they", "until we"]


def speech(seed, cues=40):
    rng = random.Random(seed)
    return [f"{rng.choice(LINKS)} {rng.choice(VERBS)} the {rng.choice(NOUNS)} {rng.choice(NOUNS)}" for _ in range(cues)]


def timed(lines, step=2):
    return record(*((step * at, step * at + 2, line) for at, line in enumerate(lines)))


def reupload(lines):
    """As another recogniser run gives it: other case and punctuation, and one cue different."""
    return [line.upper() + "." for line in lines[:-1]] + ["please subscribe"]


def curate(tmp_path, captions, *options):
    run = reelpack("curate", write_json(tmp_path / "in.json", captions), "--out", tmp_path / "out.json", *options)
    removed = {
        line["id"]: (line["rule"], line["value"])
        for line in map(json.loads, (tmp_path / "out.removed.jsonl").read_text().splitlines())
    }
    kept = json.loads((tmp_path / "out.json").read_text())
    assert sorted([*kept, *removed]) == sorted(captions)
    return kept, removed, run.stderr


GERMAN = [
    f"jetzt schneiden wir die {noun} und geben sie danach {how} in den Topf"
    for noun in ("Zwiebel", "Möhre", "Gurke")
    for how in ("ganz", "schnell")
]


def test_each_rule_removes_its_kind_and_names_its_value(tmp_path):
    (tmp_path / "blocked.txt").write_text("Secret  Sauce\r\n\r\nass\r\n", "utf-8-sig")
    captions = {
        "good": timed([*speech(0), "pass the glass"]),
        "music": timed(["[Music]"] * 9 + ["oh"]),
        "sparse": timed(speech(1, 20), step=40),
        "short": timed(speech(2, 3)),
        "german": timed(GERMAN),
        "numbers": timed([f"{line} {at}00 {at}11 {at}22" for at, line in enumerate(speech(3))]),
        "loop": timed(speech(4, 20) + ["thank you for watching"] * 20),
        "blocked": timed([*speech(5), "add the SECRET", "sauce!"]),
        "copy": timed(reupload([*speech(0), "pass the glass"])),
    }
    kept, removed, messages = curate(tmp_path, captions, "--block-list", tmp_path / "blocked.txt")
    assert kept == {"good": captions["good"]}
    assert removed.pop("copy")[1]["of"] == "good" and removed.pop("numbers")[0] == "min_alphabetic_share"
    assert removed == {
        "music": ("max_music_share", 0.9),
        "sparse": ("min_coverage", round(40 / 762, 4)),
        "short": ("min_words", len(" ".join(speech(2, 3)).split())),
        "german": ("language", "deu"),
        "loop": ("max_repeated_cues", 19 / 40),
        "blocked": ("block_list", "secret sauce"),
    }
    assert "1 of 9 videos kept" in messages and "near_duplicate" in messages and "11.1%" in messages


def gopher_repetition(text, n):
    words = text.split()
    if n < 5:
        gram, count = Counter(" ".join(words[at : at + n]) for at in range(len(words) - n + 1)).most_common(1)[0]
        return len(gram) * count / len(text) if count > 1 else 0
    seen, at, repeated = set(), 0, 0
    while at + n <= len(words):
        gram = "".join(words[at : at + n])
        at, repeated = (at + n, repeated + len(gram)) if gram in seen else (at + 1, repeated)
        seen.add(gram)
    return repeated / len(text)


@pytest.mark.parametrize("n", range(2, 11))
def test_repetition_values_match_python(tmp_path, n):
    names = {n: f"max_top_{n}_gram" if n < 5 else f"max_repeated_{n}_grams" for n in range(2, 11)}
    limits = [f"--limit={name}={-1 if other == n else 'off'}" for other, name in names.items()]
    lines = {str(seed): speech(seed, 60) + speech(seed, seed) for seed in range(8)}
    _, removed, _ = curate(tmp_path, {id: timed(text) for id, text in lines.items()}, *limits)
    assert removed == {
        id: (names[n], pytest.approx(gopher_repetition(" ".join(text), n), abs=1e-4)) for id, text in lines.items()
    }


def test_thresholds_and_languages_come_from_the_config(tmp_path):
    limits = "limits:\n  min_words: 5\n  min_stop_words: 1\n"
    limits += "  max_top_2_gram: off\n  max_top_3_gram: 1\n  max_top_4_gram: 1\n"
    (tmp_path / "c.yaml").write_text("shard_size: 9\ncurate: true\nkeep_language: [en, de]\n" + limits)
    captions = {"short": timed(speech(2, 3)), "german": timed(GERMAN[:1] + ["das riecht schon sehr gut"])}
    assert curate(tmp_path, captions, "--config", tmp_path / "c.yaml")[1] == {}
    assert len(curate(tmp_path, captions, "--config", tmp_path / "c.yaml", "--limit", "min_words=99")[1]) == 2


def test_contacts_are_masked_and_quantities_are_not(tmp_path):
    contacts = {"write to Jo.Doe+x@mail.example.org.": "write to [email].", "打13812345678吧": "打[phone]吧"}
    for number in (
        "555-010-4477",
        "(555) 010 4477",
        "1-800-555-0199",
        "+44 20 7946 0958",
        "020 7946 0958",
        "5550104477",
        "+1 (555) 010-4477",
    ):
        contacts[f"call {number} now"] = "call [phone] now"
    harmless = [
        "bake at 350 375 400",
        "from 1990 1991 1992",
        "on 2024-01-15 at 10:30",
        "1,000,000,000 or 3.14159265",
        "@home 500-1000 rpm",
    ]
    kept, _, messages = curate(tmp_path, {"a": timed([*contacts, *harmless, *speech(0, 80)])})
    assert kept["a"]["text"][: len(contacts) + len(harmless)] == [*contacts.values(), *harmless]
    assert "1 e-mail, 8 phone" in messages


def test_the_licence_allow_list_matches_whole_names(tmp_path):
    licences = {
        "youtube": "Creative Commons Attribution license (reuse allowed)",
        "open": "cc by",
        "limited": "CC BY-NC",
        "none": None,
    }
    for id, licence in licences.items():
        write_json(tmp_path / f"{id}.info.json", {"license": licence})
    captions = {id: timed(speech(id)) for id in [*licences, "missing"]}
    _, removed, _ = curate(tmp_path, captions, "--info", tmp_path, "--licence", "cc-by", "--licence", "CC BY")
    assert removed == {"limited": ("licence", "CC BY-NC"), "none": ("licence", None), "missing": ("licence", None)}


def test_minhash_matches_as_often_as_theory_says(tmp_path):
    rng, captions = random.Random(0), {}
    for number in range(600):
        words = ["".join(rng.choices("abcdefgh", k=6)) for _ in range(208)]
        # Of 100 5-grams each, the pair shares this many.
        shared = [50, 82, 95][number % 3]
        captions |= {
            f"{number}a": timed([" ".join(words[:104])]),
            f"{number}b": timed([" ".join(words[: shared + 4] + words[108 + shared :])]),
        }
    _, removed, _ = curate(tmp_path, captions, "--keep-language", "any", "--limit", "min_stop_words=off")
    assert all(
        rule == "near_duplicate" and value["of"] == id.replace("b", "a") for id, (rule, value) in removed.items()
    )
    for kind, shared in enumerate([50, 82, 95]):
        chance = 1 - (1 - (shared / (200 - shared)) ** 8) ** 14
        assert sum(int(id[:-1]) % 3 == kind for id in removed) / 200 == pytest.approx(
            chance, abs=0.02 + 3 * (chance * (1 - chance) / 200) ** 0.5
        )


def sides(tmp_path, lines_by_id, *options):
    features = random_features(tmp_path / "features", dict.fromkeys(lines_by_id, 99), width=1)
    captions = write_json(tmp_path / "captions.json", {id: timed(lines) for id, lines in lines_by_id.items()})
    reelpack(
        "split", "--features", features, "--captions", captions, "--out", tmp_path, "--val-fraction", 0.5, *options
    )
    found = {id: side for side in ("train", "val") for id in (tmp_path / f"{side}.lst").read_text().splitlines()}
    left_out = [json.loads(line) for path in tmp_path.glob("left_out.jsonl") for line in path.read_text().splitlines()]
    return found | {line["id"]: line["reason"] for line in left_out}


def test_near_duplicates_stay_on_one_side(tmp_path):
    videos = {f"v{number}": speech(number) for number in range(40)}
    videos |= {f"early{number}": reupload(speech(number)) for number in range(20)}
    before = sides(tmp_path, videos)
    after = sides(tmp_path, videos | {f"late{number}": reupload(speech(number)) for number in range(40)})
    assert before.items() <= after.items() and set(before.values()) == {"train", "val"}
    assert all(side == after["v" + id.lstrip("vearlyt")] for id, side in after.items())


def test_a_newcomer_that_bridges_both_sides_is_left_out(tmp_path):
    (tmp_path / "train.lst").write_text("a\n")
    (tmp_path / "val.lst").write_text("b\n")
    found = sides(tmp_path, {"a": speech(0), "b": reupload(speech(0)), "bridge": speech(0)})
    assert found == {"a": "train", "b": "val", "bridge": "bridges_splits"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("val_list.txt", "405/-test_1\r\n\r\n405/other\r\n"),
        ("list.txt", "https://www.youtube.com/watch?v=-test_1&t=3\n"),
        ("files.lst", "-test_1.mp4"),
        ("clips.csv", 'end;start;text;video_id\n60;47;"a; b";-test_1\n'),
        ("annotations.json", '{"database": {"-test_1": {"subset": "validation"}}}'),
    ],
)
def test_a_benchmarks_videos_and_their_copies_stay_out(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    videos = {"-test_1": speech(0), "copy": reupload(speech(0)), "Soup [-test_1]": speech(1), "60": speech(2)}
    sides(tmp_path, videos)
    found = sides(tmp_path, videos, "--exclude", tmp_path / name)
    assert found.pop("60") in ("train", "val")
    assert found == {"-test_1": "excluded", "Soup [-test_1]": "excluded", "copy": "duplicate_of_excluded"}


def test_real_benchmark_lists_are_understood(tmp_path, real_data):
    names = [
        "youcook/val_list.txt",
        "youcook/validation_youcook.csv",
        "youcook/youcookii_annotations_trainval.json",
        "msrvtt/MSRVTT_JSFUSION_test.csv",
    ]
    for name in names:
        found = sides(
            tmp_path,
            {"xHr8X2Wpmno": ["a"], "video9770": ["b"], "mine": ["c"]},
            "--exclude",
            real_data / "downstream" / name,
        )
        assert [id for id, side in found.items() if side == "excluded"] == [
            "video9770" if "msrvtt" in name else "xHr8X2Wpmno"
        ]


def test_build_curates_only_when_asked(tmp_path, dataset, sample_set, weights):
    out = shutil.copytree(dataset, tmp_path / "dataset")
    lines = {
        "card": ["mail me@example.org", *speech(0)],
        "cells": speech(1),
        "fractal": ["[Music]"],
        "portrait": speech(2),
        "eval": reupload(speech(2)),
    }
    captions = write_json(tmp_path / "c.json", {id: timed(text) for id, text in lines.items()})
    (tmp_path / "benchmark.txt").write_text("eval\n")
    command = ["build", "--videos", sample_set / "videos", "--captions", captions, "--out", out, "--weights", weights]
    assert "add --curate" in reelpack(*command, "--limit", "min_words=1", code=2).stderr

    reelpack(*command, "--curate", "--exclude", tmp_path / "benchmark.txt")
    assert sorted((out / "train.lst").read_text().split() + (out / "val.lst").read_text().split()) == ["card", "cells"]
    assert json.loads(pickle.loads((out / "raw_caption_dedup.pkl").read_bytes())["card"])["text"][0] == "mail [email]"
    assert "| curate: removed: max_music_share | 1 |" in (out / "DATASET_CARD.md").read_text()
    reelpack("verify", out)

    reelpack("restore", out, "eval")
    reelpack(*command, "--curate=0")
    assert len((out / "train.lst").read_text().split() + (out / "val.lst").read_text().split()) == 4
    assert not [name for name in contents(out) if "curated" in name or "removed" in name]
