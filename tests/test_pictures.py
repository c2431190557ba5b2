"""Shots, black and still stretches, and what curation, sampling and the report make of them."""

import json
import shutil

import numpy as np
import pytest
import reelpack as package
from footage import blend, by_id, flat, rows, save, scene, shots
from samples import ffmpeg
from support import record, reelpack, write_json

COLUMNS = "shots", "black_share", "still_share", "motion"


def analyze(videos, out, *flags, **options):
    return reelpack("analyze", "--videos", videos, "--out", out, *flags, **options)


def edited(rate):
    """A cut at 2 s, a dissolve around 4.4 s, a fade around 7.4 s, a flash, a title and a change of exposure."""
    a, b, c, d = (scene(seed, seconds * rate, rate, pace=0.3) for seed, seconds in enumerate([2, 3, 4, 3]))
    a[rate] += 110
    d[2 * rate :, 90:108, 16:144] = 240, 220, 40
    c *= np.interp(np.arange(4 * rate) / rate, [1.8, 2.2], [1, 0.6]).astype("f4")[:, None, None, None]
    length = round(1.2 * rate)
    return a, blend(blend(b, c, length), d, round(0.8 * rate), through=0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    save(folder / "edited.mp4", *edited(60), rate=60)
    save(folder / "audiobook.mp4", np.repeat(scene(5, 1), 75, axis=0), options=["-g", "12"])
    save(folder / "dark.mp4", flat(0, 75), scene(6, 25))
    save(folder / "brief.mp4", scene(7, 12))
    save(folder / "small.mp4", scene(8, 50), options=["-s", "80x60"])
    return folder


@pytest.fixture(scope="module")
def analysis(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("analysis")
    analyze(folder, out)
    return out


@pytest.fixture(scope="module")
def built(folder, tmp_path_factory, weights, bert):
    out = tmp_path_factory.mktemp("built")
    cues = record((0, 1, "one"), (1, 4, "two"), (4, 6.5, "three"), (6.5, 7, "four"), (7, 10, "five"))
    captions = write_json(out / "captions.json", {"edited": cues, "audiobook": record((0, 2, "once upon a time"))})
    inputs = "--videos", folder, "--captions", captions, "--val-fraction", 0
    reelpack("build", *inputs, "--out", out / "dataset", "--weights", weights, "--window", 2, "--fps", 2)
    return out / "dataset"


def known_fault(reason, *values):
    return pytest.param(*values, marks=pytest.mark.xfail(reason=reason, raises=AssertionError))


@pytest.mark.parametrize(
    "name, rate, options",
    [
        ("deep.mkv", 25, ["-pix_fmt", "yuv422p10le", "-s", "202x358"]),
        ("pillarboxed.mp4", 30, ["-vf", "scale=240:180,pad=320:180:40"]),
        known_fault("a title that appears as the camera jerks may pass for a cut", "slow.mp4", 10, []),
        known_fault("the same", "repeated.ts", 15, ["-r", "60"]),
        ("rgb.mkv", 25, ["-c:v", "libx264rgb", "-pix_fmt", "rgb24"]),
        known_fault(
            "a dissolve between wide bars is missed", "narrow.mp4", 30, ["-vf", "scale=100:180,pad=320:180:110"]
        ),
    ],
)
def test_cuts_dissolves_and_fades_are_found_at_any_rate_size_and_format(tmp_path, name, rate, options):
    analyze(save(tmp_path / name, *edited(rate), rate=rate, options=options), tmp_path / "out")
    (spans,) = shots(tmp_path / "out").values()
    edges = [start for start, _ in spans] + [spans[-1][1]]
    assert edges == pytest.approx([0, 2, 4.4, 7.4, 10], abs=0.3)
    assert edges[1] == pytest.approx(2, abs=0.04 if name == "repeated.ts" else 0.001)
    assert [end for _, end in spans] == edges[1:]


def test_black_still_and_motion_are_measured(analysis):
    videos = by_id(analysis)
    assert [videos["audiobook"][column] for column in COLUMNS] == [1, 0, 1, pytest.approx(0, abs=1e-3)]
    assert [videos["dark"][column] for column in COLUMNS[:3]] == [2, 0.75, 0.75]
    assert videos["edited"]["still_share"] == 0 and videos["edited"]["motion"] > 0.005
    black, moving = (shot["motion"] for shot in rows(analysis, "shots") if shot["id"] == "dark")
    assert black == 0 and moving > 0.01


def test_analyze_resumes_and_names_bad_videos(folder, analysis, built, tmp_path):
    shutil.copytree(folder, tmp_path / "videos")
    (tmp_path / "videos/bad.mp4").write_text("<html>")
    assert "bad.mp4" in analyze(tmp_path / "videos", tmp_path / "out", "--threads", 1, code=3).stderr
    assert rows(tmp_path / "out", "shots") == rows(analysis, "shots")
    assert by_id(tmp_path / "out")["bad"]["failure"] == "web_page"
    shutil.copyfile(folder / "dark.mp4", tmp_path / "videos/bad.mp4")
    assert "5 done before" in analyze(tmp_path / "videos", tmp_path / "out").stderr
    assert by_id(tmp_path / "out")["dark"]["duplicate_of"] == "bad"
    assert "holds a dataset" in analyze(folder, built, code=1).stderr


def test_a_build_finds_the_same_while_it_extracts_or_afterwards(folder, analysis, built, weights, tmp_path):
    def measures(out):
        return {id: [video[column] for column in COLUMNS] for id, video in by_id(out).items()}, shots(out)

    assert measures(built) == measures(analysis)
    reelpack(
        "build", "--videos", folder, "--out", tmp_path, "--weights", weights, "--window", 2, "--fps", 1, "--analyze=0"
    )
    assert shots(tmp_path) == {} and by_id(tmp_path)["edited"]["shots"] is None
    assert "5 done before" in reelpack("build", "--videos", folder, "--out", tmp_path, "--analyze").stderr
    assert measures(tmp_path) == measures(analysis)

    # The shots outlive the features and the videos.
    shutil.rmtree(tmp_path / "features")
    reelpack("remove", tmp_path, "small")
    assert shots(tmp_path) == {id: spans for id, spans in shots(analysis).items() if id != "small"}


def test_curation_lists_each_removal_with_its_value(folder, weights, tmp_path):
    ffmpeg("-i", folder / "edited.mp4", "-t", "8", "-r", "15", "-preset", "ultrafast", tmp_path / "again.mp4")
    videos = f"{folder},{tmp_path / 'again.mp4'}"
    out = tmp_path / "dataset"
    reelpack("build", "--videos", videos, "--out", out, "--weights", weights, "--window", 2, "--fps", 1, "--curate")
    lines = map(json.loads, (out / "raw_caption_dedup.removed.jsonl").read_text().splitlines())
    assert {line["id"]: (line["rule"], line["value"]) for line in lines} == {
        "audiobook": ("max_still_share", 1),
        "dark": ("max_black_share", 0.75),
        "brief": ("min_duration", 0.48),
        "small": ("min_side", 60),
        "again": ("copy", {"of": "edited"}),
    }
    reelpack("build", "--out", out, "--limit", "min_side=off", "--drop-duplicates", 0)
    assert {id for id, video in by_id(out).items() if video["split"]} == {"edited", "again", "small"}

    page = (out / reelpack("report", out).stdout.strip()).read_text()
    for section, id in [("stillest", "audiobook"), ("darkest", "dark"), ("copies", "again")]:
        shown = page.split(f'id="{section}"')[1].split("</section>")[0]
        assert f"<code>{id}</code>" in shown and "data:image/jpeg" in shown
    assert "Shot length" in page and "Shot from 0:00.0 to 0:02.0" in page


@pytest.mark.parametrize(
    "kind, options", [("Samples", {}), ("Samples", {"overlapped": True}), ("Pairs", {"speech": True})]
)
def test_samples_can_keep_inside_one_shot(built, kind, options):
    dataset = package.Dataset(built)
    assert dataset.shots("edited") == shots(built)["edited"]
    features = dataset["edited"][0].astype("f4")

    def shots_touched(within_shot):
        batch = getattr(package, kind)(dataset, within_shot=within_shot, **options).batch(range(200))
        for values, mask in zip(batch["vfeats"], batch["vmasks"], strict=True):
            taken = np.flatnonzero((features[:, None] == values[mask]).all(2).any(1))
            if len(taken):
                yield {start for start, end in dataset.shots("edited") if start < taken[-1] + 1 and end > taken[0]}

    assert max(map(len, shots_touched(False))) > 1
    within = list(shots_touched(True))
    assert {len(touched) for touched in within} == {1} and len(set().union(*within)) == 4


@pytest.mark.full
def test_real_videos_have_the_cuts_that_they_show(real_data, tmp_path):
    analyze(f"{real_data / 'videos'},{real_data / 'copies'}", tmp_path)
    cuts = {id: [start for start, _ in spans[1:]] for id, spans in shots(tmp_path).items() if len(spans) > 1}
    # A screen recording in which a window opens, and one pixel that has another colour each second.
    cuts.pop("mb_cursed-vfr", None)
    assert cuts.pop("mp_bitmap") == [1, 2, 3, 4]
    assert cuts.pop("mp_big_buck_bunny_0_30") == pytest.approx([283 / 24, 376 / 24, 551 / 24], abs=0.01)
    assert cuts.pop("tc_nasa_13013") == [pytest.approx(5.45, abs=0.3), pytest.approx(8.08)]
    assert cuts == {}
    copies = {id: video["duplicate_of"] for id, video in by_id(tmp_path).items() if video["duplicate_of"]}
    assert len(copies) == 3 and len(set(copies.values())) == 1 and all(id.startswith("chair") for id in copies)
