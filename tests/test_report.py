"""The report: what it holds, and in a real browser, how it shows."""

import os
import re
import shutil

import pytest
from samples import ffmpeg
from support import random_features, record, reelpack, write_json

HOSTILE_ID = "<img src=x onerror=alert(1)>\"'&amp;"
HOSTILE_TEXT = "</li><script>document.title='owned'</script> \"><svg onload=alert(1)> " + "w" * 100


@pytest.fixture(scope="module")
def built(tmp_path_factory, weights, bert):
    folder = tmp_path_factory.mktemp("reported")
    (videos := folder / "videos").mkdir()
    # Red for a minute, then blue.
    halves = "color=red:64x36:r=1:d=60[a];color=blue:64x36:r=1:d=60[b];[a][b]concat"
    ffmpeg("-f", "lavfi", "-i", halves, "-g", "7", "-pix_fmt", "yuv420p", videos / "long.mp4")
    ffmpeg("-f", "lavfi", "-i", "testsrc=36x64:d=2", "-pix_fmt", "yuv420p", videos / f"{HOSTILE_ID}.mkv")
    (videos / "<b>empty.mp4").touch()
    rolling = record(
        (0, 30, "first it is red"), (30, 60, "first it is red\nand stays so"), (60, 120, "and stays so\nnow blue")
    )
    captions = write_json(folder / "raw.json", {"long": rolling, HOSTILE_ID: record((0, 1, HOSTILE_TEXT))})
    inputs = ["--videos", videos, "--captions", captions, "--weights", weights, "--fps", 0.5, "--window", 2]
    reelpack("build", *inputs, "--out", folder / "dataset", code=3)
    return folder / "dataset"


def test_the_page_is_self_contained_and_the_same_every_time(built, tmp_path):
    assert reelpack("report", built).stdout.strip() == str(built / "report.html")
    reelpack("report", built, "--out", tmp_path / "again.html")

    page = (built / "report.html").read_text()
    assert page == (tmp_path / "again.html").read_text() and "STAND-IN" in page
    assert "<script" not in page and "<svg" not in page and str(built) not in page
    assert {source[:23] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/jpeg;base64,"}


def test_a_plain_feature_folder_and_a_dataset_without_features_have_reports(built, tmp_path):
    reelpack("report", random_features(tmp_path / "plain", {"a": 10, "b": 500}))
    shutil.copytree(built, tmp_path / "copy", ignore=shutil.ignore_patterns("features", "build_state.json"))
    reelpack("report", tmp_path / "copy")

    assert "2 videos, 8 minutes" in (tmp_path / "plain/report.html").read_text()
    copy = (tmp_path / "copy/report.html").read_text()
    assert "now blue" in copy and "before dedup are not at hand" in copy and "empty" in copy
    (tmp_path / "nothing").mkdir()
    assert "has no features" in reelpack("report", tmp_path / "nothing", code=1).stderr


def test_what_curation_masked_stays_masked(tmp_path, sample_set, dataset, weights):
    shutil.copytree(dataset / "features", tmp_path / "features")
    words = "write to jo@example.org and we will be glad to have the whole story with photos"
    captions = write_json(tmp_path / "raw.json", {"card": record((0, 2, words))})
    limits = [f"--limit={rule}=off" for rule in ("min_words", "max_top_3_gram", "max_top_4_gram")]
    inputs = ["--videos", sample_set / "videos", "--captions", captions, "--weights", weights]
    reelpack("build", *inputs, "--out", tmp_path, "--curate", *limits)

    reelpack("report", tmp_path)

    page = (tmp_path / "report.html").read_text()
    assert page.count("the whole story") == 2 and "jo@" not in page


@pytest.mark.full
@pytest.mark.parametrize("width", [1280, 360])
def test_in_chromium_it_shows_everything_and_runs_nothing(built, width):
    from playwright.sync_api import sync_playwright

    reelpack("report", built)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page, events = browser.new_page(viewport={"width": width, "height": 800}), []
        for event in ("dialog", "pageerror", "console", "request"):
            page.on(event, lambda what: events.append(what))
        page.goto((built / "report.html").as_uri())

        assert [event.url for event in events] == [page.url] and page.title() == "dataset: Reelpack report"
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        counts = dict(
            zip(*(page.locator(f"#stages {cell}").all_inner_texts() for cell in ("th", ".count")), strict=True)
        )
        assert [counts[name] for name in ("found", "failed", "train", "val", "after dedup")] == [
            "3",
            "1",
            "1",
            "1",
            "4",
        ]
        assert "1 empty file\n<b>empty" in page.locator("#failures").inner_text()
        assert page.locator("#histograms h2").all_inner_texts() == ["Video duration", "Cue length", "Words a second"]
        assert page.locator("#histograms [title='30 to under 35 s: 2 cues'] div").bounding_box()["height"] > 50

        hostile, long = (
            page.locator(".sample").filter(has=page.get_by_text(id, exact=True)) for id in (HOSTILE_ID, "long")
        )
        assert hostile.locator("li bdi").all_inner_texts() == [HOSTILE_TEXT] * 2
        assert long.locator(".before li bdi").nth(1).inner_text() == "first it is red\nand stays so"
        assert long.locator(".after li bdi").all_inner_texts() == ["first it is red", "and stays so", "now blue"]
        lane, last = (long.locator(part).bounding_box() for part in (".lane.after", ".lane.after i:last-child"))
        assert last["x"] - lane["x"] == pytest.approx(lane["width"] / 2, abs=1)
        is_red = """images => images.map(image => {
            const context = new OffscreenCanvas(1, 1).getContext("2d");
            context.drawImage(image, 0, 0);
            return context.getImageData(0, 0, 1, 1).data[0] > 200;
        })"""
        assert long.locator("img").evaluate_all(is_red) == [True] * 3 + [False] * 3
