"""The bundle for GPU machines, tried on the CPU."""

import subprocess
import sys
import tarfile

import pytest
from support import ROOT


@pytest.mark.full
def test_the_bundle_is_small_and_runs_on_its_own_ffmpeg(tmp_path):
    subprocess.run([ROOT / "scripts/bundle"], check=True)
    archive, bundle = ROOT / "target/reelpack-bundle.tar.gz", tmp_path / "reelpack-bundle"
    with tarfile.open(archive) as tar:
        assert sum(member.size for member in tar) < 60e6
    subprocess.run(["tar", "-xzf", archive], cwd=tmp_path, check=True)

    libraries = subprocess.check_output(["ldd", bundle / "bin/reelpack-worker"], text=True).splitlines()
    theirs = [line.split()[0].split(".")[0] for line in libraries if "=>" in line and str(bundle) not in line]
    assert set(theirs) <= {"libc", "libm", "libgcc_s", "libz"}
    quick = ["--device", "cpu", "--models", "s3d", "3d", "--video", bundle / "videos/card.mp4", "--copies", "2"]
    report = subprocess.check_output([sys.executable, bundle / "check", *quick], text=True, env={"PATH": "/nowhere"})
    print(report)
    assert report.count(": ok") == 4 and report.count("PyTorch eager") == 2 and "MMPT's recipe" in report
