"""The awkward inputs of cases/text.json give their expected cues, however their files are saved."""

import csv
import io
import json
import re

import pyarrow.parquet
import pytest
from support import ROOT, film, published_cues, reelpack
from test_written import read, write

CASES = json.loads((ROOT / "tests/cases/text.json").read_text())


def as_a_spreadsheet_saves(name, content):
    """Semicolons, decimal commas, capitals in the header, and an empty row at the end."""
    if not name.endswith(".csv"):
        return content
    header, *rows = csv.reader(io.StringIO(content))
    rows = [[cell.replace(".", ",") if re.fullmatch(r"[\d.]+", cell) else cell for cell in row] for row in rows]
    saved = io.StringIO()
    csv.writer(saved, delimiter=";", lineterminator="\n").writerows([map(str.title, header), *rows, [""] * len(header)])
    return saved.getvalue()


def as_on_windows(folder, files):
    write(folder, {name: as_a_spreadsheet_saves(name, content) for name, content in files.items()}, "utf-8-sig", "\r\n")


def as_utf16(folder, files):
    write(folder, files, "utf-16", "\r\n")


@pytest.mark.parametrize("name", CASES)
def test_case(tmp_path, weights, bert, name):
    case, folder, out = CASES[name], tmp_path / "in", tmp_path / "dataset"
    for seed, (video, seconds) in enumerate(case["videos"].items()):
        film(folder / video, seconds, seed)
    expected = {
        id.replace("/", "__"): [
            [pytest.approx(start, abs=0.011), pytest.approx(end, abs=0.011), text] for start, end, text in cues
        ]
        for id, cues in case["expected"].items()
    }
    for save in (write, as_on_windows, as_utf16):
        save(folder, case["files"])
        if case["videos"]:
            captions = ["--captions", folder / case["captions"]] if case["captions"] else []
            inputs = ["--videos", folder, *captions, "--weights", weights, "--window", 2, "--stride", 30]
            reelpack("build", *inputs, "--out", out, *case["options"], code=case["exit"])
            assert published_cues(out) == expected
            assert pyarrow.parquet.read_table(out / "videos.parquet").num_rows == len(expected)
        else:
            assert read(folder / case["captions"], *case["options"], code=case["exit"])[0] == expected
