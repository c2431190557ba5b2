"""Videos, captions and exports in S3, against a server on loopback. Every run is given its endpoint and its keys."""

import itertools
import os
import random
import signal
import uuid

import pytest
from archives import feature_bytes, shard, video, write_tar, write_zip
from library import everything_in
from samples import ffmpeg
from support import contents, extract, records, reelpack, start, wait_for, write_shards

pytestmark = pytest.mark.full
QUICK = ["--window", 2, "--stride", 60]


@pytest.fixture
def s3():
    import s3_server

    with s3_server.serve() as server:
        server.bucket = f"b{uuid.uuid4().hex}"
        server.secrets = s3_server.KEY_ID, s3_server.SECRET, s3_server.TOKEN
        server.put(f"{server.bucket}/README", b"")
        yield server


def sent(s3, name):
    return sum(request.sent_bytes for request in s3.requests if request.path.endswith(name))


def sometimes(*faults):
    rng = random.Random(0)
    return lambda _: rng.choice(faults) if rng.random() < 0.25 else None


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.mp4"
    noise = "testsrc2=size=320x240:rate=30:duration=4,noise=alls=60:allf=t"
    ffmpeg("-f", "lavfi", "-i", noise, "-preset", "ultrafast", "-qp", "0", path)
    assert path.stat().st_size > 8e6
    return path


def test_objects_give_the_same_rows_through_503s_and_broken_connections(library, weights, large, s3):
    folder = library.folder / "in"
    for picture, name in enumerate(["a b+c%20&é.mp4", "deep/er/b.mp4", "deep-er.mp4"]):
        library.put(f"in/{name}", picture)
    (folder / "large.mp4").write_bytes(large.read_bytes())
    shard(library, "in/s.tar", 3, c="three", d="four")
    write_zip(folder / "z.zip", {"e.mp4": video(library, 5)})
    extract(folder, library.folder / "local", weights, *QUICK)
    s3.put_folder(f"{s3.bucket}/in", folder)
    s3.put(f"{s3.bucket}/in2/other.mp4", video(library, 0))

    s3.page_size, s3.fault = 2, sometimes(503, "drop", "cut")
    scratch = library.folder / "tmp"
    scratch.mkdir()
    extract(f"s3://{s3.bucket}/in", library.out, weights, *QUICK, env=s3.env | {"TMPDIR": str(scratch)})
    assert len(feature_bytes(library.out)) == 7 and feature_bytes(library.out) == feature_bytes(
        library.folder / "local"
    )
    assert records(library.out)["large"]["xxh3"] == records(library.folder / "local")["large"]["xxh3"]
    assert any("continuation-token" in request.path for request in s3.requests) and not os.listdir(scratch)


def test_a_build_reads_each_byte_once_and_goes_by_etags(library, large, s3):
    place = f"s3://{s3.bucket}/videos/"
    s3.put(f"{s3.bucket}/videos/large.mp4", large.read_bytes())
    for picture, id in enumerate("ab"):
        s3.put(f"{s3.bucket}/videos/{id}.mp4", video(library, picture))
    s3.put(f"{s3.bucket}/text.csv", b"id,caption\na,one\nb,two\nlarge,three\n")
    flags = ["--videos", place, "--captions", f"s3://{s3.bucket}/text.csv", "--stride", 60]
    runs = [library.build(*flags, "--split", f"{part}/2", env=s3.env) for part in (0, 1)]
    assert sent(s3, "large.mp4") == large.stat().st_size
    runs.append(library.build(*flags, "--pack-only", env=s3.env))
    assert library.texts() == {"a": "one", "b": "two", "large": "three"}
    assert (library.videos()["a"]["source"], library.videos()["large"]["width"]) == ("a.mp4", 320)
    runs.append(reelpack("report", library.out, env=s3.env))
    assert "data:image/jpeg" in (library.out / "report.html").read_text()

    # Putting the same bytes again changes an object's time, but not its ETag.
    before = feature_bytes(library.out / "features")
    s3.put(f"{s3.bucket}/videos/a.mp4", video(library, 0))
    s3.put(f"{s3.bucket}/videos/b.mp4", video(library, 2))
    s3.requests.clear()
    runs.append(library.build(*flags, env=s3.env))
    assert [id for id, rows in feature_bytes(library.out / "features").items() if rows != before[id]] == ["b"]
    assert sent(s3, "a.mp4") == sent(s3, "large.mp4") == 0

    runs.append(reelpack("submit", *flags, "--out", library.out, "--tasks", 2, "--dry-run", env=s3.env))
    assert place in runs[-1].stdout
    written = everything_in(library.out) + "".join(run.stdout + run.stderr for run in runs).encode()
    assert not any(secret.encode() in written for secret in s3.secrets)


