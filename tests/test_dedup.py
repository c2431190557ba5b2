"""Both methods of deduplication, and MMPT's caption files."""

import json
import pickle
import random

import published_dedup
import pytest
from support import ROOT, cues_of, record, reelpack, write_json


def dedup(path, *options, code=0):
    out = path.with_name("out.json")
    run = reelpack("dedup", path, "--out", out, *options, code=code)
    return {id: cues_of(columns) for id, columns in json.loads(out.read_text()).items()}, run.stderr


def test_the_default_method_on_the_awkward_cases(tmp_path):
    cases = json.loads((ROOT / "tests/cases/captions.json").read_text())
    assert dedup(write_json(tmp_path / "in.json", cases))[0] == {id: case["expected"] for id, case in cases.items()}


def roll(lines, style, rng):
    """The texts of the cues that show these lines."""
    text = [" ".join(line) for line in lines]
    for at, line in enumerate(lines):
        above = text[max(0, at - 1) : at]
        match style:
            case "plain":
                yield text[at]
            case "two lines":
                yield "\n".join([*above, text[at]])
            case "joined lines":
                yield " ".join([*above, text[at]])
            case "three lines":
                yield "\n".join(text[max(0, at - 2) : at + 1])
            case "youtube":
                yield from ["\n".join([*above, text[at]]), f"{text[at]}\n "]
            case "word by word":
                yield from ("\n".join([*above, " ".join(line[:count])]) for count in range(1, len(line) + 1))
            case "sliding":
                yield " ".join((lines[at - 1][-rng.randint(2, 3) :] if at else []) + line)


@pytest.mark.parametrize(
    "style", ["plain", "two lines", "joined lines", "three lines", "youtube", "word by word", "sliding"]
)
def test_a_rolled_transcript_comes_back_word_for_word(tmp_path, style):
    rng = random.Random(style)
    vocabulary = ["a", "at", "ate", "the", "then", "he", "it", "wait", "é", "ok.", "so", "no", "now", "in", "on", "one"]
    transcripts, captions = {}, {}
    for id in map(str, range(200)):
        # The numbered word keeps lines from repeating by chance, which no method could tell from rolling.
        lines = [
            [rng.choice(vocabulary), f"w{at}", *rng.choices(vocabulary, k=rng.randint(1, 5))]
            for at in range(rng.randint(2, 30))
        ]
        if style == "sliding":
            lines = [[*line, f"z{at}"] for at, line in enumerate(lines)]
        transcripts[id] = [word for line in lines for word in line]
        captions[id] = record(*((at, at + 1, text) for at, text in enumerate(roll(lines, style, rng))))
    for id, cues in dedup(write_json(tmp_path / "in.json", captions))[0].items():
        assert " ".join(text for _, _, text in cues).split(" ") == transcripts[id]
        assert [cue[0] for cue in cues] == sorted(cue[0] for cue in cues) and all(
            start <= end for start, end, _ in cues
        )


def published_method(cues):
    return [[cue.start, cue.end, cue.text] for cue in published_dedup.dedup(cues)]


@pytest.mark.parametrize("seed", [0, 7, 2**40 + 1])
def test_the_mmpt_method_matches_python(tmp_path, seed):
    rng = random.Random(1)

    def cue():
        text = "".join(rng.choices("ab é\n洋\x1c\xa0", k=rng.randint(0, 6)))
        return rng.uniform(0, 9), rng.uniform(0, 9), rng.choices([text, None, float("nan"), 35], [20, 1, 1, 1])[0]

    captions = {f"id{number}": [cue() for _ in range(rng.randint(0, 40))] for number in range(2500)}
    path = write_json(tmp_path / "in.json", {id: record(*cues) for id, cues in captions.items()})
    random.seed(seed)
    assert dedup(path, "--method", "mmpt", "--seed", seed)[0] == {
        id: published_method(cues) for id, cues in captions.items()
    }


def test_the_mmpt_method_reproduces_mmpt(tmp_path, real_data):
    folder, out = real_data / "mmpt_output", tmp_path / "out.pkl"
    reelpack("dedup", folder / "raw_caption.json", "--method", "mmpt", "--seed", 0, "--out", out)
    ours = [(id, json.loads(text)) for id, text in pickle.loads(out.read_bytes()).items()]
    assert ours == list(json.loads((folder / "dedup_seed0.json").read_text()).items())


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickles_of_every_protocol_are_read(tmp_path, protocol):
    shared = json.dumps(record((0, 1, "the same string, so the pickle refers back to it")))
    captions = {
        f"é{number}": shared if number % 2 else json.dumps(record((0, 2, "x" * number + "!"))) for number in range(1500)
    }
    (tmp_path / "in.pkl").write_bytes(pickle.dumps(captions, protocol))
    assert dedup(tmp_path / "in.pkl")[0] == {id: cues_of(json.loads(text)) for id, text in captions.items()}


def test_reading_a_pickle_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "in.pkl").write_bytes(pickle.dumps({"id": Trap()}))
    assert (
        "in.pkl: should be a pickled dict"
        in reelpack("dedup", tmp_path / "in.pkl", "--out", tmp_path / "out.json", code=1).stderr
    )
    assert [path.name for path in tmp_path.iterdir()] == ["in.pkl"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(tmp_path, encoding):
    text = json.dumps(
        {'a"}': {"Start": [0], "END": ["1.5"], "text": ['sauté {"it"} \\']}}, indent=2, ensure_ascii=False
    )
    (tmp_path / "in.json").write_text(text, encoding, newline="\r\n")
    assert dedup(tmp_path / "in.json")[0] == {'a"}': [[0, 1.5, 'sauté {"it"} \\']]}


def test_a_bad_record_costs_only_itself(tmp_path):
    (tmp_path / "in.json").write_text("""{
        "good": {"start": [0, null], "end": [1, 2], "text": ["kept", "no time"]},
        "uneven": {"start": [0], "end": [], "text": ["x"]},
        "syntax": {"start": [0,, 1], "end": [1], "text": ["x"]},
        "other": 5,
        "good": {"start": [0], "end": [1], "text": ["again"]},
        "last": {"start": [0, 1], "end": [1, 2], "text": [NaN, "kept too"]}
    }""")
    tracks, messages = dedup(tmp_path / "in.json", code=3)
    assert tracks == {"good": [[0, 1, "kept"]], "last": [[1, 2, "kept too"]]}
    assert 'in.json: line 3: video "uneven": it has 1 starts, 0 ends' in messages
    assert "4 bad records" in messages and "1 bad cue" in messages


@pytest.mark.parametrize("text", ["", "[1, 2]", '{"a": {"start": [0], "end"', "<html>", '{"a": {}} {"b": {}}'])
def test_a_broken_file_leaves_the_earlier_output_alone(tmp_path, text):
    (tmp_path / "in.json").write_text(text)
    (tmp_path / "out.pkl").write_text("earlier")
    assert "in.json" in reelpack("dedup", tmp_path / "in.json", "--out", tmp_path / "out.pkl", code=1).stderr
    assert (tmp_path / "out.pkl").read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_the_input_is_never_replaced(tmp_path):
    path = write_json(tmp_path / "in.json", {})
    assert "would replace the input" in reelpack("dedup", path, "--out", path, code=2).stderr
