"""Every caption format gives the same cues, however it was saved."""

import csv
import difflib
import html
import io
import json
import random
import re
import shutil

import pyarrow
import pyarrow.parquet
import pytest
from support import cues_of, load_shards, random_features, record, reelpack, write_json

CUES = [[1.5, 3.0, "Sauté it, gently"], [3.25, 64.0, 'say "when" & stop'], [3700.0, 3701.5, "x < 5; y > 3"]]
ROWS = [[id, *cue] for cue in CUES for id in ("-a_1", "b.v2")]
COLUMNS = ["video_id", "start", "end", "text"]


def read(path, *options, code=0):
    out = path.parent / "out" / "out.json"
    run = reelpack("dedup", path, "--out", out, *options, code=code)
    return {id: cues_of(columns) for id, columns in json.loads(out.read_text()).items()}, run.stderr


def clock(seconds, mark="."):
    return f"{int(seconds // 3600):02}:{int(seconds // 60 % 60):02}:{seconds % 60:06.3f}".replace(".", mark)


def vtt(cues=CUES):
    blocks = (
        f"cue-{at}\n{clock(start)} --> {clock(end)} align:start\n<v Al><c.red>{html.escape(text)}</c>\n"
        "\nNOTE aside\nmore\n"
        for at, (start, end, text) in enumerate(cues)
    )
    return "WEBVTT\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n" + "\n".join(blocks)


def srt(cues=CUES):
    return "\n".join(
        f"{at}\n{clock(start, ',')} --> {clock(end, ',')}\n{{\\an8}}<i>{text}</i>\n"
        for at, (start, end, text) in enumerate(cues, 1)
    )


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def json3():
    events = [{"tStartMs": 0, "dDurationMs": 9e6}]
    for start, end, text in CUES:
        events += [
            {
                "tStartMs": start * 1e3,
                "dDurationMs": (end - start) * 1e3,
                "segs": [{"utf8": text[:4]}, {"utf8": text[4:]}],
            }
        ]
        events += [{"tStartMs": end * 1e3, "aAppend": 1, "segs": [{"utf8": "\n"}]}]
    return json.dumps({"wireMagic": "pb3", "events": events}, indent=1)


