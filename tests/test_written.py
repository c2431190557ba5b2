"""Written captions and benchmarks' annotations come out as they went in."""

import json
import random
import shutil

import pyarrow
import pyarrow.parquet
import pytest
from support import cues_of, random_features, reelpack
from test_caption_formats import table


def write(folder, files, encoding="utf-8", newline="\n"):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
        (folder / name).write_text(text, encoding, newline=newline)
    return folder


def records(path, *options, code=0):
    out = path.parent / "out" / "out.json"
    run = reelpack("dedup", path, "--out", out, *options, code=code)
    return json.loads(out.read_text()) if out.exists() else {}, run.stderr


def read(path, *options, code=0):
    found, messages = records(path, *options, code=code)
    return {id: cues_of(columns) for id, columns in found.items()}, messages


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def untimed(*texts):
    return [[0, None, text] for text in texts]


FOX, TRAM = 'A "fox", seen  from <b>above</b> &amp; behind.', "Une rame; café."
CLIPS = {"fox": untimed(FOX, FOX), "tram": untimed(TRAM)}
PAIRS = [("fox", FOX), ("tram", TRAM), ("fox", FOX)]
WITHOUT_TIMES = {
    "webvid.csv": table(
        [["videoid", "contentUrl", "duration", "page_dir", "name"], *([id, "u", "PT9S", "1_50", t] for id, t in PAIRS)]
    ),
    "openvid.csv": table([["video", "caption", "seconds"], *([f"{id}.mp4", text, 2.5] for id, text in PAIRS)]),
    "windows.csv": table(
        [["Clips"], [], ["Path", "Text"], *([f"D:\\clips\\{id}.MP4", text] for id, text in PAIRS)], delimiter=";"
    ),
    "numbered.tsv": table([["id", "caption_1", "caption_2"], ["fox", FOX, FOX], ["tram", TRAM, ""]], delimiter="\t"),
    "metadata.jsonl": lines(*({"video_id": "long", "file_name": f"{id}.mp4", "text": text} for id, text in PAIRS)),
    "lines.json": lines(*({"file_name": f"{id}.mp4", "text": text} for id, text in PAIRS)).replace("\n", "\r"),
    "list.json": [{"video": "fox.mp4", "caption": [FOX, FOX]}, {"video": "tram.mp4", "caption": TRAM}],
    "by_id.json": {"fox": [FOX, FOX], "tram": TRAM},
    "vatex_training_v1.0.json": [
        {"videoID": "fox", "enCap": [FOX, FOX], "chCap": ["狐狸"]},
        {"videoID": "tram", "enCap": [TRAM], "chCap": ["电车"]},
    ],
    "MSRVTT_data.json": {
        "sentences": [{"video_id": id, "caption": text} for id, text in PAIRS],
        "videos": [{"video_id": "fox", "start time": 5, "end time": 9, "split": "validate"}],
    },
}
EVENTS = [[0, 10, FOX], [0, 15, TRAM], [10, 15, FOX]]
WITH_TIMES = {
    "val_1.json": {"v": {"duration": 20, "timestamps": [e[:2] for e in EVENTS], "sentences": [e[2] for e in EVENTS]}},
    "charades_sta_test.txt": "".join(f"v {start} {end}##{text}\n\n" for start, end, text in EVENTS),
    "highlight_val_release.jsonl": lines(
        {"qid": 1, "query": FOX, "vid": "v", "relevant_windows": [[10, 15], [0, 10]]},
        {"qid": 2, "query": TRAM, "vid": "v", "relevant_windows": [[0, 15]]},
    ),
    "didemo_test_data.json": [
        {"video": "v.mov", "description": FOX, "times": [[0, 1], [2, 2], [0, 1], [0, 1]], "num_segments": 6},
        {"video": "v.mov", "description": TRAM, "times": [[0, 2]] * 4, "num_segments": 6},
    ],
    "youcookii_annotations_trainval.json": {
        "database": {"v": {"subset": "training", "annotations": [{"segment": e[:2], "sentence": e[2]} for e in EVENTS]}}
    },
    "overlapping.csv": table(
        [["video_id", "start", "end", "text"], *(["v", *event] for event in EVENTS), ["Total", 10, 40, ""]]
    ),
    "named_units.csv": table(
        [
            ["video", "Start (ms)", "duration_ms", "description"],
            *(["v", s * 1000, (e - s) * 1000, t] for s, e, t in EVENTS),
        ]
    ),
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("name", WITHOUT_TIMES | WITH_TIMES)
def test_every_caption_is_kept_word_for_word(tmp_path, name, encoding, newline):
    write(tmp_path, {name: (WITHOUT_TIMES | WITH_TIMES)[name]}, encoding, newline)
    tracks, messages = read(tmp_path / name)
    assert tracks == (CLIPS if name in WITHOUT_TIMES else {"v": EVENTS})
    assert "taken as written captions" in messages
    again = shutil.copy(tmp_path / "out/out.json", tmp_path / "again.json")
    assert read(again)[0] == read(again, "--method", "mmpt")[0] == tracks


def test_parquet_with_lists_of_captions(tmp_path):
    rows = [{"video": {"bytes": b"", "path": f"{id}.mp4"}, "captions": [c[2] for c in CLIPS[id]]} for id in CLIPS]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "clips.parquet")
    assert read(tmp_path / "clips.parquet")[0] == CLIPS


