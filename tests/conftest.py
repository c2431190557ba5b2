"""Fixtures. The tests drive the real binary, and read what it writes with numpy and pickle."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import s3d
import samples
import torch
from library import Library
from support import ROOT, preloading, reelpack

torch.set_grad_enabled(False)
# Test processes run side by side, and spare threads would only spin.
torch.set_num_threads(max(1, torch.get_num_threads() // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))))
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# Python cannot wait on a socket for over 24 days, which some machines' settings ask for.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 3600))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keeps the tests away from the user's cache, and from the weights' real home."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    for variable in "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE":
        os.environ.pop(variable, None)
    os.environ["REELPACK_WEIGHTS_URL"] = "not a URL"


@pytest.fixture(scope="session")
def sample_set(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    samples.write(folder)
    return folder


@pytest.fixture(scope="session")
def videos(sample_set):
    return sample_set / "videos"


@pytest.fixture(scope="session")
def kept(pytestconfig, tmp_path_factory):
    """Gives a copy of a folder that the reference is slow to make. It is made again only if the reference changes."""
    sources = [Path(path).read_bytes() for path in (s3d.__file__, samples.__file__, __file__)]
    tools = [torch.__version__.encode(), subprocess.check_output(["ffmpeg", "-version"])]
    version = hashlib.sha256(b"".join(sources + tools)).hexdigest()

    def copy(name, make):
        home = pytestconfig.cache.mkdir(name)
        with open(home / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (home / version).exists():
                for earlier in filter(Path.is_dir, list(home.iterdir())):
                    shutil.rmtree(earlier)
                (home / "draft").mkdir()
                make(home / "draft")
                (home / "draft").rename(home / version)
        return shutil.copytree(home / version, tmp_path_factory.mktemp(name), dirs_exist_ok=True)

    return copy


@pytest.fixture(scope="session")
def weights(kept, videos):
    """Untrained stand-in weights, in the legacy format of the published ones."""
    conditioned_on = [videos / name for name in ("fractal.mp4", "cells.webm", "card.mkv")]
    return (
        kept("weights", lambda folder: s3d.write_weights(folder / "stand_in.pth", 0, *conditioned_on)) / "stand_in.pth"
    )


@pytest.fixture(scope="session")
def reference_features(kept, weights, videos):
    """What the PyTorch reference makes of the sample videos."""
    return kept("reference", lambda folder: s3d.extract(weights, folder, *videos.iterdir()))


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    subprocess.run([ROOT / "tests/cases/make_videos.sh", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def bert(own_cache):
    """BERT's real tokenizer.json, fetched by the product."""
    return Path(reelpack("fetch", "--only", "tokenizer").stdout.split(": ", 1)[1].strip())


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, sample_set, weights, bert):
    """A finished build of the samples. Copy it before changing it."""
    out = tmp_path_factory.mktemp("built") / "dataset"
    inputs = ["--videos", sample_set / "videos", "--captions", sample_set / "raw_caption.json"]
    reelpack("build", *inputs, "--out", out, "--weights", weights, "--shard-size", 2)
    return out


@pytest.fixture(scope="session")
def real_data():
    if "REELPACK_REAL_DATA" not in os.environ:
        pytest.skip("REELPACK_REAL_DATA is not set")
    return Path(os.environ["REELPACK_REAL_DATA"])


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    return tmp_path_factory.mktemp("stock")


@pytest.fixture
def library(tmp_path, weights, bert, stock):
    return Library(tmp_path, weights, bert, stock)


@pytest.fixture
def without_locks(tmp_path_factory):
    return os.environ | preloading("no_locks", tmp_path_factory.mktemp("locks"))
