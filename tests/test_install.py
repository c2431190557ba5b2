"""Each way of installing, used from another folder with next to no environment and no network.

REELPACK_ALL_INSTALLS=1 adds the slow ways. Those that use git install the last commit.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest
from support import BINARY, ROOT, load_shards, reelpack

slow = pytest.mark.skipif("REELPACK_ALL_INSTALLS" not in os.environ, reason="REELPACK_ALL_INSTALLS is not set")
READ = "import reelpack, sys; print(reelpack.Samples(reelpack.Dataset(sys.argv[1]))[0]['vfeats'].shape)"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def does_the_main_job(prefix, sample_set, weights, bert, has_torch=True):
    bare = {"cwd": prefix, "env": {"PATH": str(prefix / "bin"), "HOME": str(prefix), "HF_ENDPOINT": "not a URL"}}
    inputs = ["--videos", sample_set / "videos", "--weights", weights]
    options = [
        "--captions",
        sample_set / "raw_caption.json",
        "--tokenizer",
        bert,
        "--tokenizer-name",
        "bert-base-uncased",
    ]
    run("reelpack", "build", *inputs, *options, "--out", "dataset", **bare)
    run("reelpack", "report", "dataset", **bare)
    assert len(load_shards(prefix / "dataset/shards", "train")) == 3
    assert "data:image/jpeg" in (prefix / "dataset/report.html").read_text()
    libtorch = [
        "reelpack",
        "extract",
        *inputs,
        "--out",
        "features",
        "--backend",
        "libtorch",
        "--fps",
        "1",
        "--window",
        "2",
    ]
    message = subprocess.run(libtorch, capture_output=True, text=True, **bare).stderr
    assert ("4 extracted" if has_torch else "this build has no libtorch") in message


def reads_the_result(tmp_path, package, dataset):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", package, cwd=tmp_path)
    assert run(tmp_path / "venv/bin/python", "-c", READ, dataset, cwd=tmp_path, env={}) == "(32, 512)\n"


@pytest.fixture(scope="module")
def dist():
    run(ROOT / "scripts/package")
    return ROOT / "target/dist"


@pytest.mark.full
def test_the_install_script(tmp_path, sample_set, weights, bert):
    run(ROOT / "scripts/install", ".", cwd=tmp_path)
    does_the_main_job(tmp_path, sample_set, weights, bert)
    assert len([path for path in (tmp_path / "share").rglob("*reelpack*") if "shard-size" in path.read_text()]) == 3


@pytest.mark.full
def test_the_wheel(tmp_path, dist, dataset):
    reads_the_result(tmp_path, next(dist.glob("*.whl")), dataset)


@slow
def test_the_python_package_from_git(tmp_path, dataset):
    reads_the_result(tmp_path, f"git+{ROOT.as_uri()}", dataset)


@slow
@pytest.mark.parametrize("has_torch", [True, False])
@pytest.mark.parametrize("source", ["git", "package"])
def test_cargo_install(tmp_path, dist, sample_set, weights, bert, source, has_torch):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as package:
        package.extractall(tmp_path / "source", filter="data")
    place = ["--git", ROOT.as_uri()] if source == "git" else ["--path", *(tmp_path / "source").iterdir()]
    # The four builds share their dependencies' objects, but not ours: Cargo would go by the files' dates.
    for built in ROOT.glob("target/installs/release/build/reelpack*"):
        shutil.rmtree(built)
    env = os.environ | {"CARGO_TARGET_DIR": str(ROOT / "target/installs")}
    if has_torch:
        env |= {"LIBTORCH_USE_PYTORCH": "1", "PATH": f"{ROOT}/.venv/bin:{env['PATH']}"}
    features = [] if has_torch else ["--no-default-features"]

    run("cargo", "install", "--locked", *place, *features, "--root", tmp_path, cwd=tmp_path, env=env)

    does_the_main_job(tmp_path, sample_set, weights, bert, has_torch)


def test_every_command_has_an_example_that_parses(tmp_path):
    commands = re.findall(r"^  ([a-z]+) ", reelpack("--help").stdout, re.MULTILINE)
    assert len(commands) == 24
    for command in set(commands) - {"help"}:
        example = " ".join(reelpack(command, "--help").stdout.split("Example:\n")[1].split()).split(" > ")[0]
        assert example.split()[:2] == ["reelpack", command]
        env = os.environ | {"PATH": str(BINARY.parent), "HF_ENDPOINT": "not a URL"}
        assert subprocess.run(["/bin/sh", "-c", example], cwd=tmp_path, env=env, capture_output=True).returncode < 2


def test_bash_completes_commands_flags_and_values():
    def complete(*words):
        script = 'eval "$(reelpack completions bash)"; COMP_WORDS=(reelpack "$@") COMP_CWORD=$#'
        script += '; _reelpack reelpack "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
        return run("/bin/bash", "-c", script, "-", *words, env={"PATH": str(BINARY.parent)}).split()

    assert complete("sea") == ["search"] and complete("build", "--shard-s") == ["--shard-size"]
    assert complete("extract", "--model", "v") == ["vmz", "vae"]
