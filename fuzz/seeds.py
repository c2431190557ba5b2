"""Writes a folder of valid inputs for each reader that scripts/fuzz tries, and the files that records need.

python seeds.py OUT_DIR
"""

import io
import json
import pickle
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.parquet
import safetensors.torch
import torch


def saved(save: Callable[[io.BytesIO], object]) -> bytes:
    save(file := io.BytesIO())
    return file.getvalue()


def parquet(rows: list[dict[str, object]]) -> bytes:
    return saved(lambda file: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file))


METADATA = {"path": "cats/a.mp4", "tags": ["cat"], "size": {"width": 4}, "score": 0.5}
TRACK = {
    "start": [0, 1.5],
    "end": [1.5, 3],
    "text": ["write to a@b.org or <i>call</i>", "call +1 555 010 0199 &amp; 你好"],
}
ROW = {"video_id": "a", "start": 0, "end": 1.5, "text": "now we cut the onion"}
CUES = "00:01.000 --> 00:02.500 align:start\nnow<00:01.5><c> we cut</c>\n\n2\n0:00:02,500 --> 0:00:04,000\nwe cut\nit\n"
EVENTS = {"events": [{"tStartMs": 0, "dDurationMs": 900, "aAppend": 1, "segs": [{"utf8": "now", "tOffsetMs": 5}]}]}
YOUCOOK2 = {"database": {"a": {"subset": "training", "annotations": [{"segment": [1, 2], "sentence": "cut"}]}}}
MSRVTT = {"videos": [{"video_id": "a", "split": "test"}], "sentences": [{"video_id": "a", "caption": "cut"}]}
RECORD = {"id": "a", "attempt": 1, "time": 1.8e9, "bytes": 1, "modified_ns": 2, "rows": 3}
TABLES = ['Title\nvideo_id,start,end,text\na,0,1.5,"now, we\ncut"\n', "start;end;text\r\n0,5;0:01:02;cut\r\n"]
ASS = "[Events]\nFormat: Start, End, Text\nDialogue: 0:00:01.00,0:00:02.50,{\\k4}JO: a,\\Nb{\\p1}m 0{\\p0}\n"
XML = [
    '<tt ttp:frameRate="25" ttp:frameRateMultiplier="1 2"><div begin="1s"><p begin="0:00:01:02" dur="5t">a<br/>'
    "<span end='9ms'>&amp;</span><![CDATA[b]]></p></div></tt>",
    '<timedtext><body><p t="1" d="900"><s t="5">a</s></p><p t="500" d="900">b</p></body></timedtext>',
    '<transcript><text start="1" dur="2">&amp;#39;</text></transcript>',
]
HLS = f"WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:900000,LOCAL:00:00:00.000\n\n{CUES}\n"
HIGHLIGHTED = "1\n0:01,0 --> 0:02,0\n>> <u>a</u> b\n\n2\n0:02,0 --> 0:03,0\n>> a <u>b</u>\n"
QUERY = {"qid": 1, "vid": "a", "query": "cut", "relevant_windows": [[0, 2], [4, 6]]}
ANNOTATIONS = [
    YOUCOOK2,
    MSRVTT,
    {"a": {"timestamps": [[0, 1.5]], "sentences": ["cut"]}},
    {"a": ["cut", "stir"]},
    [{"video": "a.mov", "description": "cut", "times": [[0, 1], [1, 1]]}],
    [{"videoID": "a", "enCap": ["cut"]}],
    [{"text": "cut", "start": 320, "duration": 900}],
    {"transcription": [{"offsets": {"from": 0, "to": 900}, "text": "cut"}]},
]
MODULE = torch.nn.ParameterDict({"w": torch.ones(2, 3)})

SEEDS: dict[str, list[str | bytes]] = {
    "a.vtt": [f"WEBVTT\n\nNOTE a\n\n{CUES}", CUES.encode("utf-16"), HLS * 2, HIGHLIGHTED],
    "a.sbv": ["0:00:00.200,0:00:01.300\n[SPEAKER_00]: cut\n\n0:00:01.000,0:00:02.800\nAL: it\n"],
    "a.ass": [ASS],
    "a.ttml": [*XML],
    "a.txt": ["a 1.0 3.5##cut it.\nb 0 2##stir\n", "A caption.\n"],
    "train.json": [json.dumps(annotations) for annotations in ANNOTATIONS],
    "a.json": [json.dumps({"a": TRACK, "b": json.dumps(TRACK)}), json.dumps({"segments": [ROW]}), json.dumps(EVENTS)],
    "a.pkl": [pickle.dumps({"a": json.dumps(TRACK), "b": json.dumps(TRACK)}, protocol) for protocol in (2, 4)],
    "a.csv": [*TABLES, 'start\tend\ttext\n0\t1500\t"cut\n', 'path,caption,split\nx/a.mp4,"a, b",val\n'],
    "lists.csv": ["video,timestamp,caption\na,\"[['0:01', 2]]\",['it\\'s \\xa0']\n"],
    "a.jsonl": [f"{json.dumps(ROW)}\n" * 2, json.dumps(QUERY)],
    "a.parquet": [parquet([ROW] * 2), parquet([QUERY])],
    "metadata.csv": ["File name;Label;score\r\ncats\\a.mp4;007;1,5\r\n", *TABLES],
    "metadata.jsonl": [json.dumps(METADATA)],
    "metadata.parquet": [parquet([METADATA])],
    "annotations": [json.dumps(YOUCOOK2), json.dumps(MSRVTT), *TABLES],
    "rows.npy": [
        saved(lambda file: np.save(file, np.ones((2, 3), "f2"))),
        saved(lambda file: np.save(file, ["a", "bc"])),
    ],
    "train.lst": ["a\n-b_c\r\n", *TABLES],
    "train_meta.pkl": [pickle.dumps({0: ["a", "b"], 1: ["c"]})],
    "records.jsonl": [f"{json.dumps(RECORD)}\n{json.dumps(RECORD | {'id': 'b', 'time': 1.8e9 + 5})}\n"],
    "weights": [
        safetensors.torch.save({"w": torch.ones(2, 3)}),
        saved(lambda file: torch.save(MODULE.state_dict(), file)),
        saved(lambda file: torch.save(MODULE, file, _use_new_zipfile_serialization=False)),
    ],
}
RECIPE = {"fps": 30, "size": 224, "crop": True, "window": 30, "stride": 30, "scaler": "bicubic", "hflip": False}
SETTINGS = RECIPE | {"model": "s3d", "weights": {"sha256": ""}, "width": 512, "l2_normalize": True, "dtype": "f16"}
MANIFEST = {"format_version": 1, "rows_per_second": 1, "subfolders": 0, "adopted": False, "libraries": {}}

if __name__ == "__main__":
    for name, seeds in SEEDS.items():
        (folder := Path(sys.argv[1], "corpus", name)).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / str(number)).write_bytes(seed.encode() if isinstance(seed, str) else seed)
    Path(sys.argv[1], "manifest.json").write_text(json.dumps(MANIFEST | {"settings": SETTINGS}))
    Path(sys.argv[1], "meta_plan.json").write_text(json.dumps({"feature_path": ["a.npy", "b.npy"]}))
