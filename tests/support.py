"""Helpers that the test modules share."""

import contextlib
import functools
import http.server
import json
import os
import pickle
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet
from samples import ffmpeg

ROOT = Path(__file__).parent.parent
BINARY = ROOT / "target/release/reelpack"
PREFIX = "raw_caption_dedup.bert-base-uncased."


def reelpack(*arguments, code=0, env=None, binary=BINARY, **options):
    command = [binary, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), timeout=900, **options)
    assert run.returncode in np.atleast_1d(code), run.stdout + run.stderr
    assert "panicked" not in run.stderr, run.stderr
    return run


def start(*arguments, **options):
    return subprocess.Popen(
        [BINARY, *map(str, arguments)], stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    )


def preloading(name, folder):
    """Variables that put a library from tests/cases between a program and the system."""
    library = folder / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", ROOT / f"tests/cases/{name}.c", "-o", library], check=True)
    return {"LD_PRELOAD": str(library)}


def extract(videos, out, weights, *options, **more):
    return reelpack("extract", "--videos", videos, "--out", out, "--weights", weights, *options, **more)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def tiny_video(path, frames=2, seed=0):
    """A video of one row whose content depends on the seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    ffmpeg(
        "-f",
        "lavfi",
        "-i",
        f"life=size=32x32:rate=30:seed={seed}",
        "-frames:v",
        str(frames),
        "-pix_fmt",
        "yuv420p",
        path,
    )
    return path


def film(path, seconds, seed):
    return tiny_video(path, round(30 * seconds), seed)


def published_cues(dataset):
    """id: [[start, end, text], ...], from cues.parquet."""
    cues = {}
    for row in pyarrow.parquet.read_table(dataset / "cues.parquet").to_pylist():
        cues.setdefault(row["id"], []).append([row["start"], row["end"], row["text"]])
    return cues


def features(folder):
    return {path.stem: np.load(path) for path in sorted(Path(folder).glob("*.npy"))}


def distances(ours, theirs):
    """The L2 distance of every row between two dicts or folders of features."""
    ours, theirs = (side if isinstance(side, dict) else features(side) for side in (ours, theirs))
    assert {id: rows.shape for id, rows in ours.items()} == {id: rows.shape for id, rows in theirs.items()}
    return np.concatenate([np.linalg.norm(ours[id].astype("f8") - theirs[id], axis=1) for id in ours])


def records(folder):
    """The record that counts, by video id."""
    lines = [json.loads(line) for path in folder.glob("records/*.jsonl") for line in path.read_text().splitlines()]
    return {record["id"]: record for record in sorted(lines, key=lambda record: record["attempt"])}


def status(folder):
    return json.loads(reelpack("status", folder, "--json").stdout)


def items(path):
    """The items of a ShardedTensor."""
    data, starts = np.load(f"{path}_data.npy"), np.load(f"{path}_starts.npy")
    assert starts.dtype == "<i8" and starts[0] == 0 and starts[-1] == len(data)
    return np.split(data, starts[1:-1])


def load_shards(shards, split, prefix=PREFIX):
    """id: (features, times, token ids), found the way MMPT's trainer finds them."""
    videos = {}
    for number, ids in pickle.loads((shards / f"{split}_meta.pkl").read_bytes()).items():
        names = [f"{split}_{number}", f"{prefix}{split}_{number}.startends", f"{prefix}{split}_{number}.caps_ids"]
        videos |= zip(ids, zip(*(items(shards / name) for name in names), strict=True), strict=True)
    return videos


def contents(folder, skip=("records", "facts", "logs", "build_state.json", "meta_plan.json", "last_weights.txt")):
    """Every file's bytes, less those that hold times or absolute paths."""
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path): (folder / path).read_bytes() for path in paths if not set(path.parts) & set(skip)}


def record(*cues):
    return {"start": [cue[0] for cue in cues], "end": [cue[1] for cue in cues], "text": [cue[2] for cue in cues]}


def cues_of(columns):
    return [list(cue) for cue in zip(columns["start"], columns["end"], columns["text"], strict=True)]


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def random_features(folder, rows_by_id, width=8):
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    for id, rows in rows_by_id.items():
        np.save(folder / f"{id}.npy", rng.normal(size=(rows, width)).astype("f2"))
    return folder


@contextlib.contextmanager
def serve(folder):
    """A web server on loopback. Yields its URL and the list of paths that were asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def write_shards(folder, videos_by_split, prefix=PREFIX, width=8, first_id=1000):
    """Shards written by numpy alone. A row starts with its number, and a cue's ids are its number past `first_id`."""
    rng = np.random.default_rng(0)
    folder.mkdir()

    def video():
        features = rng.normal(size=(rng.integers(1, 400), width)).astype("f2")
        features[:, 0] = range(len(features))
        starts = np.sort(rng.uniform(0, len(features) - 0.1, rng.integers(1, 30)))
        tokens = np.where(
            np.arange(32) < rng.integers(1, 33, (len(starts), 1)) ** 2 / 32,
            first_id + np.arange(len(starts))[:, None],
            -1,
        )
        return features, np.stack([starts, starts + 2.5], 1).astype("f4"), tokens.astype("i4")

    for split, count in videos_by_split.items():
        table = {
            number: [f"{split}.{at}" for at in range(count)[20 * number :][:20]] for number in range((count + 19) // 20)
        }
        (folder / f"{split}_meta.pkl").write_bytes(pickle.dumps(table))
        for number, ids in table.items():
            names = [f"{split}_{number}", f"{prefix}{split}_{number}.startends", f"{prefix}{split}_{number}.caps_ids"]
            for name, arrays in zip(names, zip(*(video() for _ in ids), strict=True), strict=True):
                np.save(folder / f"{name}_data.npy", np.concatenate(arrays))
                np.save(folder / f"{name}_starts.npy", np.cumsum([0, *map(len, arrays)]))
    return folder
