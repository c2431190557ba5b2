"""The Python package, against numpy's reading of the same shards."""

import math
import os
import pickle
import runpy
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import reelpack
import torch
from support import PREFIX, ROOT, items, load_shards, write_shards
from torch.utils.data import DataLoader

VIDEOS = 53


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    return write_shards(tmp_path_factory.mktemp("reader") / "shards", {"train": VIDEOS, "val": 7})


@pytest.fixture
def train(shards):
    return reelpack.Dataset(shards)


def assert_reads_as_numpy_does(folder, shards):
    for split in "train", "val":
        dataset, expected = reelpack.Dataset(folder, split), load_shards(shards, split)
        assert dataset.ids == list(expected) and len(list(dataset)) == len(expected) and dataset.prefix == PREFIX
        for index, (id, arrays) in enumerate(expected.items()):
            for key in index, np.int64(index - len(dataset)), id:
                assert all(
                    a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(dataset[key], arrays, strict=True)
                )


def test_it_reads_a_build_and_shards_that_numpy_wrote(dataset, shards):
    assert_reads_as_numpy_does(dataset, dataset / "shards")
    assert_reads_as_numpy_does(shards, shards)


def test_it_reads_mmpts_shards(real_data):
    assert_reads_as_numpy_does(real_data / "mmpt_output", real_data / "mmpt_output/shards")
    assert reelpack.Samples(reelpack.Dataset(real_data / "mmpt_output")).batch(range(60))["vmasks"][:, 0].all()


def test_arrays_are_read_only_views_that_outlive_the_dataset_and_its_files(tmp_path, shards):
    dataset = reelpack.Dataset(shutil.copytree(shards, tmp_path / "shards"))
    features, pickled = dataset[3][0], pickle.dumps(dataset)
    assert np.shares_memory(features, dataset[3][0]) and not features.flags.writeable
    assert pickle.loads(pickled).ids == dataset.ids and "train.0" in dataset and "other" not in dataset
    for key, error in (VIDEOS, IndexError), (-VIDEOS - 1, IndexError), ("other", KeyError), (1.5, TypeError):
        with pytest.raises(error):
            dataset[key]
    del dataset
    shutil.rmtree(tmp_path / "shards")
    write_shards(tmp_path / "shards", {"train": 9, "val": 1})
    assert np.array_equal(features, items(shards / "train_0")[3])
    with pytest.raises(reelpack.DatasetError, match="built again"):
        pickle.loads(pickled)


def test_a_damaged_shard_raises_and_never_crashes(tmp_path, shards):
    copy, rng, refused = shutil.copytree(shards, tmp_path / "shards"), np.random.default_rng(0), 0
    paths = sorted(copy.glob("*train*"))
    for trial in range(400):
        path = paths[rng.integers(len(paths))]
        whole = path.read_bytes()
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 4 == 0 else whole)
        for _ in range(3 if trial % 4 else 0):
            damaged[rng.integers(min(len(whole), 300))] = rng.integers(256)
        path.write_bytes(damaged)
        try:
            dataset = reelpack.Dataset(copy)
            for samples in (
                reelpack.Samples(dataset),
                reelpack.Samples(dataset, overlapped=True),
                reelpack.TokenWindows(dataset, 99),
            ):
                samples.batch(range(len(samples)))
            assert trial % 4, "a shard that was cut short went unnoticed"
        except reelpack.DatasetError as error:
            assert str(copy) in str(error)
            refused += 1
        path.write_bytes(whole)
    assert 100 < refused < 400


@pytest.mark.parametrize("dtype", ["f2", "f8", "i4", "u1", "?"])
def test_sharded_tensor_has_mmpts_interface_and_files(tmp_path, dtype):
    arrays = [np.arange(rows * 6).reshape(rows, 2, 3).astype(dtype) for rows in (2, 0, 5)]
    reelpack.ShardedTensor.from_list(arrays).save(tmp_path / "t")
    for mode in None, "r":
        tensor = reelpack.ShardedTensor.load(tmp_path / "t", mode)
        assert (
            tensor.lengths().tolist() == [2, 0, 5]
            and tensor.starts.tolist() == [0, 2, 2, 7]
            and tensor.data.dtype == dtype
        )
        for found in tensor, items(tmp_path / "t"):
            assert all(np.array_equal(a, b) for a, b in zip(found, arrays, strict=True))


def parts_of(sample, dataset):
    """The runs of cues and of rows that a sample holds; `write_shards` numbers both."""
    features, times, tokens = dataset[int(sample["index"])]
    rows, ids = sample["vfeats"][sample["vmasks"]], sample["caps"][sample["cmasks"]].tolist()
    first_row, first_cue = int(rows[0, 0]), ids[2] - 1000
    assert np.array_equal(rows, features[first_row : first_row + len(rows)]) and not sample["vfeats"][len(rows) :].any()
    text = tokens[first_cue:][tokens[first_cue:] >= 0].tolist()
    assert sample["caps"].tolist() == [101, 102, *text[: len(ids) - 3], 102] + [0] * (64 - len(ids))
    return times, range(first_cue, ids[-2] - 999), range(first_row, first_row + len(rows)), len(features), len(ids) - 3