def test_lists_as_pandas_saves_them_in_a_cell(tmp_path):
    rng = random.Random(0)
    letters = "a'\"\\,[]é\xa0\u200b\t"
    captions = {f"v{n}": [f"x{''.join(rng.choices(letters, k=6))}x" for _ in range(n % 3 + 1)] for n in range(200)}
    rows = [["video", "caption"], *([id, repr(texts)] for id, texts in captions.items()), ["music", "[Music] plays"]]
    write(tmp_path, {"lists.csv": table(rows)})
    expected = {id: untimed(*texts) for id, texts in captions.items()} | {"music": untimed("[Music] plays")}
    assert read(tmp_path / "lists.csv")[0] == expected

    row = ["v", repr([["0:00:16.300", "0:00:32.500"], ["0:00:40", "0:00:42"]]), repr(["A dog.", "It's a cat."])]
    write(tmp_path, {"panda.csv": table([["videoID", "timestamp", "caption"], row])})
    assert read(tmp_path / "panda.csv")[0] == {"v": [[16.3, 32.5, "A dog."], [40, 42, "It's a cat."]]}


def test_vatex_in_chinese(tmp_path):
    name = "vatex_training_v1.0.json"
    write(tmp_path, {name: WITHOUT_TIMES[name]})
    assert read(tmp_path / name, "--language", "Chinese")[0] == {"fox": untimed("狐狸"), "tram": untimed("电车")}


def test_a_caption_without_times_ends_with_its_video(tmp_path):
    write(tmp_path / "in", {"fox.txt": "A fox.\n\nIt runs.\n", "README.txt": "About these files"})
    features = random_features(tmp_path / "features", {"fox": 7})
    assert read(tmp_path / "in", "--features", features)[0] == {"fox": [[0, 7, "A fox. It runs."]]}


def test_a_videos_captions_add_up_over_a_benchmarks_files(tmp_path):
    files = {f"val_{n}.json": {"v": {"timestamps": [[n, 9]], "sentences": [f"by {n}"]}} for n in (1, 2)}
    assert read(write(tmp_path / "in", files))[0] == {"v": [[1, 9, "by 1"], [2, 9, "by 2"]]}


def test_flags_name_the_columns(tmp_path):
    write(tmp_path, {"t.csv": "take,in_ms,out_ms,short,long\nv,0,1500,A fox.,A red fox.\n"})
    assert "--text-column" in read(tmp_path / "t.csv", code=1)[1]
    texts = ["--text-column", "short", "--text-column", "Long"]
    assert "--id-column" in read(tmp_path / "t.csv", *texts, code=1)[1]
    assert (
        'has no column "clip"; check --id-column' in read(tmp_path / "t.csv", *texts, "--id-column", "clip", code=1)[1]
    )
    named = [*texts, "--id-column", "take"]
    assert read(tmp_path / "t.csv", *named)[0] == {"v": untimed("A fox.", "A red fox.")}
    times = ["--start-column", "in_ms", "--end-column", "out_ms"]
    assert read(tmp_path / "t.csv", *named, *times)[0] == {"v": [[0, 1.5, "A fox."], [0, 1.5, "A red fox."]]}


def test_times_that_we_do_not_understand_are_not_passed_over(tmp_path):
    write(tmp_path, {"t.csv": "video_id,start_frame,end_frame,caption\nv,30,90,A fox.\n"})
    assert '"startframe", but no start and end' in read(tmp_path / "t.csv", code=1)[1]
    assert read(tmp_path / "t.csv", "--start-column", "none")[0] == {"v": untimed("A fox.")}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b.mp4,one, two", "it has 3 cells"),
        (",no video", "the video id is empty"),
        ('b.mp4,"open\nc.mp4,lost"', "a quote is not closed"),
        ("x/b.mp4,one\ny/b.mp4,another", "give --ids path"),
    ],
)
def test_a_bad_row_costs_only_itself(tmp_path, row, message):
    write(tmp_path, {"t.csv": f"path,text\na.mp4,first\n{row}\nz.mp4,last\n"})
    tracks, messages = read(tmp_path / "t.csv", code=3)
    assert {id: cues for id, cues in tracks.items() if cues} == {"a": untimed("first"), "z": untimed("last")}
    assert message in messages


