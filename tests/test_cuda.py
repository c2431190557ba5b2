"""What can be tested of CUDA without a card. The bundle's check tests the rest."""

import subprocess

import pytest
import torch
from support import ROOT, extract, features, tiny_video

pytestmark = pytest.mark.skipif(torch.version.cuda != "13.0", reason="this PyTorch is not the default wheel")
QUICK = ("--backend", "libtorch", "--fps", 2, "--window", 2)


def with_driver(folder, version=13000, capability=90, status=0):
    """The environment of a machine whose driver runs this version of CUDA."""
    values = [f"-DVERSION={version}", f"-DCAPABILITY={capability}", f"-DSTATUS={status}"]
    library = folder / "libcuda.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", *values, ROOT / "tests/cases/driver.c", "-o", library], check=True)
    return {"LD_LIBRARY_PATH": str(folder)}


@pytest.mark.parametrize(
    ("machine", "problem", "remedy"),
    [
        ({"version": 12040}, "needs driver 580 or later", "whl/cu128"),
        ({"capability": 70}, "compute capability 7.0, and this PyTorch, for CUDA 13.0, needs 7.5", "whl/cu126"),
        ({"version": 12020, "capability": 61}, "runs CUDA 12.2 at most", "whl/cu126"),
        ({"version": 11040, "capability": 37}, "runs CUDA 11.4 at most", "no published build"),
        ({"status": 803}, "CUDA error 803, the driver's own words", "check nvidia-smi"),
        ({"status": 100}, "no card is visible", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_a_card_that_cannot_be_used_is_explained(tmp_path, weights, machine, problem, remedy):
    video = tiny_video(tmp_path / "clip.mp4")
    env = with_driver(tmp_path, **machine)

    asked = extract(video, tmp_path / "out", weights, *QUICK, "--device", "cuda", env=env, code=1)

    assert problem in asked.stderr and remedy in asked.stderr


def test_a_run_that_falls_back_to_the_cpu_says_why(tmp_path, weights):
    video = tiny_video(tmp_path / "clip.mp4")

    run = extract(video, tmp_path / "out", weights, *QUICK, env=with_driver(tmp_path, capability=61))

    assert "this runs on the CPU, since the card has compute capability 6.1" in run.stderr and "whl/cu126" in run.stderr
    assert list(features(tmp_path / "out")) == ["clip"]