def test_of_a_remote_tar_only_the_headers_are_read_and_only_once(tmp_path, s3):
    members = {
        f"{n}.{kind}": content
        for n in range(8)
        for kind, content in [("bin", bytes(1 << 20)), ("srt", "1\n00:00:00,000 --> 00:00:01,000\nhi\n")]
    }
    s3.put(f"{s3.bucket}/s.tar", write_tar(tmp_path / "s.tar", members).read_bytes())
    command = "extract", "--videos", f"s3://{s3.bucket}/s.tar", "--out", tmp_path / "out"
    assert "16 others" in reelpack(*command, env=s3.env, code=1).stderr
    assert 0 < sent(s3, "s.tar") < 400_000
    s3.requests.clear()
    assert "16 others" in reelpack(*command, env=s3.env, code=1).stderr
    assert [request.method for request in s3.requests] == ["HEAD"]


def test_an_outage_loses_nothing(library, s3):
    for picture, id in enumerate("ab"):
        s3.put(f"{s3.bucket}/{id}.mp4", video(library, picture))
        s3.put(f"{s3.bucket}/{id}.srt", f"1\n00:00:00,000 --> 00:00:00,100\ntext {id}\n".encode())
    env = s3.env | {"AWS_MAX_ATTEMPTS": "2"}
    flags = "--videos", f"s3://{s3.bucket}"
    s3.fault = lambda request: 503 if request.path.endswith("b.srt") else None
    runs = [library.build(*flags, env=env, code=1)]
    s3.fault = lambda request: 503 if request.path.endswith("b.mp4") else None
    runs.append(library.build(*flags, env=env, code=3))
    assert all("503 Service Unavailable (SlowDown)" in run.stderr for run in runs)
    written = everything_in(library.out) + "".join(run.stderr for run in runs).encode()
    assert not any(secret.encode() in written for secret in s3.secrets)
    s3.fault = lambda _: None
    library.build(*flags, env=env)
    assert library.texts() == {"a": "text a", "b": "text b"}


def test_moving_to_s3_costs_one_reading_and_moving_back_one_question(library, weights, s3):
    folder = library.folder / "in"
    for picture in range(5):
        library.put(f"in/{picture}.mp4", picture)
    s3.put_folder(s3.bucket, folder)
    extract(folder, library.out, weights, *QUICK)
    for _ in range(2):
        assert "5 done before" in extract(f"s3://{s3.bucket}", library.out, weights, *QUICK, env=s3.env).stderr
        assert sent(s3, ".mp4") == sum(path.stat().st_size for path in folder.iterdir())

    s3.fault, env = lambda _: "drop", s3.env | {"AWS_MAX_ATTEMPTS": "1", "RAYON_NUM_THREADS": "1"}
    s3.requests.clear()
    assert "5 done before" in extract(folder, library.out, weights, *QUICK, env=env).stderr
    assert len(s3.requests) == 1


def test_an_object_that_changes_while_it_is_read_gets_no_rows(library, weights, s3):
    s3.put(f"{s3.bucket}/a.mp4", video(library, 0))
    s3.fault = lambda request: s3.put(f"{s3.bucket}/a.mp4", video(library, 1)) if "a.mp4" in request.path else None
    run = extract(f"s3://{s3.bucket}", library.out, weights, *QUICK, env=s3.env, code=3)
    assert "changed while it was read" in run.stderr and not feature_bytes(library.out)


