"""A dataset grows, remembers its settings, and is replaced whole or not at all."""

import json
import os
import random
import shutil
import signal
import subprocess
import threading

import numpy as np
import pytest
import reelpack as package
import tokenizers
from library import same_rows
from support import PREFIX, contents, items, load_shards, reelpack, start, wait_for

LAX = ["--curate", "--keep-language", "any", "--limit", "min_words=off", "--limit", "min_stop_words=off"]
LAX += [word for n in (2, 3, 4) for word in ("--limit", f"max_top_{n}_gram=off")]
LAX += ["--limit", "min_duration=off", "--limit", "min_side=off"]


def test_a_second_batch_joins_the_first(library):
    first = library.batch("one", a="red", b="green")
    library.build(*first)
    sides, rows = library.sides(), library.rows("a")
    shutil.move(library.folder / "one", library.folder / "away")
    library.build(*library.batch("two", 2, c="blue", d="white"))

    assert library.texts() == library.published() == {"a": "red", "b": "green", "c": "blue", "d": "white"}
    assert library.sides().items() >= sides.items() and np.array_equal(library.rows("a"), rows)
    sources = json.loads((library.out / "manifest.json").read_text())["sources"]
    assert sources["videos"] == ["one", "two"] and sources["captions"] == "one.json, two.json"
    reelpack("verify", library.out)

    before = contents(library.out)
    assert "is not there" in library.build(*first).stderr
    library.build()
    assert contents(library.out) == before


def test_giving_captions_again_updates_only_their_own_videos(library):
    first = library.batch("one", a="red", b="green", c="black")
    library.build(*first)
    library.build(*library.batch("two", 3, d="blue"))
    library.captions("one", a="pink", b="green")
    library.build(*first)
    assert library.texts() == {"a": "pink", "b": "green", "d": "blue"}
    assert library.videos()["c"]["left_out"] == "no_captions"


def test_captions_wait_for_videos_that_come_later(library):
    library.put("one/a.mp4", 0)
    library.build("--videos", library.folder / "one", "--captions", library.captions("all", a="red", b="green"))
    library.put("two/b.mp4", 1)
    library.build("--videos", library.folder / "two")
    assert library.texts() == {"a": "red", "b": "green"}


def test_a_refused_or_failed_build_changes_nothing_and_unmasks_nothing(library):
    batch = library.batch("one", a="write today about onions please ann.lee@example.com", b="green garden")
    library.build(*batch, *LAX)
    assert "[email]" in library.published()["a"]
    before = contents(library.out, skip=())
    library.captions("one", a="now mail about butter here bob@example.com", b="white paper")
    (library.folder / "wrong.csv").write_text("id,label\nnobody,1\n")
    mistakes = [["--fps", 15], ["--tokenizer", "missing.json"], ["--metadata", library.folder / "wrong.csv"]]
    for mistake in mistakes:
        library.build(*batch, "--curate=0", *mistake, code=1)
        assert contents(library.out, skip=()) == before, mistake

    library.build(*batch)
    assert library.published()["a"] == "now mail about butter here [email]"


def test_a_rebuild_goes_on_with_the_recorded_settings(library, bert):
    flags = ["--fps", 16, "--pooled", "--half-precision", 0, "--shard-size", 1, "--val-fraction", 0.5, "--truncate"]
    block_list = library.folder / "blocked.txt"
    block_list.write_text("forbidden\n")
    copy = shutil.copytree(bert.parent, library.folder / "bert-base-uncased")
    library.build(
        *library.batch("one", a="red", b="green"), *flags, *LAX, "--block-list", block_list, "--tokenizer", copy
    )
    settings = json.loads((library.out / "manifest.json").read_text())["settings"]
    block_list.unlink()
    shutil.rmtree(copy)

    library.build(*library.batch("two", 2, c="blue", d="forbidden"), env={"XDG_CACHE_HOME": str(library.folder)})
    assert json.loads((library.out / "manifest.json").read_text())["settings"] == settings
    assert library.rows("c").dtype == "f4" and library.rows("c").shape[1] == 1024
    assert library.videos()["d"]["left_out"] == "curated"
    assert "fps is 16" in library.build("--preset", "mmpt", code=1).stderr


def test_a_folder_without_captions_becomes_a_dataset_of_features(library):
    for picture, id in enumerate("abc"):
        library.put(f"videos/{id}.mp4", picture)
    run = library.build("--videos", library.folder / "videos", "--tokenizer", "never/loaded.json")
    assert "features alone" in run.stderr and "tfeat_dir" not in run.stdout
    assert sorted(library.sides()) == ["a", "b", "c"] and library.table("cues") == []
    dataset = package.Dataset(library.out)
    assert dataset.texts(0) == [] and dataset.video(0)["source"] == f"{dataset.ids[0]}.mp4"
    reelpack("verify", library.out)
    for format in "parquet", "webdataset":
        reelpack("export", library.out, "--format", format, "--out", library.folder / format)

    library.build("--captions", library.captions("later", a="red", b="green"))
    assert library.texts() == {"a": "red", "b": "green"}
    reelpack("report", library.out)
    page = (library.out / "report.html").read_text()
    assert all(f"<code>{id}</code>" in page for id in "abc")


