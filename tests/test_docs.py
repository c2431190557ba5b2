"""Runs the commands and Python that the manual shows, page by page, and follows its links."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import BINARY, ROOT, random_features, tiny_video, write_json

import retrieval

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.full
def test_every_command_and_snippet_runs(tmp_path, sample_set, weights, bert):
    """Those of scripts/ and of the bundle have tests of their own."""
    shutil.copytree(sample_set, tmp_path, dirs_exist_ok=True)
    for name, target in {"raw_videos": tmp_path / "videos", "configs": ROOT / "configs"}.items():
        (tmp_path / name).symlink_to(target)
    tiny_video(tmp_path / "more_videos/new.mp4")
    (tmp_path / "data/youcook").mkdir(parents=True)
    (tmp_path / "pretrained_models").mkdir()
    (tmp_path / "pretrained_models/s3d_howto100m.pth").symlink_to(weights)
    retrieval.write_dictionary(tmp_path / "pretrained_models/s3d_dict.npy", ["we zoom in on a dog"])
    random_features(tmp_path / "howto100m_s3d_features", {"a.mp4": 3}, width=1024)
    clips = [{"segment": [0, 2], "sentence": "we zoom in"}]
    database = {
        id: {"subset": subset, "annotations": clips} for id, subset in [("card", "training"), ("cells", "validation")]
    }
    write_json(tmp_path / "data/youcook/youcookii_annotations_trainval.json", {"database": database})
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}}
    pages = sorted(PAGES, key=lambda page: {"README.md": 0, "pipeline.md": 1, "retrieval.md": 2}.get(page.name, 3))

    lines = [line for page in pages for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    commands = [["sh", "-c", line] for line in lines if line.startswith("reelpack ")]
    commands += [[sys.executable, "-c", "".join(code)] for page in pages if (code := blocks(page, "python"))]

    assert len(commands) > 25
    for command in commands:
        run = subprocess.run(command, capture_output=True, text=True, **options)
        assert run.returncode == 0, f"{command}\n{run.stderr}"
