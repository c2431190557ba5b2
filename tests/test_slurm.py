"""`submit`, on paper and against a real two-node Slurm."""

import os
import shutil
import subprocess

import pytest
from support import BINARY, ROOT, contents, record, reelpack, status, tiny_video, write_json


def test_the_scripts_carry_the_options_and_keep_text_as_text(tmp_path):
    odd = "it's $(touch hacked) `and` more"
    options = [
        "--tasks",
        4,
        "--gpus",
        2,
        "--partition",
        "gpu",
        "--pack-partition",
        "cpu",
        "--time",
        "1:00:00",
        "--truncate",
    ]
    scripts = reelpack(
        "submit", "--videos", odd, "--captions", "c.json", "--out", "my data", *options, "--dry-run", cwd=tmp_path
    ).stdout
    extract, pack = ("#!/bin/bash" + script for script in scripts.split("#!/bin/bash")[1:])
    for line in "--array=0-3", "--gpus=2", "--partition=gpu", "--time=1:00:00", "--requeue":
        assert f"#SBATCH {line}\n" in extract
    assert "#SBATCH --partition=cpu\n" in pack and "--gpus" not in pack and not list(tmp_path.iterdir())

    echoing = extract.replace(str(BINARY), "printf '%s\\n'")
    run = subprocess.run(
        ["bash", "-c", echoing], env={"SLURM_ARRAY_TASK_ID": "3"}, capture_output=True, text=True, check=True
    )
    assert run.stdout.splitlines() == [
        "build",
        f"--videos={odd}",
        "--out=my data",
        "--captions=c.json",
        "--truncate",
        "--device=cuda",
        "--split",
        "3/4",
    ]
    assert not list(tmp_path.iterdir())


# Submits, kills one task's reelpack once it has saved a video, and waits for the queue to empty.
SESSION = """
set -eu
"$@" >jobs.txt
# The nodes are noted now, since the task that is killed may go on on either.
for _ in {1..600}; do
    nodes=$(squeue --noheader --states=running --format=%N | sort | xargs)
    [[ $nodes != 'node1 node2' ]] || break
    sleep 0.05
done
echo "Running on $nodes."
until compgen -G 'cluster/features/*.npy' >/dev/null; do sleep 0.05; done
kill -9 "$(pgrep --exact --oldest reelpack)"
for _ in {1..300}; do [[ -n $(squeue --noheader) ]] || break; sleep 1; done
scontrol --oneliner show jobs
"""


@pytest.mark.full
@pytest.mark.skipif(os.geteuid() != 0, reason="starting Slurm takes root")
def test_a_cluster_build_with_a_broken_video_and_a_killed_task_equals_a_local_one(tmp_path, weights, bert):
    assert shutil.which("sbatch"), "scripts/test --full installs Slurm"
    for number in range(12):
        tiny_video(tmp_path / f"videos/v{number}.mp4", frames=45, seed=number)
    (tmp_path / "videos/broken.mp4").write_text("<html>")
    captions = write_json(
        tmp_path / "c.json", {f"v{number}": record((0, 1, f"number {number}")) for number in range(12)}
    )
    options = ["--videos", "videos", "--captions", captions, "--weights", weights, "--shard-size", 5]

    submit = [BINARY, "submit", *options, "--out", "cluster", "--tasks", 2]
    jobs = reelpack("bash", "-c", SESSION, "-", *submit, binary=ROOT / "scripts/with-slurm", cwd=tmp_path).stdout
    reelpack("build", *options, "--out", "local", cwd=tmp_path, code=3)

    assert jobs.count("JobState=COMPLETED") == 3 and jobs.count("Restarts=1") == 1, jobs
    assert "Running on node1 node2." in jobs
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")
    assert status(tmp_path / "cluster")["failures_by_cause"] == {"web_page": 1}
