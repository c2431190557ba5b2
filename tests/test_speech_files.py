"""Transcripts and subtitles give what is said, when it is said, from the right file."""

import itertools
import random
import shutil

import pytest
from samples import ffmpeg
from support import random_features
from test_caption_formats import clock, srt, vtt
from test_written import read, write

SAID = [[0.5, 1.75, "Sauté it, gently"], [2, 64.25, 'say "when" & stop'], [3700, 3701.5, "x is 5: y is 3"]]


@pytest.mark.parametrize("extension", ["ass", "ssa", "ttml"])
def test_subtitles_as_ffmpeg_writes_them(tmp_path, extension):
    write(tmp_path, {"in.srt": srt(SAID).replace("it, ", "it,\n")})
    ffmpeg("-i", tmp_path / "in.srt", tmp_path / f"talk.{extension}")
    assert read(tmp_path / f"talk.{extension}")[0] == {"talk": SAID}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.dfxp",
            '<tt:tt xmlns:tt="t" ttp:tickRate="10000000" ttp:frameRate="25"><tt:head><p>no</p></tt:head><tt:body>'
            '<tt:div begin="10s"><tt:p begin="5000000t" end="00:00:01:05">one\n  line</tt:p>'
            '<tt:p><span begin="2s" end="3s">in</span> <span begin="3s" dur="500ms">&lt;i&gt;parts</span></tt:p>'
            "</tt:div></tt:body></tt:tt>",
            [[10.5, 11.2, "one line"], [12, 13.5, "in <i>parts"]],
        ),
        (
            "a.xml",
            '<transcript><text start="1" dur="3">it&amp;#39;s</text><text start="2" dur="3">here</text></transcript>',
            [[1, 2, "it's"], [2, 5, "here"]],
        ),
        (
            "a.ass",
            "[Events]\nFormat: Start, End, Text\nDialogue: 0:00:02.00,0:00:03.00,{a note}two{\\p1}m 0 0 l 9 9{\\p0}\n"
            + "Dialogue: 0:00:01.00,0:00:02.00,one\\hword\n" * 2,
            [[1, 2, "one word"], [2, 3, "two"]],
        ),
        ("a.json", {"text": "x", "chunks": [{"timestamp": [0, 1.5], "text": " hi"}]}, [[0, 1.5, "hi"]]),
        ("a.json", [[{"text": "hi", "start": 1, "duration": 0.5}]], [[1, 1.5, "hi"]]),
        ("a.jsonl", '{"id": 1, "seek": 0, "start": 0, "end": 1.5, "text": " hi"}\n', [[0, 1.5, "hi"]]),
        ("a.txt", srt([[0, 1, "hi"]]), [[0, 1, "hi"]]),
    ],
)
def test_other_spellings_of_the_formats(tmp_path, name, content, expected):
    assert read(write(tmp_path / "in", {name: content}))[0] == {"a": expected}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.srt", "1\n{0}\nfirst\n\n2\n{timing}\nlost\n\n3\n{1}\nlast\n"),
        ("a.vtt", "WEBVTT\n\n{0}\nfirst\n\n{timing}\nlost\n\n{1}\nlast\n"),
    ],
)
@pytest.mark.parametrize(
    "timing",
    ["00:00:03,000", "00:00:03,000 00:00:04,000", "00:00:03,000 - 00:00:04,000", "00:00:03,000 -->", "x --> 00:04", ""],
)
def test_a_cue_with_broken_timing_is_never_swallowed(tmp_path, name, content, timing):
    good = [f"{clock(start)} --> {clock(start + 1)}" for start in (1, 5)]
    text = content.replace("{timing}\n", f"{timing}\n" if timing else "").format(*good)
    tracks, messages = read(write(tmp_path, {name: text}) / name, code=3)
    assert tracks == {"a": [[1, 2, "first"], [5, 6, "last"]]} and "line 6" in messages


def test_a_cue_that_runs_backwards_is_reported(tmp_path):
    tracks, messages = read(write(tmp_path, {"a.srt": srt([[1, 2, "kept"], [5, 4, "lost"]])}) / "a.srt", code=3)
    assert tracks == {"a": [[1, 2, "kept"]]} and "from 5 back to 4" in messages


def texts(tmp_path, *said):
    cues = [[at, at + 1, text] for at, text in enumerate(said)]
    return [cue[2] for cue in read(write(tmp_path, {"a.srt": srt(cues)}) / "a.srt")[0]["a"]]


def test_speakers_are_not_speech(tmp_path):
    assert texts(tmp_path, "JOHN: come in", "- MARY (whispers): no\n- Why?", "NOTE: he left") == [
        "come in",
        "- no - Why?",
        "NOTE: he left",
    ]
    assert texts(tmp_path, ">> HOST: GOOD EVENING. >> HELLO", "Speaker 2: yes") == ["GOOD EVENING. HELLO", "yes"]
    assert texts(tmp_path, "Ann Lee: one", "Bo: two", "Ann Lee: three", "Bo: four") == ["one", "two", "three", "four"]
    assert texts(tmp_path, "NARRATOR: at dawn", "they leave") == ["at dawn", "they leave"]
    said = ["DNA: the molecule", "Remember: breathe", "at 10:30", "1:23:45.6", "open C:\\New"]
    assert texts(tmp_path, *said) == said


