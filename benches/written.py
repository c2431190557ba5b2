"""Reads and tokenizes a million written captions, against Polars with Hugging Face's batch tokenizer.

benches/run written TEXT_FILE...      words for the captions are drawn from these
"""

import csv
import pickle
import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
from common import REELPACK, Command, header, measure, row, scratch, side_by_side

CLIPS = 1_000_000
SHARD = 50_000
# The width of the token shards.
TOKENS = 32
# Of 1,000 to 1,000,000 captions, this was the peer's fastest.
PEER_BATCH = 10_000


def with_polars(table: str, tokenizer_file: str, out: str) -> None:
    import polars
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS, pad_id=0)
    captions = polars.read_csv(table, columns=["video", "caption"])["caption"]
    ids = np.empty((len(captions), TOKENS), np.int32)
    for first in range(0, len(captions), PEER_BATCH):
        batch = tokenizer.encode_batch_fast(captions[first : first + PEER_BATCH].to_list(), add_special_tokens=False)
        ids[first : first + len(batch)] = [encoding.ids for encoding in batch]
    np.save(out, ids)


def write_table(path: Path, texts: list[str]) -> None:
    """A caption of 5 to 30 words for each clip, as WebVid has."""
    words = [word for text in texts for word in re.findall(r"[^\W\d_]+[.,]?", Path(text).read_text())]
    rng = np.random.default_rng(0)
    starts, lengths = rng.integers(len(words) - 30, size=CLIPS), rng.integers(5, 31, size=CLIPS)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["video", "caption", "seconds"])
        for clip, (start, length) in enumerate(zip(starts, lengths, strict=True)):
            writer.writerow([f"clips/{clip:08d}.mp4", " ".join(words[start : start + length]), 10])


def write_shards(folder: Path) -> None:
    """Ten rows of one value for each clip: tokenizing needs only their number."""
    folder.mkdir()
    ids = {first // SHARD: [f"{clip:08d}" for clip in range(first, first + SHARD)] for first in range(0, CLIPS, SHARD)}
    (folder / "train_meta.pkl").write_bytes(pickle.dumps(ids))
    (folder / "val_meta.pkl").write_bytes(pickle.dumps({}))
    for number in ids:
        np.save(folder / f"train_{number}_data.npy", np.zeros((10 * SHARD, 1), "f2"))
        np.save(folder / f"train_{number}_starts.npy", np.arange(0, 10 * SHARD + 1, 10))


def main(texts: list[str]) -> None:
    fetched = measure([REELPACK, "fetch", "--only", "tokenizer"], keep_output=True)
    tokenizer = fetched.output.split(": ", 1)[1].strip()
    with scratch() as folder:
        table, shards, peers_ids = folder / "clips.csv", folder / "shards", folder / "polars.npy"
        write_table(table, texts)
        write_shards(shards)
        commands: dict[str, Command] = {
            "Polars and tokenizers": [sys.executable, __file__, "--polars", table, tokenizer, peers_ids],
            "`reelpack tokenize`": [REELPACK, "tokenize", "--captions", table, "--shards", shards],
        }
        costs = side_by_side(*(partial(measure, command) for command in commands.values()))

        files = (f"clips.bert-base-uncased.train_{number}.caps_ids_data.npy" for number in range(CLIPS // SHARD))
        our_ids = np.concatenate([np.load(shards / name) for name in files])
        assert np.array_equal(our_ids.clip(0), np.load(peers_ids)), "the two sides differ in their tokens"

    header(f"{CLIPS:,} captions", "Wall s", "CPU s", "Peak MB", "Speed")
    for name, cost in zip(commands, costs, strict=True):
        speed = costs[0].seconds / cost.seconds
        row(name, f"{cost.seconds:.1f}", f"{cost.cpu_seconds:.1f}", f"{cost.peak_mb:.0f}", f"{speed:.1f}x")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--polars"]:
        with_polars(*sys.argv[2:])
    else:
        main(sys.argv[1:] or sys.exit(__doc__))
