"""`videos.parquet`, `cues.parquet`, the user's metadata, and text and provenance wherever data leaves."""

import json
import pickle
import resource
import shutil
import subprocess
import tarfile

import pyarrow.parquet
import pytest
import reelpack as package
from library import everything_in
from support import contents, cues_of, reelpack, write_json


def test_the_tables_agree_with_ffprobe_and_with_mmpts_files(dataset, videos):
    table = pyarrow.parquet.read_table(dataset / "videos.parquet").to_pylist()
    listed = [(id, side) for side in ("train", "val") for id in (dataset / f"{side}.lst").read_text().splitlines()]
    assert [(row["id"], row["split"]) for row in table] == listed
    for row in table:
        command = ["ffprobe", "-v", "error", "-show_streams", "-show_format", "-of", "json", videos / row["source"]]
        found = json.loads(subprocess.check_output(command))
        (track,) = (stream for stream in found["streams"] if stream["codec_type"] == "video")
        assert [row[name] for name in ("width", "height", "codec")] == [
            track[name] for name in ("width", "height", "codec_name")
        ]
        assert row["duration"] == pytest.approx(float(found["format"]["duration"]), abs=0.1)
        assert row["has_audio"] == (len(found["streams"]) > 1) and row["left_out"] is None

    captions = pickle.loads((dataset / "raw_caption_dedup.pkl").read_bytes())
    expected = [[id, *cue, "raw_caption.json"] for id, _ in listed for cue in cues_of(json.loads(captions[id]))]
    cues = pyarrow.parquet.read_table(dataset / "cues.parquet").to_pylist()
    assert [[cue[name] for name in ("id", "start", "end", "text", "source")] for cue in cues] == expected


ROWS = [
    {"file_name": "a.mp4", "label": 3, "split": "Validation", "duration": 9.5},
    {"file_name": "b.mp4", "label": 4, "split": "train", "duration": 1.0},
    {"file_name": "c.mp4", "label": 5, "split": "test", "duration": 2.0},
    {"file_name": "elsewhere.mp4", "label": 6, "split": "train", "duration": 2.0},
]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_metadata_adds_columns_and_its_split_is_obeyed(library, kind):
    table = library.folder / f"labels.{kind}"
    if kind == "csv":
        table.write_text("\n".join(",".join(map(str, row)) for row in [ROWS[0], *(row.values() for row in ROWS)]))
    elif kind == "jsonl":
        table.write_text("\n".join(map(json.dumps, ROWS)))
    else:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), table)
    batch = library.batch("videos", a="red", b="green", c="blue")
    (library.folder / "videos/broken.mp4").write_text("")
    write_json(library.folder / "videos/a.info.json", {"title": "=1+1", "license": "CC0", "formats": [{}]})
    assert "1 row of labels" in library.build(*batch, "--metadata", table, "--val-fraction", 0, code=3).stderr
    library.build()

    videos = library.videos()
    assert library.sides() == {"a": "val", "b": "train"} and videos["c"]["left_out"] == "test_split"
    assert [videos["a"][name] for name in ("label", "title", "licence", "metadata_duration")] == [3, "=1+1", "CC0", 9.5]
    assert [videos["broken"][name] for name in ("rows", "split", "left_out", "failure")] == [0, None, "failed", "empty"]


def test_not_even_the_metadata_puts_one_file_on_both_sides(library):
    batch = library.batch("videos", a="red", b="green", c="blue")
    library.put("videos/b.mp4", 0)
    table = library.folder / "split.csv"
    table.write_text("id,split\na,val\nb,train\nc,holdout\n")
    assert 'the video "c" has the split "holdout"' in library.build(*batch, "--metadata", table, code=1).stderr
    assert not library.out.exists()
    table.write_text("id,split\na,val\nb,train\nc,train\n")
    library.build(*batch, "--metadata", table)
    assert library.sides() == {"a": "val", "c": "train"} and library.videos()["b"]["left_out"] == "copy_of_held_out"


def test_text_and_provenance_leave_with_the_data_and_stay_masked(library):
    batch = library.batch("videos", a="Write to ann@example.com", b="Green")
    (library.folder / "meta.csv").write_text("id,split,title\na,train,By ann@example.com\nb,val,Other\n")
    rules = ["min_duration", "min_side", "min_words", "min_stop_words", "max_top_2_gram", "max_top_3_gram"]
    lax = [word for rule in rules for word in ("--limit", f"{rule}=off")]
    library.build(*batch, "--metadata", library.folder / "meta.csv", "--curate", "--keep-language", "any", *lax)
    expected = {"id": "a", "source": "a.mp4", "title": "By [email]", "codec": "h264"}

    dataset = package.Dataset(library.out)
    assert (
        dataset.texts(0) == dataset.texts("a") == ["Write to [email]"] and dataset.video(0).items() >= expected.items()
    )
    exported = library.folder / "exported"
    for format in "parquet", "webdataset":
        reelpack("export", library.out, "--format", format, "--out", exported)
    (row,) = pyarrow.parquet.read_table(exported / "train-00000.parquet").to_pylist()
    with tarfile.open(exported / "train-00000.tar") as tar:
        (described,) = (json.load(tar.extractfile(member)) for member in tar if member.name.endswith(".json"))
    for found in row, described:
        assert found.items() >= expected.items() and found["texts"] == ["Write to [email]"]

    reelpack("report", library.out)
    shutil.copytree(library.out, exported / "shared", ignore=shutil.ignore_patterns("store", "uncurated_captions.pkl"))
    assert b"ann@" not in everything_in(exported)


@pytest.mark.parametrize("format", ["parquet", "webdataset", "megatron", "nanoset"])
def test_a_failed_export_leaves_the_earlier_one(tmp_path, dataset, format):
    arguments = "export", dataset, "--format", format, "--out", tmp_path
    reelpack(*arguments)
    before = contents(tmp_path)
    reelpack(*arguments, code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)))
    assert contents(tmp_path) == before