SEGMENTS = [{"start": start, "end": end, "text": f" {text}", "avg_logprob": float("nan")} for start, end, text in CUES]
ONE_VIDEO = {
    "talk.en.vtt": vtt(),
    "talk.en-GB.SRT": srt(),
    "talk.mp4.srt": srt().replace("\n\n", "\n \n"),
    "talk.srt": srt().replace("\n\n", "\n"),
    "talk.en.json3": json3(),
    "talk.json": json.dumps({"text": "all of it", "segments": SEGMENTS, "language": "en"}),
    "talk.csv": table([COLUMNS[1:], *CUES]),
    "talk.tsv": "start\tend\ttext\n"
    + "".join(f"{start * 1e3:.0f}\t{end * 1e3:.0f}\t{text}\n" for start, end, text in CUES),
}
GERMAN = [[id, str(start).replace(".", ","), str(end).replace(".", ","), text] for id, start, end, text in ROWS]
MANY_VIDEOS = {
    "plain.csv": table([COLUMNS, *ROWS]),
    "quoted.tsv": table([COLUMNS, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL),
    "german.csv": "sep=;\n"
    + table(
        [["My captions", "", "", ""], [], ["Video ID", " START ", "End", "Text"], *GERMAN[:2], [""] * 4, *GERMAN[2:]],
        delimiter=";",
    ),
    "shuffled_columns.csv": table(
        [
            ["", "caption", "end_time", "id", "start_time"],
            *([7, text, clock(end), id, start] for id, start, end, text in ROWS),
        ]
    ),
    "rows.jsonl": "\n\n".join(json.dumps(dict(zip(COLUMNS, row, strict=True))) for row in ROWS),
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("name", ONE_VIDEO | MANY_VIDEOS)
def test_a_file_gives_the_same_cues_alone_and_in_a_folder(tmp_path, name, encoding, newline):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / name).write_text((ONE_VIDEO | MANY_VIDEOS)[name], encoding, newline=newline)
    expected = dict.fromkeys(["talk"] if name in ONE_VIDEO else ["-a_1", "b.v2"], CUES)
    assert read(tmp_path / "in")[0] == expected
    assert read(tmp_path / "in" / name)[0] == expected


def test_whispers_tsv_with_open_quotes_and_as_a_spreadsheet_saves_it(tmp_path):
    rows = [COLUMNS[1:], [0, 1500, '"To be, he said'], [1500, 3000, 'or not"']]
    for text in (
        "".join("\t".join(map(str, row)) + "\n" for row in rows),
        table(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    ):
        (tmp_path / "talk.tsv").write_text(text)
        assert read(tmp_path / "talk.tsv")[0] == {"talk": [[0, 1.5, rows[1][2]], [1.5, 3, rows[2][2]]]}


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip"])
def test_parquet(tmp_path, compression):
    id, start, end, text = map(list, zip(*ROWS, ["b.v2", 4000, 4001, None], strict=True))
    columns = {
        "text": text,
        "extra": [[1]] * len(id),
        "Start": pyarrow.array(start, "float32"),
        "end": end,
        "video_id": id,
    }
    pyarrow.parquet.write_table(
        pyarrow.table(columns), tmp_path / "t.parquet", compression=compression, row_group_size=4
    )
    assert read(tmp_path / "t.parquet")[0] == {"-a_1": CUES, "b.v2": CUES}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"a,soon,2,hi", '"soon" is not a time'),
        (b"a,1,2,one, two", "it has 5 cells"),
        (b'a,"1,234",2,hi', "could mark thousands or decimals"),
        (b"a,1,2,caf\xe9", "not UTF-8"),
        (b"#NAME?,1,2,hi", "took it for a formula"),
        (b'a,1,2,"open\na,3,4,lost"', "a quote is not closed"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_costs_only_itself(tmp_path, row, message, newline):
    (tmp_path / "t.csv").write_bytes(
        b"\n".join([b"Title", b"video_id,start,end,text", b"a,0,1,first", b"", row, b"a,8,9,last\n"]).replace(
            b"\n", newline.encode()
        )
    )
    tracks, messages = read(tmp_path / "t.csv", code=3)
    assert tracks == {"a": [[0, 1, "first"], [8, 9, "last"]]}
    assert re.search(rf"t\.csv:.* line 5: .*{message}", messages), messages


def test_a_bad_file_in_a_folder_costs_only_itself(tmp_path):
    files = {
        "good.srt": srt(),
        "page.vtt": "<html>Too many requests</html>",
        "cut.json": ONE_VIDEO["talk.json"][:90],
        "odd.csv": "a,b\n1,2\n",
    }
    files |= {
        "timing.srt": srt().replace("00:00:03,250 -->", "00:00:0x,250 -->"),
        "good.info.json": "{}",
        "notes.json": "[1]",
        "log.jsonl": '{"id": "good"}',
    }
    (tmp_path / "in").mkdir()
    for name, text in files.items():
        (tmp_path / "in" / name).write_text(text)
    tracks, messages = read(tmp_path / "in", code=3)
    assert tracks == {"good": CUES, "timing": [CUES[0], CUES[2]]}
    assert all(name in messages for name in ["page.vtt", "cut.json", "odd.csv", "line 6", "3 bad records", "1 bad cue"])


def test_the_language_chooses_among_a_videos_files(tmp_path):
    (tmp_path / "in").mkdir()
    for name in (
        "a.en.vtt",
        "a.de.vtt",
        "a.en-orig.vtt",
        "a.en.srt",
        "b.fr.vtt",
        "c.vtt",
        "d.de-DE.vtt",
        "d.fr.vtt",
        "e.no.vtt",
        "e.no.mp4",
    ):
        (tmp_path / "in" / name).write_text(vtt([[0, 1, name]]))

    def chosen(*options, code=0):
        return {id: cues[0][2] for id, cues in read(tmp_path / "in", *options, code=code)[0].items()}

    assert chosen(code=3) == {"a": "a.en.vtt", "b": "b.fr.vtt", "c": "c.vtt", "e.no": "e.no.vtt"}
    assert chosen("--language", "DE") == {"a": "a.de.vtt", "c": "c.vtt", "d": "d.de-DE.vtt", "e.no": "e.no.vtt"}


def test_build_takes_the_files_beside_the_videos(tmp_path, dataset, videos, weights):
    folder, out = shutil.copytree(videos, tmp_path / "videos"), tmp_path / "dataset"
    shutil.copytree(dataset / "features", out / "features")
    (folder / "card.en.vtt").write_text(vtt([[0, 1, "hello"]]))
    (folder / "cells.srt").write_text(srt([[0.5, 1, "world"]]))
    write_json(folder / "card.info.json", {"license": "<b>|Mine|</b>", "webpage_url_domain": "example.org"})
    assert (
        "2 videos with features but no captions"
        in reelpack("build", "--videos", folder, "--out", out, "--weights", weights).stderr
    )
    found = load_shards(out / "shards", "train") | load_shards(out / "shards", "val")
    assert {id: times.tolist() for id, (_, times, _) in found.items()} == {"card": [[0, 1]], "cells": [[0.5, 1]]}
    card = (out / "DATASET_CARD.md").read_text()
    for line in (
        r"| &lt;b>\|Mine\|&lt;/b> | 1 |",
        "| unknown | 1 |",
        "| example.org | 1 |",
        "| dedup: method | words |",
        "| shard: videos | 2 |",
    ):
        assert line in card
    assert "stand-in" in card and str(tmp_path) not in card


def test_statistics_and_show(tmp_path):
    path = write_json(
        tmp_path / "in.json", {"-a": record((0, 2, "one two"), (2, 4, "one two\nthree four"), (4, 5, "three four"))}
    )
    messages = read(path, "--features", random_features(tmp_path / "features", {"-a": 10}))[1]
    figures = {name.strip(): values for name, *values in re.findall(r"\n  (\w[a-z ]+?) +([\d.]+) +([\d.]+)", messages)}
    assert (
        figures["cues"] == ["3", "2"] and figures["words"] == ["8", "4"] and figures["seconds a cue"] == ["1.7", "2.5"]
    )
    assert figures["words a second of captions"] == ["1.6", "0.8"] and figures["words a second of video"] == [
        "0.8",
        "0.4",
    ]
    before, after = reelpack("dedup", path, "--show", "-a").stdout.split("after: 2 cues")
    assert r'"one two\nthree four"' in before and after.split() == [
        "0.00",
        "2.00",
        '"one',
        'two"',
        "2.00",
        "5.00",
        '"three',
        'four"',
    ]


def test_no_damage_to_a_file_makes_a_reader_panic(tmp_path):
    rng, samples = random.Random(0), {name: text.encode() for name, text in (ONE_VIDEO | MANY_VIDEOS).items()}
    samples["raw.json"] = json.dumps({"a": record(*CUES), "b": record(*CUES)}).encode()
    (tmp_path / "in").mkdir()
    for number in range(3000):
        name, data = rng.choice(list(samples.items()))
        data = bytearray(data)
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.randint(0, 9)] = rng.choice(
                [b"", b'"', b"\n", b"\r", b"\\", b"{", b"}", b"-->", b":", b",", b"9e99", b"\xff", "é".encode()]
            )
        (tmp_path / "in" / f"{number}{name}").write_bytes(data)
    tracks, _ = read(tmp_path / "in", code=3)
    assert len(tracks) > 500 and all(
        # A table whose header has lost its times may be one of captions without any.
        0 <= start <= (start if end is None else end) and text
        for cues in tracks.values()
        for start, end, text in cues
    )


def words_of(path, tmp_path):
    return [
        word
        for cues in read(shutil.copy(path, tmp_path / path.name))[0].values()
        for _, _, text in cues
        for word in text.split()
    ]


def untagged(text):
    return html.unescape(re.sub(r"<[^>]*>", "", text)).split()


def test_real_rolling_captions_lose_and_repeat_next_to_nothing(tmp_path, real_data):
    """In YouTube's files, the new words are the last line of each cue that is not a 10 ms pause."""
    wrong = total = 0
    for path in (real_data / "captions/youtube_vtt").iterdir():
        blocks = re.findall(r"^(\S+) --> (\S+).*\n.*\n(.*)", path.read_text(), re.MULTILINE)
        spoken = [
            word
            for start, end, line in blocks
            if (float(end[-6:]) - float(start[-6:])) % 60 > 0.011
            for word in untagged(line)
        ]
        ours = words_of(path, tmp_path)
        assert set(ours) <= set(untagged(path.read_text())), "a word was cut"
        matched = sum(
            block.size for block in difflib.SequenceMatcher(None, spoken, ours, autojunk=False).get_matching_blocks()
        )
        wrong, total = wrong + len(spoken) + len(ours) - 2 * matched, total + len(spoken)
    print(f"{wrong} of {total} words repeated or lost")
    assert total > 10_000 and wrong <= total / 1000


def test_real_captions_that_do_not_roll_lose_no_word(tmp_path, real_data):
    folder = real_data / "captions"
    for path in [*(folder / "youtube_srt_farming").iterdir(), folder / "manual/netflix_es.vtt"]:
        texts = re.findall(r"-->.*\n((?:.+\n?)*)", path.read_text())
        assert words_of(path, tmp_path) == untagged(" ".join(texts)), path.name
    for path in (folder / "whisper").iterdir():
        assert (
            words_of(path, tmp_path)
            == " ".join(segment["text"] for segment in json.loads(path.read_text())["segments"]).split()
        )
    events = json.loads((folder / "other/ecosync.en.json3").read_text())["events"]
    texts = ("".join(piece["utf8"] for piece in event.get("segs", [])) for event in events)
    assert words_of(folder / "other/ecosync.en.json3", tmp_path) == " ".join(texts).replace(">>", "").split()
    assert len(read(shutil.copytree(folder / "howto100m_csv", tmp_path / "csv"))[0]) == 40