def test_ctrl_c_ends_a_wait_for_a_silent_server(tmp_path, s3):
    s3.delay = 15
    process = start("extract", "--videos", f"s3://{s3.bucket}", "--out", tmp_path, env=os.environ | s3.env)
    wait_for(lambda: s3.requests)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 130


def test_mistakes_are_named_without_the_credentials(tmp_path, s3):
    def message(place, code=1, **env):
        text = reelpack("extract", "--videos", place, "--out", tmp_path, env=s3.env | env, code=code).stderr
        assert not any(secret in text for secret in s3.secrets)
        return text

    assert "(SignatureDoesNotMatch)" in message(f"s3://{s3.bucket}", AWS_SECRET_ACCESS_KEY="wrong")
    assert "(NoSuchBucket)" in message("s3://no-such-bucket/videos")
    assert "no such object or folder" in message(f"s3://{s3.bucket}/typo")
    assert "not with keys" in message(f"s3://{s3.secrets[0]}:{s3.secrets[1]}@{s3.bucket}/x", code=2)


def test_keys_come_from_a_profile(tmp_path, s3):
    s3.put(f"{s3.bucket}/a.txt", b"a dog")
    id, secret, _ = s3.secrets
    lines = ["[default]", "aws_access_key_id=other", "aws_secret_access_key=other", "# mine", "[ work ]"]
    lines += [f"aws_access_key_id = {id}", f"aws_secret_access_key = {secret} "]
    (tmp_path / "credentials").write_text("\ufeff" + "\r\n".join(lines))
    env = s3.env | dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"], "")
    env |= {"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "credentials"), "AWS_PROFILE": "work"}
    assert "a dog" in reelpack("dedup", f"s3://{s3.bucket}", "--show", "a", env=env).stdout


@pytest.mark.parametrize("format", ["webdataset", "nanoset", "lighthouse", "univl"])
def test_an_export_to_s3_has_the_files_of_a_local_one(tmp_path, s3, format):
    shards = write_shards(tmp_path / "shards", {"train": 20, "val": 2}, width=1536)
    command = "export", shards, "--format", format, "--file-size", 10, "--out"
    reelpack(*command, tmp_path / "local")
    assert format != "univl" or (tmp_path / "local/features.pickle").stat().st_size > 9e6
    s3.fault = sometimes(503, "drop")
    (tmp_path / "tmp").mkdir()
    reelpack(*command, f"s3://{s3.bucket}/out", env=s3.env | {"TMPDIR": str(tmp_path / "tmp")})
    assert s3.objects(s3.bucket) == {"README": b""} | {
        f"out/{name}": data for name, data in contents(tmp_path / "local").items()
    }
    assert not os.listdir(tmp_path / "tmp")


def test_parts_in_s3_are_replaced_together_and_pass_through_the_disk_one_by_one(tmp_path, s3):
    shards = write_shards(tmp_path / "shards", {"train": 12, "val": 1})
    (tmp_path / "tmp").mkdir()
    env = s3.env | {"TMPDIR": str(tmp_path / "tmp"), "RAYON_NUM_THREADS": "1"}
    command = "export", shards, "--format", "webdataset", "--out", f"s3://{s3.bucket}"
    on_disk = []
    s3.fault = lambda _: on_disk.append(
        sum(name.endswith(".tar") for *_, names in os.walk(tmp_path / "tmp") for name in names)
    )
    reelpack(*command, "--file-size", 0, env=env)
    earlier = s3.objects(s3.bucket)
    assert len(earlier) == 15 and 1 <= max(on_disk) <= 2

    parts = itertools.count()
    s3.fault = lambda request: 403 if "partNumber" in request.path and next(parts) else None
    reelpack(*command, env=env, code=1)
    assert s3.objects(s3.bucket) == earlier and "<Upload>" not in s3.ask_moto("GET", f"/{s3.bucket}?uploads").text
    s3.fault = lambda _: None
    reelpack(*command, env=env)
    assert set(s3.objects(s3.bucket)) == {"README", ".reelpack-export", "train-00000.tar", "val-00000.tar"}
