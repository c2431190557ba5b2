"""`submit`, on paper and against a real two-node Slurm."""

import os
import shutil
import subprocess

import pytest
from support import BINARY, ROOT, contents, extract, record, reelpack, status, tiny_video, write_json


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
    array, pack = ("#!/bin/bash" + script for script in scripts.split("#!/bin/bash")[1:])
    for line in "--array=0-3", "--gpus=2", "--partition=gpu", "--time=1:00:00", "--requeue":
        assert f"#SBATCH {line}\n" in array
    assert "#SBATCH --partition=cpu\n" in pack and "--gpus" not in pack and not list(tmp_path.iterdir())

    echoing = array.replace(str(BINARY), "printf '%s\\n'")
    run = subprocess.run(
        ["bash", "-c", echoing], env={"SLURM_ARRAY_TASK_ID": "3"}, capture_output=True, text=True, check=True
    )
    assert run.stdout.splitlines() == [
        "build",
        f"--videos={odd}",
        "--out=my data",
        "--captions=c.json",
        "--truncate=1",
        "--device=cuda",
        "--split",
        "3/4",
    ]
    assert not list(tmp_path.iterdir())


def test_only_the_extraction_gets_gpus_and_no_variable_overrides_an_option(tmp_path, sample_set, weights, bert):
    sbatch = tmp_path / "sbatch"
    sbatch.write_text('#!/bin/bash\n{ printf "%s\\n" "$@"; env | grep ^SBATCH_; cat; } >"$(mktemp job.XXXX)"; echo 7\n')
    sbatch.chmod(0o755)
    inputs = ["--videos", sample_set / "videos", "--weights", weights, "--out", "out", "--gres", "gpu:1"]
    options = ["--partition", "gpu", "--pack-partition", "cpu", "--sbatch=--account=lab", "--sbatch=--constraint=a100"]
    options += ["--extract-sbatch=--mem=64G", "--pack-sbatch=--mem=8G"]
    variables = {"SBATCH_PARTITION": "other", "SBATCH_GPUS": "4", "SBATCH_ARRAY_INX": "0-9", "SBATCH_QOS": "high"}
    reelpack("submit", *inputs, *options, cwd=tmp_path, env=variables | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})

    array, pack = sorted((path.read_text() for path in tmp_path.glob("job.*")), key=lambda job: "--pack-only" in job)
    assert "--device=cuda" in array and not any(
        word in pack for word in ("cuda", "gpu:1", "a100", "64G", "SBATCH_GPUS")
    )
    for job, own in (array, {"--partition=gpu", "--gres=gpu:1", "--mem=64G"}), (pack, {"--partition=cpu", "--mem=8G"}):
        assert own | {"--account=lab", "SBATCH_QOS=high"} <= set(job.splitlines()) and "SBATCH_ARRAY_INX" not in job


def test_no_more_cores_are_used_than_slurm_has_granted(tmp_path, weights):
    video = tiny_video(tmp_path / "a.mp4")
    assert (
        "1 thread)" in extract(video, tmp_path / "out", weights, "--window", 2, env={"SLURM_CPUS_PER_TASK": "1"}).stderr
    )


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
