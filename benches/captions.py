"""`dedup` and `tokenize` against the same steps in Python, and the caption stages at scale. Needs 12 GB of disk.

benches/run captions TEXT_FILE...      words for the captions are drawn from these
"""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

import numpy as np
import published_dedup
from common import REELPACK, ROOT, Command, header, measure, row, scratch, side_by_side


def python_steps(captions: str, out: str) -> None:
    """MMPT's two scripts in outline: dedup into a pickle, then the fast tokenizer called for each cue."""
    import time

    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
    began, kept = time.process_time(), {}
    for id, columns in json.loads(Path(captions).read_text()).items():
        cues = published_dedup.dedup(zip(columns["start"], columns["end"], columns["text"], strict=True))
        kept[id] = json.dumps({name: [getattr(cue, name) for cue in cues] for name in ("start", "end", "text")})
    Path(out, "python.pkl").write_bytes(pickle.dumps(kept))
    rows = []
    for text in pickle.loads(Path(out, "python.pkl").read_bytes()).values():
        texts = json.loads(text)["text"]
        rows.append(np.full((len(texts), 32), -1, np.int32))
        for number, text in enumerate(texts):
            ids = tokenizer(text[:96], add_special_tokens=False)["input_ids"][:32]
            rows[-1][number, : len(ids)] = ids
    np.save(Path(out, "python.npy"), np.concatenate(rows))
    # Importing transformers takes seconds, which are not counted.
    Path(out, "python.seconds").write_text(str(time.process_time() - began))


def prepare(folder: Path, videos: int, texts: list[str]) -> dict[str, Command]:
    """Makes captions, and shards of one-byte-wide features for them. Returns the commands to time."""
    raw, deduplicated, features, shards = (
        folder / name for name in ("raw_caption.json", "dedup.pkl", "features", "shards")
    )
    measure([sys.executable, ROOT / "reference/make_captions.py", raw, videos, 0, *texts])
    features.mkdir()
    np.save(features / "vid00000000.npy", np.zeros((1000, 1), "f2"))
    content = (features / "vid00000000.npy").read_bytes()
    for number in range(videos):
        (features / f"vid{number:08d}.npy").write_bytes(content)
    measure([REELPACK, "split", "--features", features, "--out", folder])
    measure(
        [
            REELPACK,
            "shard",
            "--features",
            features,
            "--train",
            folder / "train.lst",
            "--val",
            folder / "val.lst",
            "--out",
            shards,
        ]
    )
    return {
        "dedup": [REELPACK, "dedup", raw, "--out", deduplicated],
        "tokenize": [REELPACK, "tokenize", "--captions", deduplicated, "--shards", shards],
        "curate": [REELPACK, "curate", deduplicated, "--out", folder / "curated.pkl"],
        "split": [REELPACK, "split", "--features", features, "--captions", deduplicated, "--out", folder],
    }


def main(texts: list[str]) -> None:
    with scratch() as folder:
        commands = prepare(folder, 4000, texts)
        dedup, tokenize = side_by_side(*(partial(measure, commands[name]) for name in ("dedup", "tokenize")), rounds=5)
        measure([sys.executable, __file__, "--python", folder / "raw_caption.json", folder])
        theirs, ours = float((folder / "python.seconds").read_text()), dedup.cpu_seconds + tokenize.cpu_seconds
        header("4,000 videos", "Python, CPU s", "Reelpack, CPU s", "Ratio", "Reelpack, wall s")
        row(
            "dedup and tokenize",
            f"{theirs:.1f}",
            f"{ours:.2f}",
            f"{theirs / ours:.0f}x",
            f"{dedup.seconds + tokenize.seconds:.2f}",
        )

    header("Videos", *(f"{name}: s, peak MB" for name in commands))
    for videos in 30_000, 300_000:
        with scratch() as folder:
            costs = [measure(command) for command in prepare(folder, videos, texts).values()]
            row(f"{videos:,}", *(f"{cost.seconds:.1f}, {cost.peak_mb:.0f}" for cost in costs))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--python"]:
        python_steps(*sys.argv[2:])
    else:
        main(sys.argv[1:] or sys.exit(__doc__))
