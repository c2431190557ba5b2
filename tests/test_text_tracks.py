"""Subtitles inside mkv, mp4 and webm files are read as they would be from files of their own."""

import pyarrow.parquet
import pytest
from samples import ffmpeg
from support import contents, film, published_cues, reelpack
from test_caption_formats import srt
from test_written import write

SAID = [[0.25, 0.75, "Sauté it, gently"], [1, 1.5, 'say "when" & stop']]


def mux(path, codec, *tracks, options=()):
    """Each track is its cues and FFmpeg's options for it, in which N stands for its number."""
    scratch = path.parent.parent / "parts"
    inputs, settings = ["-i", film(scratch / f"{path.stem}.mp4", 2, sum(path.name.encode()))], ["-map", "0"]
    for number, (cues, own) in enumerate(tracks):
        inputs += ["-i", write(scratch, {f"{number}.srt": srt(cues)}) / f"{number}.srt"]
        settings += ["-map", str(number + 1), *own.replace(":N", f":{number}").split()]
    path.parent.mkdir(exist_ok=True)
    ffmpeg(*inputs, *settings, "-c:v", "libvpx" if path.suffix == ".webm" else "copy", "-c:s", codec, *options, path)


def saying(text, options=""):
    return [[0, 1, text]], options


@pytest.fixture
def build(tmp_path, weights, bert):
    inputs = ["--videos", tmp_path / "in", "--weights", weights]
    return lambda *options, **more: reelpack("build", *inputs, "--out", tmp_path / "out", *options, **more)


def test_each_container_and_codec(tmp_path, build):
    shown = [[0.25, 0.75, ">> Sauté <i>it</i>,\ngently"], SAID[1]]
    codecs = {"a.mkv": "srt", "b.mkv": "ass", "c.mp4": "mov_text", "d.webm": "webvtt"}
    for name, codec in codecs.items():
        mux(tmp_path / "in" / name, codec, (shown, ""))
    mux(tmp_path / "in/late.mkv", "srt", (shown, ""), options=["-output_ts_offset", "30"])
    assert "tfeat_dir" in build().stdout
    assert published_cues(tmp_path / "out") == dict.fromkeys([*"abcd", "late"], SAID)
    cues = pyarrow.parquet.read_table(tmp_path / "out/cues.parquet").to_pydict()
    assert set(cues["source"]) == {*codecs, "late.mkv"} and set(cues["kind"]) == {"speech"}
    before = contents(tmp_path / "out")
    build()
    assert contents(tmp_path / "out") == before


def test_the_right_track_is_chosen(tmp_path, build):
    english, german = "-metadata:s:s:N language=eng", "-metadata:s:s:N language=ger"
    tracks = [
        saying("forced", f"{english} -disposition:s:N forced"),
        saying("signs", f"{english} -metadata:s:s:N title=Signs&Songs"),
        saying("deutsch", german),
        saying("sounds", f"{english} -disposition:s:N hearing_impaired"),
        saying("full", english),
    ]
    mux(tmp_path / "in/film.mkv", "srt", *tracks)
    mux(tmp_path / "in/forced.mkv", "srt", tracks[0])
    mux(tmp_path / "in/drone.mp4", "mov_text", saying("F/2.8, ISO 100", "-metadata:s:s:N handler_name=DJI.Subtitle"))
    mux(tmp_path / "in/foreign.mkv", "srt", tracks[2], saying("français", "-metadata:s:s:N language=fre"))

    def texts():
        return {id: cues[0][2] for id, cues in published_cues(tmp_path / "out").items()}

    assert "de, fr, and none in English; choose with --language" in build(code=3).stderr
    assert texts() == {"film": "full"}
    build("--language", "German")
    assert texts() == {"film": "deutsch", "foreign": "deutsch"}


def test_a_file_beats_a_track_and_tracks_can_be_switched_off(tmp_path, build):
    for name in "ab":
        mux(tmp_path / f"in/{name}.mkv", "srt", saying("inside"))
    inside, beside = [[0, 1, "inside"]], [[0, 1, "beside"]]
    build("--text-tracks=0")
    assert published_cues(tmp_path / "out") == {}
    build("--text-tracks")
    assert published_cues(tmp_path / "out") == {"a": inside, "b": inside}
    write(tmp_path / "in", {"a.srt": srt(beside)})
    build()
    assert published_cues(tmp_path / "out") == {"a": beside, "b": inside}
    build("--text-tracks=0")
    assert published_cues(tmp_path / "out") == {"a": beside}
