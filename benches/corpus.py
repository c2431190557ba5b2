"""Made-up inputs of any size, for the benchmarks that do not depend on what is in the pictures."""

import csv
import json
import pickle
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import make_captions
import numpy as np
from common import REELPACK, Command, measure, stand_in_weights
from samples import ffmpeg

import retrieval

Track = dict[str, list[Any]]
# Different videos' worth of rows and captions; the rest repeat them with a word of their own.
DISTINCT = 997


class Corpus:
    """Small videos that differ in a few bytes, with the features that `build` will adopt, and their captions."""

    def __init__(self, folder: Path, videos: int, rows: int, cues: int) -> None:
        self.folder, self.ids = folder, [f"video{number}" for number in range(videos)]
        self.videos, self.out, self.captions = folder / "videos", folder / "dataset", folder / "raw_caption.json"
        rng = random.Random(1)
        self.words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 8))) for _ in range(5000)]
        self.words += ["the", "and", "to", "with"] * 200
        made = [make_captions.caption(rng, self.words) for _ in range(DISTINCT)]
        self._tracks: list[Track] = [{name: values[:cues] for name, values in track.items()} for track in made]
        write_raw_caption(self.captions, self.tracks())

        self.videos.mkdir()
        video = folder / "video.mp4"
        ffmpeg("-f", "lavfi", "-i", "testsrc2=size=640x360", "-t", "2", "-pix_fmt", "yuv420p", video)
        self.weights = stand_in_weights(folder, [video])
        retrieval.write_dictionary(folder / "s3d_dict.npy", self.words)
        measure([REELPACK, "extract", "--videos", video, "--out", self.out / "features", "--weights", self.weights])
        (self.out / "features/video.npy").unlink()
        ffmpeg("-f", "lavfi", "-i", "testsrc2=size=64x36:rate=1", "-t", str(rows), "-crf", "45", folder / "long.mp4")
        long = (folder / "long.mp4").read_bytes()

        generator = np.random.default_rng(1)
        for number, id in enumerate(self.ids):
            if number % DISTINCT == 0:
                values = generator.standard_normal((DISTINCT * rows, 512), "f4")
                pool = (values / np.linalg.norm(values, axis=1, keepdims=True)).astype("f2").reshape(-1, rows, 512)
            # A `free` box makes each file its own. Rows are adopted only if they are newer than their video.
            (self.videos / f"{id}.mp4").write_bytes(long + b"\0\0\0\x0cfree" + number.to_bytes(4, "big"))
            np.save(self.out / f"features/{id}.npy", pool[number % DISTINCT])
        self.build: Command = [REELPACK, "build", "--videos", self.videos, "--captions", self.captions]
        self.build = [*self.build, "--out", self.out, "--weights", self.weights]

    def tracks(self) -> Iterator[tuple[str, Track]]:
        for number, id in enumerate(self.ids):
            track, own = self._tracks[number % DISTINCT], f" {self.words[number // DISTINCT]} "
            yield id, track | {"text": [text.replace(" ", own, 2) for text in track["text"]]}

    def write_annotations(self) -> Path:
        """MSR-VTT's files, with a caption for each video and a tenth of them as the test list."""
        (folder := self.folder / "msrvtt").mkdir()
        sentences = [{"video_id": id, "caption": track["text"][0]} for id, track in self.tracks()]
        listed = [{"video_id": id, "split": "train"} for id in self.ids]
        (folder / "MSRVTT_data.json").write_text(json.dumps({"videos": listed, "sentences": sentences}))
        with open(folder / "MSRVTT_JSFUSION_test.csv", "w") as file:
            csv.writer(file).writerows([("video_id", "sentence"), *(s.values() for s in sentences[::10])])
        return folder


def write_raw_caption(path: Path, tracks: Iterator[tuple[str, Track]]) -> None:
    with open(path, "w") as file:
        file.writelines(f'{"," if at else "{"}"{id}": {json.dumps(track)}' for at, (id, track) in enumerate(tracks))
        file.write("}")


def cues(track: Track) -> Iterator[tuple[float, float, str]]:
    return zip(track["start"], track["end"], track["text"], strict=True)


def clock(seconds: float) -> str:
    return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"


def subtitles(track: Track) -> str:
    return "".join(f"{at}\n{clock(a)} --> {clock(b)}\n{text}\n\n" for at, (a, b, text) in enumerate(cues(track), 1))


def json3(track: Track) -> str:
    events = [(int(1e3 * a), int(1e3 * (b - a)), [{"utf8": text}]) for a, b, text in cues(track)]
    return json.dumps({"events": [dict(zip(("tStartMs", "dDurationMs", "segs"), e, strict=True)) for e in events]})


FOR_EACH_VIDEO: dict[str, Callable[[Track], str]] = {
    "vtt": lambda track: "WEBVTT\n\n" + subtitles(track),
    "srt": subtitles,
    "json3": json3,
    "json": lambda track: json.dumps(
        {"segments": [{"start": a, "end": b, "text": text} for a, b, text in cues(track)]}
    ),
    "csv": lambda track: "start,end,text\n" + "".join(f'{a},{b},"{text}"\n' for a, b, text in cues(track)),
}


def caption_formats(corpus: Corpus) -> Iterator[tuple[str, Path]]:
    """Writes the captions in each format in turn."""
    import pyarrow.parquet

    yield "raw_caption.json", corpus.captions
    path, names = corpus.folder / "captions", ("video_id", "start", "end", "text")
    path.with_suffix(".pkl").write_bytes(pickle.dumps({id: json.dumps(track) for id, track in corpus.tracks()}))
    yield "pickle", path.with_suffix(".pkl")
    rows = [(id, *cue) for id, track in corpus.tracks() for cue in cues(track)]
    for kind, delimiter in ("csv", ","), ("tsv", "\t"):
        with open(path.with_suffix(f".{kind}"), "w") as file:
            csv.writer(file, delimiter=delimiter).writerows([names, *rows])
        yield f"one {kind.upper()}", path.with_suffix(f".{kind}")
    path.with_suffix(".jsonl").write_text(
        "".join(json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)
    )
    yield "JSON Lines", path.with_suffix(".jsonl")
    pyarrow.parquet.write_table(pyarrow.table(list(zip(*rows, strict=True)), names), path.with_suffix(".parquet"))
    yield "Parquet", path.with_suffix(".parquet")
    for kind, text in FOR_EACH_VIDEO.items():
        (folder := corpus.folder / kind).mkdir()
        for id, track in corpus.tracks():
            (folder / f"{id}.{kind}").write_text(text(track))
        yield f"a .{kind} file for each video", folder