def test_a_window_that_runs_backwards_is_reported(tmp_path):
    write(tmp_path, {"sta.txt": "v 1 2##kept\nv 9 4##backwards\nv 1 x##broken\n"})
    tracks, messages = read(tmp_path / "sta.txt", code=3)
    assert tracks == {"v": [[1, 2, "kept"]]} and "from 9 back to 4" in messages and "line 3" in messages


def test_the_kind_is_said_and_can_be_chosen(tmp_path):
    rows = [["v", 0, 2, "wash the plums"], ["v", 2, 4, "the plums and dry"], ["v", 4, 6, "and dry them"]]
    write(tmp_path, {"t.csv": table([["video_id", "start", "end", "caption"], *rows])})
    tracks, messages = read(tmp_path / "t.csv")
    assert [cue[2] for cue in tracks["v"]] == ["wash the plums", "and dry", "them"]
    assert "t.csv: taken as speech, since its rows repeat each other" in messages
    assert read(tmp_path / "t.csv", "--caption-kind", "written")[0] == {"v": [row[1:] for row in rows]}


def test_tables_of_metadata_among_videos_are_no_captions(tmp_path):
    files = {"a.mp4": "", "b.mp4": "", "a.srt": "1\n00:00:00,000 --> 00:00:01,000\nsaid\n", "notes.txt": "to do"}
    files |= {
        "about.csv": "video_id,name,description\nb,B,Subscribe!\n",
        "comments.jsonl": lines({"id": "b", "text": "first"}),
    }
    assert read(write(tmp_path / "in", files))[0] == {"a": [[0, 1, "said"]]}
    write(tmp_path / "in", {"metadata.csv": "file_name,text\na.mp4,An a.\nb.mp4,A b.\n"})
    assert read(tmp_path / "in")[0] == {"a": [[0, 1, "said"]], "b": untimed("A b.")}


@pytest.mark.parametrize("seed", range(3))
def test_any_rows_in_any_order_come_back(tmp_path, seed):
    rng = random.Random(seed)
    words = ["a", "dog", "runs", '"', ",", ";", "<i>", "&lt;", ">>", "JOHN:", "é", "狐"]
    rows = [
        [
            f"v{rng.randrange(40)}",
            start := rng.randrange(20) / 2,
            start + rng.randrange(9),
            " ".join(rng.choices(words, k=4)),
        ]
        for _ in range(600)
    ]
    write(tmp_path, {"t.csv": table([["vid", "start", "end", "query"], *rows], delimiter=rng.choice(",;\t"))})
    found = sorted([id, *cue] for id, cues in read(tmp_path / "t.csv")[0].items() for cue in cues)
    assert found == sorted(rows)


def test_curation_passes_over_written_captions(tmp_path):
    shared = "a person is standing in a kitchen and talking to the camera about the food that is on the table today"
    rows = [["a", shared], ["b", shared], ["c", "cut"], ["d", "一个男人在厨房里切洋葱"], ["e", "write to a@b.org"]]
    write(tmp_path, {"t.csv": table([["video_id", "caption"], *rows])})
    reelpack("curate", tmp_path / "t.csv", "--out", tmp_path / "kept.json")
    kept = json.loads((tmp_path / "kept.json").read_text())
    assert {id: columns["text"] for id, columns in kept.items()} == {
        "a": [shared],
        "b": [shared],
        "c": ["cut"],
        "e": ["write to [email]"],
    }
    assert {columns["kind"] for columns in kept.values()} == {"written"}


def test_qvhighlights_keeps_every_window_and_query(tmp_path, real_data):
    path = shutil.copy(real_data / "annotations/highlight_val_release.jsonl", tmp_path / "val.jsonl")
    queries = map(json.loads, path.read_text().splitlines())
    expected = sorted([row["vid"], *window, row["query"]] for row in queries for window in row["relevant_windows"])
    assert sorted([id, *cue] for id, cues in read(path)[0].items() for cue in cues) == expected


@pytest.mark.parametrize("name", ["youcookii_annotations_trainval.json", "validation_youcook.csv"])
def test_curation_keeps_youcook2(tmp_path, real_data, name):
    path = shutil.copy(real_data / "downstream/youcook" / name, tmp_path / name)
    found, _ = records(path)
    reelpack("curate", tmp_path / "out/out.json", "--out", tmp_path / "kept.json")
    assert len(found) > 400 and json.loads((tmp_path / "kept.json").read_text()) == found