def test_feature_files_that_are_lost_come_back_from_the_shards(library):
    library.build(*library.batch("one", a="red", b="green"))
    rows = library.rows("a")
    shutil.rmtree(library.out / "features")
    shutil.rmtree(library.folder / "one")
    assert "restored from the shards" in library.build(*library.batch("two", 2, c="blue")).stderr
    assert library.texts() == {"a": "red", "b": "green", "c": "blue"} and np.array_equal(library.rows("a"), rows)


def write_tokenizer(path, words):
    path.parent.mkdir(exist_ok=True)
    vocabulary = {word: number for number, word in enumerate(["[UNK]", *words])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.save(str(path))
    return path


def tokenize(library, tokenizer, captions="dataset/raw_caption_dedup.pkl", **options):
    inputs = ["--captions", library.folder / captions, "--shards", library.out / "shards"]
    return reelpack("tokenize", *inputs, "--tokenizer", tokenizer, **options)


def test_another_tokenizers_shards_are_kept_up(library):
    library.build(*library.batch("one", a="red", b="green"))
    other = write_tokenizer(library.folder / "words2.5/tokenizer.json", ["red", "green", "blue"])
    tokenize(library, other)
    tokenize(library, other, "one.json")
    other.unlink()
    before = contents(library.out / "shards")
    library.build()
    assert contents(library.out / "shards") == before

    run = library.build(*library.batch("two", 2, c="blue"))
    prefix = "raw_caption_dedup.words2.5."
    videos = load_shards(library.out / "shards", "train", prefix) | load_shards(library.out / "shards", "val", prefix)
    assert {id: tokens[0, 0] for id, (_, _, tokens) in videos.items()} == {"a": 1, "b": 2, "c": 3}
    assert "one.words2.5.* no longer fit" in run.stderr and not list(library.out.glob("shards/one.*"))
    assert package.Dataset(library.out).prefix == PREFIX
    export = ["export", library.out, "--format", "megatron", "--prefix", prefix, "--out", library.folder / "tokens"]
    assert '"words2.5"' in reelpack(*export, code=1).stderr
    reelpack("verify", library.out)


def test_tokenizers_of_one_name_do_not_overwrite_each_other(library):
    library.build(*library.batch("one", a="red", b="green"))
    tokenize(library, write_tokenizer(library.folder / "local/first.json", ["red"]))
    before = contents(library.out)
    second = write_tokenizer(library.folder / "local/second.json", ["green"])
    assert "--tokenizer-name" in tokenize(library, second, code=1).stderr
    assert "--tokenizer-name" in library.build("--tokenizer", second, code=1).stderr
    assert "--tokenizer-name" in library.build("--tokenizer", second, "--tokenizer-name", PREFIX[18:-1], code=1).stderr
    assert contents(library.out) == before


def test_datasets_of_other_weights_or_tokenizers_are_not_blended(library):
    library.build(*library.batch("one", a="red", b="green"))
    for keys, word in (["extract", "weights"], "model"), (["tokenize"], "tokenizer"):
        other = shutil.copytree(library.out, library.folder / word)
        manifest = json.loads((other / "manifest.json").read_text())
        settings = manifest["settings"]
        for key in keys:
            settings = settings[key]
        package.Samples([package.Dataset(library.out), package.Dataset(other)])
        settings["sha256"] = "0" * 64
        (other / "manifest.json").write_text(json.dumps(manifest))
        with pytest.raises(ValueError, match=f"differ in {word}"):
            package.Samples([package.Dataset(library.out), package.Dataset(other)])


def test_our_outputs_among_the_videos_are_not_captions(library):
    for picture, (id, text) in enumerate({"a": "red", "b": "green"}.items()):
        library.put(f"videos/{id}.mp4", picture)
        (library.folder / f"videos/{id}.vtt").write_text(f"WEBVTT\n\n00:00.000 --> 00:01.000\n{text}\n")
    library.out = library.folder / "videos/dataset"
    library.build("--videos", library.folder / "videos")
    for format in "parquet", "webdataset", "nanoset":
        reelpack("export", library.out, "--format", format, "--out", library.folder / "videos")
    library.build("--videos", library.folder / "videos")
    assert library.published() == {"a": "red", "b": "green"}


def test_commands_that_take_features_take_the_dataset(library):
    library.build(*library.batch("one", a="red", b="green"))
    work, captions = library.folder / "work", library.folder / "one.json"
    reelpack("split", "--features", library.out, "--out", work)
    reelpack(
        "shard", "--features", library.out, "--train", work / "train.lst", "--val", work / "val.lst", "--out", work
    )
    (id,) = (work / "val.lst").read_text().split()
    assert np.array_equal(items(work / "val_0")[0], library.rows(id))
    assert "of video" in reelpack("dedup", captions, "--features", library.out, "--out", work / "d.pkl").stderr
    reelpack("curate", captions, "--features", library.out, "--out", work / "c.pkl")
    assert "nothing to convert" in reelpack("convert", "--features", library.out, "--out", work / "f", code=1).stderr


def test_a_reader_gets_one_whole_generation(library):
    """Each build has its own words and its own shard size, so any mix of two shows."""
    ids = [f"v{number}" for number in range(6)]
    batch = library.batch("one", **dict.fromkeys(ids, "one"))
    library.build(*batch, "--shard-size", 1)
    words = {1: "one", 2: "two", 3: "three"}
    done, seen = threading.Event(), set()

    def rebuild():
        try:
            for size in [2, 3, 1] * 4:
                library.captions("one", **dict.fromkeys(ids, words[size]))
                library.build(*batch, "--shard-size", size)
        finally:
            done.set()

    builder = threading.Thread(target=rebuild)
    builder.start()
    while not done.is_set():
        dataset = package.Dataset(library.out)
        (word,) = {dataset.texts(index)[0] for index in range(len(dataset))}
        assert {int(tokens[0, 0]) for _, _, tokens in dataset} == {library.tokenizer.token_to_id(word)}
        seen.add(word)
    builder.join()
    assert seen == set(words.values())


def test_a_caller_cannot_change_the_ids(dataset):
    opened = package.Dataset(dataset)
    ids = list(opened.ids)
    for change in lambda it: it.reverse(), lambda it: it.append("x"), lambda it: it.__setitem__(0, "x"):
        with pytest.raises((TypeError, AttributeError)):
            change(opened.ids)
    assert opened.ids == ids


def test_what_a_build_writes_is_linear_in_its_shards(library):
    library.build(*library.batch("seed", a="red"))
    clip, rows = (library.folder / "seed/a.mp4").read_bytes(), np.load(library.out / "features/a.npy")

    def bytes_written(count):
        folder, ids = library.folder / f"videos{count}", [f"v{number}" for number in range(count)]
        folder.mkdir()
        library.out = library.folder / f"dataset{count}"
        (library.out / "features").mkdir(parents=True)
        for number, id in enumerate(ids):
            (folder / f"{id}.mp4").write_bytes(clip + b"\0\0\0\x0cfree" + number.to_bytes(4))
            np.save(library.out / f"features/{id}.npy", rows)
        captions = library.captions("all", **dict.fromkeys(ids, "red"))

        def written():
            return int(dict(line.split(": ") for line in open("/proc/self/io"))["wchar"])  # noqa: SIM115

        before = written()
        library.build("--videos", folder, "--captions", captions, "--shard-size", 1)
        return written() - before

    assert bytes_written(160) < 5 * bytes_written(40)


def test_a_waiting_build_says_so_and_ends_on_sigterm(library):
    batch = library.batch("one", a="red", b="green")
    library.build(*batch)
    folder = os.open(library.out, os.O_RDONLY)
    subprocess.run(["flock", str(folder)], pass_fds=[folder], check=True)
    waiting = start("build", "--out", library.out, *batch)
    assert "Waiting for another build" in waiting.stderr.readline()
    waiting.terminate()
    waiting.communicate(timeout=5)
    os.close(folder)
    assert waiting.returncode == 128 + signal.SIGTERM


def test_machines_that_start_together_need_no_locks(library, without_locks):
    batch = library.batch("one", a="red", b="green", c="blue")
    recipes = [["--window", 2], ["--window", 2], ["--window", 2], ["--window", 4]]
    common = ["extract", *batch[:2], "--out", library.out, "--weights", library.weights]
    runs = [start(*common, *recipe, env=without_locks) for recipe in recipes]
    codes = [(run.communicate(), run.returncode)[1] for run in runs]
    window = json.loads((library.out / "manifest.json").read_text())["settings"]["window"]
    assert codes == [int(recipe[1] != window) for recipe in recipes]
    assert {len(np.load(path)) for path in library.out.glob("*.npy")} == {4 // window}
    assert not list(library.out.glob(".*"))


def test_builds_that_overlap_lose_nothing_without_locks(library, without_locks):
    ids = [f"v{number}" for number in range(4)]
    library.build(*library.batch("one", **dict.fromkeys(ids, "old")))
    rng, expected = random.Random(0), dict.fromkeys(ids, "old")
    for word in "red", "green", "blue", "white", "black":
        runs = {}
        for id in ids:
            captions = library.captions(f"for_{id}", **{id: word})
            runs[id] = start("build", "--out", library.out, "--captions", captions, env=without_locks)
            wait_for(lambda: rng.random() < 0.1)
        for id, run in runs.items():
            messages = run.communicate()[1]
            assert run.returncode == 0 or "another build of it has begun" in messages, messages
            expected |= {id: word} if run.returncode == 0 else {}
        assert library.texts() == expected
        reelpack("verify", library.out)
    assert same_rows(library.rows("v0"), np.load(library.out / "features/v0.npy"))