def test_a_fixed_length_sample_follows_mmpts_recipe(train):
    samples, first_cues = reelpack.Samples(train), set()
    assert {name: (a.shape, a.dtype.str) for name, a in samples[0].items() if a.shape} == {
        "vfeats": ((32, 8), "<f4"),
        "vmasks": ((32,), "|b1"),
        "caps": ((64,), "<i8"),
        "cmasks": ((64,), "|b1"),
    }
    for epoch in range(20):
        samples.set_epoch(epoch)
        for sample in samples:
            times, cues, rows, video_rows, tokens = parts_of(sample, train)
            start, end = times[cues[0], 0], times[cues[-1], 1]
            assert rows[0] == math.floor(start) and len(rows) >= min(math.ceil(end) - rows[0], video_rows - rows[0], 32)
            if tokens < 61:
                assert (len(cues) == len(times) or end - start >= 256) and rows[-1] < math.ceil(end)
            first_cues.add((sample["index"], cues[0]))
    assert len(first_cues) > 3 * VIDEOS


def test_an_overlapped_sample_follows_videoclips_recipe(train):
    batch, lengths = reelpack.Samples(train, overlapped=True).batch(range(3000)), set()
    for at in range(3000):
        times, cues, rows, video_rows, tokens = parts_of({name: values[at] for name, values in batch.items()}, train)
        start, end = times[cues[0], 0], times[cues[-1], 1]
        assert rows[-1] >= math.floor(start) and (rows[0] <= math.ceil(end) or tokens == 61)
        assert tokens >= 8 or len(cues) == len(times) or end - start >= 256
        lengths |= {len(rows)} if video_rows >= 32 else set()
    assert lengths == set(range(3, 33))


def test_batches_that_are_held_keep_their_values(train):
    samples = reelpack.Samples(train)
    held = [samples.batch([step, step + 1])["vfeats"][1:] for step in range(20)]
    assert all(np.array_equal(rows, samples.batch([step + 1])["vfeats"]) for step, rows in enumerate(held))


def test_blending_and_stages(shards, train):
    val = reelpack.Dataset(shards, "val")
    batch = reelpack.Samples([train, val], weights=[1, 9], stages={600: [1, 0]}).batch(range(660))
    assert np.bincount(batch["source"][:600]).tolist() == [60, 540] and not batch["source"][600:].any()
    assert set(batch["index"][:600][batch["source"][:600] == 0]) == set(range(VIDEOS))
    for weights in [1], [1, -1], [0, 0], [1, math.nan]:
        with pytest.raises(ValueError, match="weight"):
            reelpack.Samples([train, val], weights=weights)


def test_token_windows_tile_the_stream_and_restart_their_positions(train):
    documents = [[*tokens[tokens >= 0], 102] for _, _, tokens in train]
    windows = reelpack.TokenWindows(train, 200, shuffle=False)
    batch = windows.batch(range(len(windows)))
    stream = np.concatenate(documents)
    assert len(windows) == len(stream) // 201 and np.array_equal(
        batch["input_ids"].ravel(), stream[: 201 * len(windows)]
    )
    for ids, positions in zip(batch["input_ids"], batch["positions"], strict=True):
        assert positions[0] == 0 and np.array_equal(positions[1:], np.where(ids[:-1] == 102, 0, positions[:-1] + 1))


def test_another_tokenizer_needs_its_special_ids(tmp_path):
    dataset = reelpack.Dataset(write_shards(tmp_path / "s", {"train": 3}, prefix="c.roberta-base."))
    with pytest.raises(ValueError, match="roberta-base"):
        reelpack.Samples(dataset)
    assert reelpack.Samples(dataset, special_ids=(0, 2, 1))[0]["caps"][:2].tolist() == [0, 2]


def seen(batches):
    """Each sample's video, and its text, which shows what was drawn within the video."""
    return [
        (int(index), tuple(caps.tolist()))
        for batch in batches
        for index, caps in zip(batch["index"], batch["caps"], strict=True)
    ]


SPAWN = {"num_workers": 2, "multiprocessing_context": "spawn", "persistent_workers": True}
FORK = {"num_workers": 2, "multiprocessing_context": "fork"}


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    "workers", [{}, FORK, FORK | {"persistent_workers": True}, pytest.param(SPAWN, marks=pytest.mark.full)], ids=str
)
def test_a_loader_sees_each_sample_once_an_epoch_in_a_new_order(train, workers, streaming):
    samples = reelpack.Samples(train, seed=5)
    loader = (
        DataLoader(reelpack.Stream(samples, 8), None, **workers) if streaming else DataLoader(samples, 8, **workers)
    )
    orders = set()
    for epoch in range(3):
        loader.dataset.set_epoch(epoch)
        found = seen(loader)
        assert found == seen([reelpack.Samples(train, seed=5).batch(range(epoch * VIDEOS, (epoch + 1) * VIDEOS))])
        assert sorted(index for index, _ in found) == list(range(VIDEOS))
        orders.add(tuple(index for index, _ in found))
    assert len(orders) == 3