@pytest.mark.parametrize("tag", ["<u>{}</u>", '<font color="#00ff00">{}</font>'])
def test_highlighted_words_come_once_each(tmp_path, tag):
    rng = random.Random(tag)
    files, transcripts = {}, {}
    for id in map(str, range(100)):
        said = [rng.choices(["no", "go", "on"], k=rng.randint(2, 5)) for _ in range(rng.randint(1, 8))]
        shown = [
            " ".join([*line[:at], tag.format(word), *line[at + 1 :]]) for line in said for at, word in enumerate(line)
        ]
        blocks = (f"{clock(at / 2)} --> {clock(at / 2 + 0.5)}\n{text}\n" for at, text in enumerate(shown))
        files[f"{id}.vtt"], transcripts[id] = "WEBVTT\n\n" + "\n".join(blocks), [" ".join(line) for line in said]
    tracks, _ = read(write(tmp_path / "in", files))
    assert {id: [cue[2] for cue in cues] for id, cues in tracks.items()} == transcripts


def test_two_people_who_speak_at_once_keep_their_times(tmp_path):
    cues = [[0, 2, "shall we"], [1.5, 3, "yes"], [4, 5, "good"], [6, 7, "come along"]]
    assert read(write(tmp_path, {"a.srt": srt(cues)}) / "a.srt")[0] == {"a": cues}


def test_the_mmpt_method_takes_cues_as_they_are_shown(tmp_path):
    cues = [[0, 2, ">> one"], [1, 3, "two"], [2, 4, "six"]]
    path = write(tmp_path, {"a.srt": srt(cues)}) / "a.srt"
    assert read(path, "--method", "mmpt")[0] == {"a": cues}
    assert read(path)[0] == {"a": [[0, 1, "one"], [1, 2, "two"], [2, 4, "six"]]}


@pytest.mark.parametrize("header", ["start,end,text\n", "video_id,start,end,text\n"])
def test_a_unit_that_cannot_be_told_is_asked_for(tmp_path, header):
    id = "a," if "video_id" in header else ""
    path = write(tmp_path, {"a.csv": f"{header}{id}0,240,intro\n{id}240,900,example\n"}) / "a.csv"
    assert "could be seconds or milliseconds" in read(path, code=1)[1]
    for end, options in [
        (900, ["--time-unit", "s"]),
        (0.9, ["--time-unit", "ms"]),
        (900, ["--features", random_features(tmp_path / "long", {"a": 900})]),
        (0.9, ["--features", random_features(tmp_path / "short", {"a": 1})]),
    ]:
        assert read(path, *options)[0]["a"][-1][1] == end


@pytest.mark.parametrize(
    ("names", "language", "expected"),
    [
        (["a.fre.srt", "a.dut.srt"], "French", "a.fre.srt"),
        (["a.Deutsch.srt", "a.en.srt"], "deu", "a.Deutsch.srt"),
        (["a.en-de.vtt", "a.en-orig.vtt"], None, "a.en-orig.vtt"),
        (["a.en.vtt", "a.en-GB.srt", "a.en-US.vtt"], "en_gb", "a.en-GB.srt"),
        (["a.en.hi.srt", "a.hi.srt"], "hi", "a.hi.srt"),
        (["a.en.hi.srt", "a.hi.srt"], None, "a.en.hi.srt"),
        (["a.English (Forced).srt", "a.forced.en.vtt", "a.en.default.srt"], None, "a.en.default.srt"),
        (["a.commentary.vtt", "a.srt"], None, "a.srt"),
        (["a_de.srt", "a_en.srt"], None, "a_en.srt"),
        (["subs/a.vtt"], None, "subs/a.vtt"),
        (["subs/a.en.vtt", "a.srt"], None, "a.srt"),
        (["a.en.forced.srt"], None, None),
    ],
)
def test_the_right_file_is_chosen(tmp_path, names, language, expected):
    files = {name: vtt([[0, 1, name]]) for name in [*names, "other.vtt"]} | {"a.mp4": ""}
    tracks, _ = read(write(tmp_path / "in", files), *(["--language", language] if language else []))
    assert tracks == {"other": [[0, 1, "other.vtt"]]} | ({"a": [[0, 1, expected]]} if expected else {})


def test_a_missing_videos_captions_do_not_go_to_its_namesake(tmp_path):
    files = {"cats/1.mp4": "", "dogs/2.mp4": "", "dogs/1.vtt": vtt([[0, 1, "a dog"]]), "dogs/2.vtt": vtt(SAID)}
    assert read(write(tmp_path / "in", files))[0] == {"2": SAID}


def test_real_cues_that_linger_end_with_their_speech(tmp_path, real_data):
    for name in ("youtube_srt_farming", "howto100m_csv", "other"):
        tracks, _ = read(shutil.copytree(real_data / "captions" / name, tmp_path / name))
        for id, cues in tracks.items():
            # One overlap is no pattern.
            assert sum(a[0] < b[0] < a[1] for a, b in itertools.pairwise(cues)) <= 1, id
