"""Each command that reads videos gives the same from a tar, a zip and S3 as from a folder."""

import uuid

import pyarrow.parquet
import pytest
from archives import write_tar, write_zip
from footage import save, scene
from support import contents, reelpack

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def s3():
    import s3_server

    with s3_server.serve() as server:
        yield server


@pytest.fixture(scope="module")
def places(tmp_path_factory, s3):
    """The folder comes first."""
    folder, bucket = tmp_path_factory.mktemp("places"), f"b{uuid.uuid4().hex}"
    (folder / "plain").mkdir()
    speech = ["-f", "lavfi", "-i", "flite=voice=rms:text=The children are playing in the garden."]
    members = {"a.mp4": save(folder / "plain/a.mp4", scene(0, 45), scene(1, 45), inputs=speech).read_bytes()}
    tar, zipped = write_tar(folder / "s.tar", members), write_zip(folder / "s.zip", members)
    s3.put_folder(bucket, folder)
    return [folder / "plain", tar, zipped, f"s3://{bucket}/plain", f"s3://{bucket}/s.tar"]


def test_shots_and_clips(tmp_path, places, s3):
    results = []
    for number, place in enumerate(places):
        analysis, clips = tmp_path / f"analysis{number}", tmp_path / f"clips{number}"
        reelpack("analyze", "--videos", place, "--out", analysis, env=s3.env)
        reelpack("export", analysis, "--format", "clips", "--out", clips, env=s3.env)
        results.append((pyarrow.parquet.read_table(analysis / "shots.parquet").to_pylist(), contents(clips)))
    assert len(results[0][0]) == 2 and all(result == results[0] for result in results)

    bucket = f"b{uuid.uuid4().hex}"
    s3.put(f"{bucket}/clips/gone/00000000-00001000.mp4", b"of an earlier export")
    s3.put(f"{bucket}/.reelpack-export", b"clips\nmetadata.csv\n")
    for done in "export: 2 clips\n", "2 done before":
        assert done in reelpack("export", analysis, "--format", "clips", "--out", f"s3://{bucket}", env=s3.env).stderr
        assert s3.objects(bucket) == results[0][1]
