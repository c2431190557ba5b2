"""Written captions in a dataset: its tables, lists, token shards and exports, and reelpack.Pairs."""

import json
import pickle
import random
import shutil
import tarfile

import numpy as np
import pyarrow.parquet
import pytest
import reelpack as package
from support import contents, film, load_shards, published_cues, reelpack
from test_caption_formats import srt, table
from test_written import write
from tokenizers import Tokenizer
from torch.utils.data import DataLoader

SECONDS = {"fox": 2.5, "tram": 6, "wave": 3, "talk": 2}
LONG = " ".join(f"A fox number {number} jumps unhesitatingly." for number in range(20))
EXACTLY_32 = " ".join(["go"] * 32)


def random_captions():
    rng = random.Random(0)
    for _ in range(30):
        start = rng.randrange(24) / 4
        yield "tram", start, start + rng.randrange(12) / 4, " ".join(rng.choices(LONG.split(), k=rng.randint(1, 40)))


CAPTIONS = [
    ("fox", "", "", LONG),
    ("fox", "", "", EXACTLY_32),
    ("wave", 1, 2, "A wave."),
    ("wave", 1, 2, "A wave."),
    ("wave", 1.5, 3, LONG),
    ("wave", 50, 60, "After its end."),
    *random_captions(),
]
# Those that have rows.
EXPECTED = sorted(
    (id, start or 0, SECONDS[id] if end == "" else end, text) for id, start, end, text in CAPTIONS if start != 50
)


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    folder = tmp_path_factory.mktemp("films")
    for seed, (id, seconds) in enumerate(SECONDS.items()):
        film(folder / f"{id}.mp4", seconds, seed)
    return folder


@pytest.fixture(scope="module")
def built(tmp_path_factory, films, weights, bert):
    folder = tmp_path_factory.mktemp("written")
    files = {"clips.csv": table([["video", "start", "end", "caption"], *CAPTIONS]), "talk.srt": srt([[0, 2, LONG]])}
    inputs = ["--videos", films, "--captions", write(folder / "captions", files), "--weights", weights]
    run = reelpack("build", *inputs, "--out", folder / "dataset", "--val-fraction", 0)
    assert "1 taken as speech, and 3 as written captions" in run.stderr
    return folder / "dataset"


@pytest.fixture
def build(tmp_path, built, weights):
    """Builds another dataset, with the features that are there."""
    shutil.copytree(built / "features", tmp_path / "out/features")
    return lambda *options, **more: reelpack("build", "--weights", weights, "--out", tmp_path / "out", *options, **more)


@pytest.fixture(scope="module")
def encode(bert):
    tokenizer = Tokenizer.from_file(str(bert))
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


def videos_table(dataset):
    return {row["id"]: row for row in pyarrow.parquet.read_table(dataset / "videos.parquet").to_pylist()}


def test_tables_and_pickle_have_each_caption_whole_with_its_kind(built):
    cues = published_cues(built)
    assert cues["fox"] == [[0, 2.5, LONG], [0, 2.5, EXACTLY_32]]
    assert sorted((id, *cue) for id in ("fox", "tram", "wave") for cue in cues[id] if cue[0] < 50) == EXPECTED
    rows = pyarrow.parquet.read_table(built / "cues.parquet").to_pylist()
    assert {(row["id"] == "talk", row["kind"]) for row in rows} == {(True, "speech"), (False, "written")}
    assert json.loads(pickle.loads((built / "raw_caption_dedup.pkl").read_bytes())["fox"])["end"] == [2.5, 2.5]
    assert package.Dataset(built).cues("fox") == [(0, 2.5, LONG), (0, 2.5, EXACTLY_32)]
    reelpack("verify", built)


def test_a_long_caption_is_one_row_of_the_shards(built, encode):
    shards = load_shards(built / "shards", "train")
    assert shards["fox"][1].tolist() == [[0, 2.5]] * 2
    assert shards["fox"][2].tolist() == [encode(LONG)[:32], encode(EXACTLY_32)]
    assert len(shards["talk"][1]) > 1, "speech is still divided"


def test_exports_and_token_windows_lose_no_token(built, encode, tmp_path):
    dataset = package.Dataset(built)
    texts = {id: [text for start, _, text in dataset.cues(id) if start < 50] for id in dataset.ids}
    stream = [token for id in dataset.ids for token in [*encode(" ".join(texts[id])), 102]]
    for format in "megatron", "parquet", "webdataset":
        reelpack("export", built, "--format", format, "--out", tmp_path)
    assert np.fromfile(tmp_path / "train.bin", "u2").tolist() == stream
    assert package.TokenWindows(dataset, len(stream) - 1)[0]["input_ids"].tolist() == stream
    for row in pyarrow.parquet.read_table(tmp_path / "train-00000.parquet").to_pylist():
        assert row["id"] == "talk" or row["tokens"] == [encode(text) for text in texts[row["id"]]]
    with tarfile.open(tmp_path / "train-00000.tar") as tar:
        fox = json.load(tar.extractfile(f"{dataset.ids.index('fox'):09}.json"))
    assert (fox["texts"], fox["text_times"]) == ([LONG, EXACTLY_32], [[0, 2.5]] * 2)