def test_a_run_resumes_from_one_number_with_other_workers_and_ranks(train):
    def rounds(start, ranks, workers):
        streams = [
            reelpack.Stream(reelpack.Samples(train), 12 // ranks, rank=rank, world_size=ranks, start=start)
            for rank in range(ranks)
        ]
        for epoch in range(3):
            for stream in streams:
                stream.set_epoch(epoch)
            for batches in zip(*(DataLoader(stream, None, num_workers=workers) for stream in streams), strict=True):
                (step,) = {stream.resume_step(batch) for stream, batch in zip(streams, batches, strict=True)}
                yield seen(batches), step

    unbroken = list(rounds(0, 2, 0))
    assert len(unbroken) == 15
    for stop, ranks, workers in (2, 2, 2), (5, 3, 0), (7, 1, 1):
        assert list(rounds(unbroken[stop - 1][1], ranks, workers)) == unbroken[stop:]


def test_an_uneven_tail_is_shared_or_dropped(train):
    def sizes(**options):
        return [
            [
                len(batch["step"])
                for batch in reelpack.Stream(reelpack.Samples(train), 12, rank=rank, world_size=2, **options)
            ]
            for rank in (0, 1)
        ]

    assert sizes() == [[12, 12, 2], [12, 12, 3]] and sizes(drop_last=True) == [[12, 12], [12, 12]]


@pytest.mark.full
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("workers", [0, 2])
def test_stateful_dataloader_resumes(train, streaming, workers):
    from torchdata.stateful_dataloader import StatefulDataLoader

    def loader(epoch):
        samples = reelpack.Samples(train)
        samples.set_epoch(epoch)
        return StatefulDataLoader(
            *((reelpack.Stream(samples, 8), None) if streaming else (samples, 8)), num_workers=workers
        )

    first, second = loader(1), loader(1)
    before = seen(batch for _, batch in zip(range(3), first, strict=False))
    second.load_state_dict(first.state_dict())
    assert before + seen(second) == seen(loader(1)) and sorted(index for index, _ in seen(loader(1))) == list(
        range(VIDEOS)
    )
    second.dataset.set_epoch(2)
    assert seen(second) == seen(loader(2)) != seen(loader(1))


ACCELERATE = """
import pickle, sys, reelpack
from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils.data import DataLoader

accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(even_batches=False))
dataset, rank = reelpack.Dataset(sys.argv[1]), accelerator.process_index
assert accelerator.num_processes == 2
prepared = accelerator.prepare(DataLoader(reelpack.Samples(dataset), 4))
runs = {"prepared": [list(prepared) for _ in range(2)]}
resumed = accelerator.prepare(DataLoader(reelpack.Samples(dataset), 4))
resumed.set_epoch(1)
runs["resumed"] = list(accelerator.skip_first_batches(resumed, 3))
stream = reelpack.Stream(reelpack.Samples(dataset), 4, rank=rank, world_size=accelerator.num_processes)
runs["stream"] = [(stream.set_epoch(epoch), list(DataLoader(stream, None)))[1] for epoch in range(2)]
accelerator.wait_for_everyone()
pickle.dump(runs, open(f"{rank}.pkl", "wb"))
"""


@pytest.mark.full
def test_two_accelerate_processes_share_each_epoch(tmp_path, shards):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "WORLD_SIZE": "2",
        "GLOO_SOCKET_IFNAME": "lo",
    }
    command = [sys.executable, "-c", ACCELERATE, shards]
    ranks = [subprocess.Popen(command, cwd=tmp_path, env=env | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]
    assert [rank.wait(300) for rank in ranks] == [0, 0]
    runs = [pickle.loads((tmp_path / f"{rank}.pkl").read_bytes()) for rank in "01"]
    for kind in "prepared", "stream":
        epochs = [[index for run in runs for index, _ in seen(run[kind][epoch])] for epoch in (0, 1)]
        assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(VIDEOS)) and epochs[0] != epochs[1]
    assert all(seen(run["resumed"]) == seen(run["prepared"][1][3:]) for run in runs)


def test_it_works_without_pytorch(shards):
    script = "import sys; sys.modules['torch'] = None; import reelpack as r\n"
    script += "print(len(list(r.Stream(r.Samples(r.Dataset(sys.argv[1])), 50))))"
    assert subprocess.check_output([sys.executable, "-c", script, shards], text=True) == "2\n"


def test_the_example_learns(dataset, capsys):
    with torch.enable_grad():
        runpy.run_path(ROOT / "examples/train.py")["main"](dataset)
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert losses[-1] < losses[0] / 5
