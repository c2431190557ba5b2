"""Each export, read back by its owner's reader."""

import numpy as np
import pytest
from support import load_shards, reelpack, write_shards

pytestmark = pytest.mark.full


@pytest.fixture(scope="module", params=[1000, 70_000], ids=["16 bits", "32 bits"])
def shards(request, tmp_path_factory):
    return write_shards(
        tmp_path_factory.mktemp("export") / "shards", {"train": 45, "val": 3}, width=256, first_id=request.param
    )


def documents(shards, split):
    return [[*tokens[tokens >= 0].tolist(), 102] for _, _, tokens in load_shards(shards, split).values()]


def test_megatron(tmp_path, shards):
    from megatron.core.datasets.indexed_dataset import IndexedDataset

    reelpack("export", shards, "--format", "megatron", "--out", tmp_path)
    for split in "train", "val":
        dataset, expected = IndexedDataset(str(tmp_path / split)), documents(shards, split)
        assert [dataset[at].tolist() for at in range(len(dataset))] == expected
        assert dataset.document_indices.tolist() == list(range(len(expected) + 1))
        assert dataset[0].dtype == ("u2" if expected[0][0] < 65536 else "i4")


def test_nanoset(tmp_path, shards):
    import reelpack as reader
    from datatrove.utils.dataset import DatatroveFolderDataset

    reelpack("export", shards, "--format", "nanoset", "--out", tmp_path)
    stream = sum(documents(shards, "train"), [])
    tokenizer, count, _ = (tmp_path / "train/tokens.ds.metadata").read_text().split("\n")
    assert tokenizer.split("|")[0] == "bert-base-uncased" and int(count) == len(stream)
    theirs = DatatroveFolderDataset(str(tmp_path / "train"), 63, token_size=int(tokenizer[-1]), return_positions=True)
    ours = reader.TokenWindows(reader.Dataset(shards), 63, shuffle=False)
    assert len(theirs) == len(ours) == len(stream) // 64
    for at in range(len(theirs)):
        assert theirs[at]["input_ids"].tolist() == stream[64 * at : 64 * at + 64]
        assert theirs[at]["positions"].tolist() == ours[at]["positions"].tolist()


def test_webdataset(tmp_path, shards):
    import webdataset

    reelpack("export", shards, "--format", "webdataset", "--out", tmp_path, "--file-size", 0)
    reelpack("export", shards, "--format", "webdataset", "--out", tmp_path, "--file-size", 1)
    for split in "train", "val":
        found = list(
            webdataset.WebDataset(sorted(map(str, tmp_path.glob(f"{split}-*.tar"))), shardshuffle=False).decode()
        )
        for sample, (id, arrays) in zip(found, load_shards(shards, split).items(), strict=True):
            assert sample["json"] == {"id": id, "rows_per_second": 1}
            for name, array in zip(["features.npy", "times.npy", "tokens.npy"], arrays, strict=True):
                assert sample[name].dtype == array.dtype and np.array_equal(sample[name], array)


@pytest.mark.parametrize("streaming", [False, True])
def test_parquet(tmp_path, shards, streaming, monkeypatch):
    # This also stops the library from reporting the load to its makers.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    assert (
        len(
            reelpack(
                "export", shards, "--format", "parquet", "--out", tmp_path / "out", "--file-size", 1
            ).stdout.split()
        )
        > 2
    )
    loaded = datasets.load_dataset(str(tmp_path / "out"), streaming=streaming, cache_dir=str(tmp_path / "cache"))
    for split, name in ("train", "train"), ("val", "validation"):
        for row, (id, (features, times, tokens)) in zip(loaded[name], load_shards(shards, split).items(), strict=True):
            assert row["id"] == id and np.array_equal(row["features"], features) and np.array_equal(row["times"], times)
            assert row["rows_per_second"] == 1
            assert row["tokens"] == [ids[ids >= 0].tolist() for ids in tokens]