def test_a_caption_without_times_waits_for_its_video(tmp_path, films, weights, bert):
    shutil.copy(films / "talk.mp4", write(tmp_path / "in", {"clips.csv": "video,caption\ntalk,Talk.\nfox,A fox.\n"}))
    build = ["build", "--weights", weights, "--out", tmp_path / "out"]
    reelpack(*build, "--videos", tmp_path / "in", "--captions", tmp_path / "in/clips.csv")
    assert published_cues(tmp_path / "out") == {"talk": [[0, 2, "Talk."]], "fox": [[0, None, "A fox."]]}
    reelpack(*build, "--videos", films / "fox.mp4")
    assert published_cues(tmp_path / "out") == {"talk": [[0, 2, "Talk."]], "fox": [[0, 2.5, "A fox."]]}


def test_our_outputs_among_the_videos_are_no_captions(tmp_path, films, weights, bert):
    folder = write(shutil.copytree(films, tmp_path / "in"), {"fox.txt": "A fox.", "about.csv": "id,name\ntram,Tram\n"})
    build = ["build", "--videos", folder, "--weights", weights, "--out", folder / "dataset", "--curate"]
    build += ["--limit=min_side=off", "--limit=max_still_share=off"]
    reelpack(*build)
    before = contents(folder / "dataset")
    for format in "parquet", "webdataset", "nanoset":
        reelpack("export", folder / "dataset", "--format", format, "--out", folder)
    reelpack(*build)
    assert contents(folder / "dataset") == before and list(published_cues(folder / "dataset")) == ["fox"]


def test_a_benchmarks_splits_are_kept_unless_the_metadata_differs(tmp_path, films, build):
    def events(*ids):
        return {id: {"timestamps": [[0, 1]], "sentences": [f"A {id}."]} for id in ids}

    def places():
        return {id: row["split"] or row["left_out"] for id, row in videos_table(tmp_path / "out").items()}

    files = {"train.json": events("fox", "talk"), "val_1.json": events("tram"), "test.json": events("wave")}
    inputs = ["--videos", films, "--captions", write(tmp_path / "annotations", files)]
    build(*inputs)
    assert places() == {"fox": "train", "talk": "train", "tram": "val", "wave": "test_split"}
    build(*inputs, "--metadata", write(tmp_path, {"own.csv": "id,split\nwave,val\n"}) / "own.csv")
    assert places() == {"fox": "train", "talk": "train", "tram": "val", "wave": "val"}


def test_a_test_set_alone_is_a_dataset_too(tmp_path, films, build):
    build("--videos", films, "--captions", write(tmp_path, {"sta_test.txt": "fox 0 1##A fox.\n"}) / "sta_test.txt")
    assert published_cues(tmp_path / "out") == {"fox": [[0, 1, "A fox."]]}


def test_later_builds_read_captions_as_the_first_did(tmp_path, films, build):
    path = write(tmp_path, {"t.csv": "take,short,long\nfox,Fox.,A red fox.\n"}) / "t.csv"
    build("--videos", films, "--captions", path, "--id-column", "take", "--text-column", "long")
    path.write_text("take,short,long\nfox,Fox.,A grey fox.\n")
    build("--videos", films, "--captions", path)
    assert published_cues(tmp_path / "out") == {"fox": [[0, 2.5, "A grey fox."]]}


@pytest.mark.parametrize(("rows", "ids"), [(2, 8), (32, 200)])
def test_pairs_have_the_rows_text_and_tokens_of_each_caption(built, encode, rows, ids):
    dataset = package.Dataset(built)
    pairs = package.Pairs(dataset, max_video_len=rows, max_len=rows + ids)
    samples = [pairs[index] for index in range(len(pairs))]
    assert sorted((dataset.ids[sample["video"]], *sample["times"], sample["text"]) for sample in samples) == EXPECTED
    for sample in samples:
        start, end = sample["times"]
        span = dataset[sample["video"]][0][int(start) : max(int(np.ceil(end)), int(start) + 1)]
        if len(span) > rows:
            span = span[((np.arange(rows) + 0.5) * len(span) / rows).astype(int)]
        assert np.array_equal(sample["vfeats"][sample["vmasks"]], span) and not sample["vfeats"][len(span) :].any()
        assert sample["caps"].shape == (ids,)
        assert sample["caps"][sample["cmasks"]].tolist() == [101, 102, *encode(sample["text"])[: ids - 3], 102]


def test_pairs_stream_blend_and_resume(built):
    dataset = package.Dataset(built)
    pairs = package.Pairs([dataset, dataset], weights=[3, 1], seed=1)
    stream = package.Stream(pairs, batch_size=8)
    batches = list(DataLoader(stream, batch_size=None, num_workers=2))
    texts = [text for batch in batches for text in batch["text"]]
    assert texts == [pairs[index]["text"] for index in range(len(pairs))]
    assert sum(int((batch["source"] == 1).sum()) for batch in batches) == pytest.approx(len(pairs) / 4, abs=1)
    resumed = package.Stream(pickle.loads(pickle.dumps(pairs)), batch_size=5, start=stream.resume_step(batches[2]))
    assert [text for batch in resumed for text in batch["text"]] == texts[24:]
    assert list(next(iter(DataLoader(pairs, batch_size=4)))["text"]) == texts[:4]


def test_pairs_take_speech_only_when_asked(built, dataset):
    assert len(package.Pairs(package.Dataset(built), speech=True)) == len(EXPECTED) + 1
    with pytest.raises(package.DatasetError, match="has no written caption.*speech=True"):
        package.Pairs(package.Dataset(dataset))
