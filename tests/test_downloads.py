"""Downloads from a Hub on loopback, and the cache that Reelpack shares with the Hub's Python client."""

import json
import os
import signal
from pathlib import Path

import huggingface_hub
import mock_hub
import numpy as np
import pytest
import safetensors.numpy
import torch
from support import extract, features, reelpack, start, tiny_video, wait_for

XCLIP = "microsoft/xclip-base-patch32"
WEIGHTS = "model.safetensors"
FETCH = ["fetch", "--model", "xclip", "--only", "weights"]


def checkpoint(seed):
    """A valid file of 2 MB, though of no network."""
    return safetensors.numpy.save({"values": np.random.default_rng(seed).random(1 << 19, dtype="f4")})


MODEL = {"config.json": b"{}", WEIGHTS: checkpoint(0), "pytorch_model.bin": checkpoint(1)}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It has X-CLIP's name, and every cache is empty."""
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGINGFACE_"))]:
        monkeypatch.delenv(name)
    with mock_hub.running() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        hub.publish(XCLIP, MODEL)
        yield hub


def fetch(*arguments, **options):
    return Path(reelpack(*(arguments or FETCH), **options).stdout.split(": ", 1)[1].strip())


def parts(folder):
    return list(folder.rglob("*.part"))


def stalled_fetch(hub, folder, **options):
    """A run that has written all that the server will send for now."""
    hub.mishaps[WEIGHTS] = ["stall"]
    process = start(*FETCH, **options)
    assert hub.stalled.wait(30)
    wait_for(lambda: sum(map(size_of, parts(folder))) >= len(MODEL[WEIGHTS]) // 2)
    return process


def size_of(part):
    """The run may rename it at any moment."""
    try:
        return part.stat().st_size
    except FileNotFoundError:
        return 0


@pytest.mark.parametrize(
    ("variable", "cache"), [("XDG_CACHE_HOME", "huggingface/hub"), ("HF_HOME", "hub"), ("HF_HUB_CACHE", ".")]
)
def test_the_python_client_finds_what_we_fetched(tmp_path, hub, variable, cache):
    ours = fetch(env={variable: str(tmp_path / "chosen")})

    cache = tmp_path / "chosen" / cache
    theirs = huggingface_hub.hf_hub_download(XCLIP, WEIGHTS, cache_dir=cache, local_files_only=True)
    assert Path(theirs) == ours and ours.read_bytes() == MODEL[WEIGHTS]
    scan = huggingface_hub.scan_cache_dir(cache)
    assert not scan.warnings and [(repo.repo_id, repo.nb_files) for repo in scan.repos] == [(XCLIP, 2)]


def test_we_find_what_the_python_client_fetched(tmp_path, hub):
    for name in "config.json", WEIGHTS:
        theirs = huggingface_hub.hf_hub_download(XCLIP, name, cache_dir=tmp_path / "huggingface/hub", endpoint=hub.url)
    hub.requests.clear()
    assert fetch() == Path(theirs) and not hub.requests


def test_offline_nothing_is_asked_and_an_earlier_releases_cache_still_serves(tmp_path, hub):
    offline = {"HF_HUB_OFFLINE": "1"}
    assert "HF_HUB_OFFLINE" in reelpack(*FETCH, env=offline, code=1).stderr
    earlier = tmp_path / "reelpack/hub/microsoft--xclip-base-patch32"
    earlier.mkdir(parents=True)
    for name in "config.json", WEIGHTS:
        (earlier / name).write_bytes(MODEL[name])
    assert fetch(env=offline) == earlier / WEIGHTS and not hub.requests


def test_a_saved_login_goes_to_the_hub_and_not_to_its_storage(tmp_path, hub):
    hub.token = "made-up"
    assert "hf auth login" in reelpack(*FETCH, code=1).stderr
    (tmp_path / "huggingface").mkdir(exist_ok=True)
    (tmp_path / "huggingface/token").write_text("made-up\n")
    hub.requests.clear()
    fetch()
    assert {(request.host, request.token) for request in hub.requests} == {
        ("127.0.0.1", "made-up"),
        ("localhost", None),
    }


def test_a_revision_is_a_branch_or_a_commit(hub, bert):
    versions = {revision: bert.read_bytes() + b" " * pad for pad, revision in enumerate(["main", "v1", "refs/pr/2"])}
    commits = {name: hub.publish("ann/words", {"tokenizer.json": text}, name) for name, text in versions.items()}
    for revision, text in [*versions.items(), (commits["v1"], versions["v1"])]:
        assert fetch("fetch", "--only", "tokenizer", "--tokenizer", f"ann/words@{revision}").read_bytes() == text
    run = reelpack("fetch", "--only", "tokenizer", "--tokenizer", "ann/words@v9", code=1)
    assert "no tokenizer.json of ann/words@v9" in run.stderr


def test_a_branch_that_moves_does_not_change_the_weights(hub, bert):
    hub.publish(XCLIP, MODEL | {"tokenizer.json": bert.read_bytes()})
    first = fetch()
    hub.publish(XCLIP, MODEL | {"tokenizer.json": bert.read_bytes(), WEIGHTS: checkpoint(2)})
    assert fetch("fetch", "--model", "xclip", "--only", "dictionary").parent == first.parent
    assert fetch(env={"HF_HUB_OFFLINE": "1"}) == first


def test_sharded_weights_give_the_rows_of_whole_ones(tmp_path, hub, weights):
    huggingface_hub.save_torch_state_dict(torch.load(weights), tmp_path, max_shard_size="90MB")
    files = {path.name: path.read_bytes() for path in tmp_path.glob("model*")}
    assert len(set(json.loads(files[f"{WEIGHTS}.index.json"])["weight_map"].values())) > 1
    hub.publish("ann/s3d", files | {"config.json": b"{}"}, "v1")
    video = tiny_video(tmp_path / "clip.mp4")
    for out, source in ("whole", weights), ("sharded", "ann/s3d@v1"):
        extract(video, tmp_path / out, source, "--window", 2)
    assert np.array_equal(features(tmp_path / "whole")["clip"], features(tmp_path / "sharded")["clip"])


def test_an_index_cannot_name_a_file_elsewhere(hub):
    index = json.dumps({"weight_map": {"values": "../outside.safetensors"}}).encode()
    hub.publish(XCLIP, {"config.json": b"{}", f"{WEIGHTS}.index.json": index})
    reelpack(*FETCH, code=1)
    assert hub.downloads() == [f"{WEIGHTS}.index.json"]


def test_a_busy_hub_is_asked_again_for_the_same_file(hub):
    hub.mishaps[WEIGHTS] = ["reset", 429, 503]
    assert fetch().read_bytes() == MODEL[WEIGHTS]


def test_the_other_format_is_taken_only_if_the_hub_has_no_safetensors(hub):
    hub.mishaps[WEIGHTS] = [429] * 7
    assert "429" in reelpack(*FETCH, code=1).stderr and "pytorch_model.bin" not in hub.downloads()
    hub.publish(XCLIP, {name: MODEL[name] for name in ("config.json", "pytorch_model.bin")})
    assert fetch().name == "pytorch_model.bin"


@pytest.mark.parametrize("mishap", ["break", "stall"])
def test_a_broken_download_goes_on_where_it_was(tmp_path, hub, mishap):
    hub.mishaps[WEIGHTS] = [mishap]
    assert fetch(env={"HF_HUB_DOWNLOAD_TIMEOUT": "1"}).read_bytes() == MODEL[WEIGHTS]
    assert hub.bytes_sent < 1.01 * len(MODEL[WEIGHTS]) and not parts(tmp_path)


def test_a_server_without_ranges_sends_it_all_again(hub):
    hub.takes_ranges, hub.mishaps[WEIGHTS] = False, ["break"]
    assert fetch().read_bytes() == MODEL[WEIGHTS]


def test_a_garbled_download_is_not_cached(tmp_path, hub):
    hub.mishaps[WEIGHTS] = ["garble"]
    assert "SHA-256" in reelpack(*FETCH, code=1).stderr and not parts(tmp_path)
    assert fetch().read_bytes() == MODEL[WEIGHTS]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stalled_download_ends_on_a_signal_and_the_next_run_resumes(tmp_path, hub, stop):
    process = stalled_fetch(hub, tmp_path)
    process.send_signal(stop)
    assert process.wait(3) != 0
    assert fetch().read_bytes() == MODEL[WEIGHTS]
    assert hub.bytes_sent < 1.01 * len(MODEL[WEIGHTS])


def test_a_file_that_changed_between_two_runs_is_not_spliced(tmp_path, hub):
    name, env = "/s3d_howto100m.pth", {"REELPACK_WEIGHTS_URL": hub.url}
    hub.storage[name], hub.mishaps[name[1:]] = checkpoint(0), ["break", 404]
    reelpack("fetch", "--only", "weights", env=env, code=1)
    assert parts(tmp_path)
    hub.storage[name] = checkpoint(1)
    assert fetch("fetch", "--only", "weights", env=env).read_bytes() == checkpoint(1)


def test_waits_say_what_they_are_for_and_one_download_serves_all(tmp_path, hub):
    first = stalled_fetch(hub, tmp_path)
    second, third = start(*FETCH), start(*FETCH)
    for process, awaited in (first, hub.url), (second, "another process"), (third, "another process"):
        assert any(line.startswith(f"Waiting for {awaited}") for line in process.stderr)
    third.terminate()
    assert third.wait(3) != 0
    hub.released.set()
    assert first.wait(10) == second.wait(10) == 0
    assert hub.bytes_sent < 1.01 * len(MODEL[WEIGHTS])


def test_many_downloads_at_once_need_no_locks(tmp_path, hub, without_locks):
    first = stalled_fetch(hub, tmp_path, env=without_locks)
    others = [start(*FETCH, env=without_locks) for _ in range(4)]
    assert [process.wait(30) for process in others] == [0] * 4
    hub.released.set()
    assert first.wait(10) == 0
    assert fetch().read_bytes() == MODEL[WEIGHTS] and not parts(tmp_path)
