"""A small collection of videos and captions that tests change and build, again and again."""

import json
import pickle
import shutil

import numpy as np
import pyarrow.parquet
import tokenizers
from support import load_shards, record, reelpack, tiny_video, write_json


class Library:
    def __init__(self, folder, weights, bert, stock):
        self.folder, self.weights, self.stock = folder, weights, stock
        self.out = folder / "dataset"
        self.tokenizer = tokenizers.Tokenizer.from_file(str(bert))

    def put(self, name, picture):
        """Saves the video with this number under this name, as a new file."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (self.stock / f"{picture}.mp4").exists():
            tiny_video(self.stock / f"{picture}.mp4", frames=4, seed=picture)
        path.unlink(missing_ok=True)
        shutil.copyfile(self.stock / f"{picture}.mp4", path)
        return path

    def batch(self, name, first_picture=0, **texts):
        """A folder of videos and a file of their captions. Returns the flags that name them."""
        for picture, id in enumerate(texts, first_picture):
            self.put(f"{name}/{id}.mp4", picture)
        return ["--videos", self.folder / name, "--captions", self.captions(name, **texts)]

    def captions(self, name, **texts):
        return write_json(self.folder / f"{name}.json", {id: record((0, 1, text)) for id, text in texts.items()})

    def build(self, *flags, **options):
        """Only the first build is told the weights and the recipe."""
        is_first = not (self.out / "features/manifest.json").exists()
        recipe = ["--weights", self.weights, "--window", 2] if is_first else []
        return reelpack("build", "--out", self.out, *recipe, *flags, **options)

    def shards(self):
        return load_shards(self.out / "shards", "train") | load_shards(self.out / "shards", "val")

    def texts(self):
        """What a trainer gets for each video, decoded from the token shards."""
        decode = self.tokenizer.decode
        return {id: decode(tokens[tokens >= 0].tolist()) for id, (_, _, tokens) in self.shards().items()}

    def rows(self, id):
        return self.shards()[id][0]

    def sides(self):
        return {id: side for side in ("train", "val") for id in (self.out / f"{side}.lst").read_text().splitlines()}

    def published(self, name="raw_caption_dedup.pkl"):
        records = pickle.loads((self.out / name).read_bytes())
        return {id: " ".join(json.loads(text)["text"]) for id, text in records.items()}

    def table(self, name="videos"):
        return pyarrow.parquet.read_table(self.out / f"{name}.parquet").to_pylist()

    def videos(self):
        return {row["id"]: row for row in self.table()}


def everything_in(folder):
    """The bytes of all files, with Parquet's compression undone."""

    def content(path):
        if path.suffix == ".parquet":
            return repr(pyarrow.parquet.read_table(path).to_pylist()).encode()
        return path.read_bytes()

    return b"\n".join(content(path) for path in sorted(folder.rglob("*")) if path.is_file())


def same_rows(a, b):
    return a.shape == b.shape and np.abs(a.astype("f4") - b).max() < 1e-3
