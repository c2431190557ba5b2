"""Videos and their text in tar and zip files."""

import json
import os
import random
import subprocess
import tarfile
import zipfile

import pytest
from archives import feature_bytes, shard, video, write_tar, write_zip
from samples import ffmpeg
from support import extract, records, reelpack, status

QUICK = ["--window", 2, "--stride", 60]


@pytest.fixture(scope="module")
def originals(tmp_path_factory, weights):
    """Videos whose readers seek in different ways, and their features. The MP4 has its index after some megabytes."""
    folder = tmp_path_factory.mktemp("originals")
    noise = ["-f", "lavfi", "-i", "testsrc2=size=160x120:rate=30:duration=3,noise=alls=60:allf=t"]
    ffmpeg(*noise, "-f", "lavfi", "-i", "sine=duration=3", "-preset", "ultrafast", "-qp", "0", folder / "large.mp4")
    for extension in "mkv", "wmv", "ogv", "flv":
        ffmpeg("-f", "lavfi", "-i", "testsrc2=size=64x64:rate=30:duration=0.5", folder / f"é_{extension}.{extension}")
    members = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    assert len(members["large.mp4"]) > 2e6
    extract(folder, folder / "features", weights, *QUICK)
    return members, folder / "features"


WRITERS = {
    "pax.tar": write_tar,
    "gnu.TAR": lambda path, members: write_tar(path, members, tarfile.GNU_FORMAT),
    "deflated.zip": write_zip,
    "stored.zip": lambda path, members: write_zip(path, members, zipfile.ZIP_STORED, streamed=True, zip64=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_members_give_the_rows_and_hashes_of_their_files(tmp_path, originals, weights, name):
    members, expected = originals
    litter = {"__MACOSX/large.mp4": "x", "._large.mp4": "x", "inner.tar": "x"}
    archive = WRITERS[name](tmp_path / name, {f"./{'long/' * 30}{key}": data for key, data in members.items()} | litter)
    extract(archive, tmp_path / "out", weights, *QUICK)
    assert feature_bytes(tmp_path / "out") == feature_bytes(expected)
    hashes = [{id: record["xxh3"] for id, record in records(out).items()} for out in (tmp_path / "out", expected)]
    assert hashes[0] == hashes[1]
    assert sorted(os.listdir(tmp_path)) == sorted([name, "out"])


def test_a_shard_brings_its_text_and_metadata(library):
    info = {"key": "a", "caption": "not this", "score": 0.5, "error_message": None, "clips": [[0, 1]], "width": 7}
    info["yt_meta_dict"] = {"info": {"title": "A title", "license": "CC0", "formats": [{}]}}
    members = {f"{key}.mp4": video(library, picture) for picture, key in enumerate("abc")}
    members |= {"a.txt": "a dog", "a.json": json.dumps(info, indent=4), "b.json": '{"caption": "a cat", "score": NaN}'}
    members["c.en.vtt"] = "WEBVTT\n\n00:00.000 --> 00:00.100\na bird\n"
    write_tar(library.folder / "shards/00000.tar", members)
    # video2dataset leaves these beside each shard.
    (library.folder / "shards/00000_stats.json").write_text('{"count": 3, "status_dict": {"success": 3}}')
    (library.folder / "shards/00000.parquet").write_text("never opened")

    library.build("--videos", library.folder / "shards")
    assert library.texts() == {"a": "a dog", "b": "a cat", "c": "a bird"}
    row = library.videos()["a"]
    assert (row["source"], row["width"], row["metadata_width"]) == ("00000.tar/a.mp4", 32, 7)
    assert (row["title"], row["licence"], row["score"]) == ("A title", "CC0", 0.5) and "caption" not in row
    assert "data:image/jpeg" in open(reelpack("report", library.out).stdout.strip()).read()  # noqa: SIM115


def test_keys_that_repeat_are_different_videos_in_one_run_or_in_several(library):
    first = shard(library, "one/00.tar", 0, k="red", only="green")
    shard(library, "one/01.tar", 2, k="blue")
    library.build("--videos", library.folder / "one/{00..01}.tar")
    texts = {"00__k": "red", "01__k": "blue", "only": "green"}
    assert library.texts() == texts

    library.build("--videos", shard(library, "two/00.tar", 3, k="black", only="white"))
    texts |= {"k": "black", "00__only": "white"}
    assert library.texts() == texts
    rows = feature_bytes(library.out / "features")
    assert len(set(rows.values())) == 5

    # Each keeps its id and its text, whichever others are named with it, and wherever its shard has gone.
    (library.folder / "two").rename(library.folder / "moved")
    for places in [first], [library.folder / "one", library.folder / "moved"]:
        library.build("--videos", *places)
        assert library.texts() == texts and feature_bytes(library.out / "features") == rows

    # A table that comes with a shard is about that shard's video.
    third = write_tar(library.folder / "three.tar", {"k.mp4": video(library, 5)})
    (library.folder / "scores.csv").write_text("id,score\nk,9\n")
    library.build(
        "--videos", third, "--captions", library.captions("c", k="pink"), "--metadata", library.folder / "scores.csv"
    )
    assert library.texts() == texts | {"three__k": "pink"}
    assert {id for id, row in library.videos().items() if row["score"] == 9} == {"three__k"}


def test_parts_share_the_members_and_a_changed_shard_costs_only_what_changed(library):
    texts = {key: f"text {key}" for key in "abcd"}
    archive = shard(library, "s.tar", 0, **texts)
    for part in "0/2", "1/2":
        library.build("--videos", archive, "--split", part)
    library.build("--videos", archive, "--pack-only")
    assert library.texts() == texts
    before = records(library.out / "features")

    members = {"0.txt": "moves the others"} | {
        f"{key}.mp4": video(library, n) for key, n in zip("abcd", [0, 1, 2, 5], strict=True)
    }
    library.build("--videos", write_tar(archive, members))
    after = records(library.out / "features")
    assert [id for id in "abcd" if after[id]["time"] != before[id]["time"]] == ["d"]


def test_an_archive_beside_what_was_unpacked_from_it_adds_nothing(library):
    library.put("set/all/a.mp4", 0)
    write_zip(library.folder / "set/set.zip", {"all/a.mp4": video(library, 0), "all/b.mp4": video(library, 1)})
    captions = write_zip(library.folder / "text.zip", {"a.txt": "one", "b.txt": "two"})
    library.build("--videos", library.folder / "set", "--captions", captions)
    assert library.texts() == {"a": "one", "b": "two"}
    assert [library.videos()[id]["source"] for id in "ab"] == ["all/a.mp4", "set.zip/all/b.mp4"]


def test_a_members_name_never_decides_where_anything_is_written(library):
    names = ["../../up.mp4", f"{library.folder}/absolute.mp4", "x/../../../odd.mp4", "caf\udce9.mp4"]
    archive = write_tar(library.folder / "in/s.tar", {name: video(library, n) for n, name in enumerate(names)})
    before = set(library.folder.parent.glob("*")) | set(library.folder.glob("*"))
    library.build("--videos", archive)
    assert set(library.videos()) == {"up", "absolute", "odd", "caf%E9"}
    assert all(".." not in row["source"] for row in library.table())
    assert {path.name for path in set(library.folder.glob("*")) - before} == {"dataset"}


def test_links_in_a_tar_lead_to_their_members(library, weights):
    folder = library.put("links/a.mp4", 0).parent
    os.link(folder / "a.mp4", folder / "b.mp4")
    (folder / "c.mp4").symlink_to("a.mp4")
    (folder / "d.mp4").symlink_to(library.put("outside.mp4", 1))
    subprocess.run(["tar", "--sort=name", "-cf", "links.tar", "links"], cwd=library.folder, check=True)
    run = extract(library.folder / "links.tar", library.out, weights, *QUICK, code=3)
    assert set(feature_bytes(library.out)) == set("abc") and "d.mp4: unreadable: it is a link" in run.stderr


def test_damage_costs_only_what_is_missing(library, weights):
    def damaged(name, write, spoil):
        members = {f"{name.split('.')[0]}_{n}.mp4": video(library, n) for n in range(3)}
        path = write(library.folder / "in" / name, members)
        data = path.read_bytes()
        path.write_bytes(spoil(data, *(data.index(key.encode()) for key in list(members)[1:])))

    def flip(data, at):
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    def streamed(path, members):
        return write_zip(path, members, streamed=True)

    damaged("inside.tar", write_tar, lambda data, _, third: data[: third + 800])
    damaged("between.tar", write_tar, lambda data, _, third: data[:third])
    damaged("header.tar", write_tar, lambda data, second, _: flip(data, second))
    damaged("cut.zip", write_zip, lambda data, _, third: data[: third + 100])
    damaged("streamed.zip", streamed, lambda data, _, third: data[: third + 100])
    damaged(
        "bit.zip",
        lambda *given: write_zip(*given, zipfile.ZIP_STORED),
        lambda data, second, _: flip(data, second + 300),
    )
    write_zip(library.folder / "in/lzma.zip", {"lzma.mp4": video(library, 0)}, zipfile.ZIP_LZMA)
    (library.folder / "in/page.tar").write_text("<html>Not found</html>")

    run = extract(library.folder / "in", library.out, weights, *QUICK, code=3)
    whole = {f"{name}_{n}" for name in ("inside", "between", "cut", "streamed") for n in (0, 1)}
    assert set(feature_bytes(library.out)) == whole | {"header_0", "header_2", "bit_0", "bit_2"}
    for name in "inside.tar", "between.tar", "header.tar", "cut.zip", "streamed.zip", "page.tar":
        assert f"{name}: damaged archive" in run.stderr
    assert "bit_1.mp4: unreadable: its archive is damaged there" in run.stderr and "another method" in run.stderr
    assert "inside_2" in json.dumps(status(library.out))


def test_half_a_caption_is_not_taken_for_a_whole_one(library):
    archive = shard(library, "s.tar", 0, a="whole", b="this one is cut in the middle")
    archive.write_bytes(archive.read_bytes().split(b"in the middle")[0])
    assert "cut short" in library.build("--videos", archive, code=3).stderr
    assert library.texts() == {"a": "whole"}


def test_randomly_damaged_archives_never_give_other_text(tmp_path):
    """A tar has no checksum of its data, so only its length and its headers are spoiled."""
    rng = random.Random(0)
    for number in range(300):
        members = {f"v{number}_{n}.txt": f"text of v{number}_{n} ends" for n in range(4)}
        if number % 2:
            method, streamed, zip64 = (
                rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]),
                rng.random() < 0.5,
                rng.random() < 0.5,
            )
            path = write_zip(tmp_path / f"{number}.zip", members, method, streamed, zip64)
            places = range(path.stat().st_size)
        else:
            path = write_tar(tmp_path / f"{number}.tar", members)
            places = [1024 * n + at for n in range(4) for at in range(512)]
        data = bytearray(path.read_bytes())
        for at in rng.sample(places, rng.randrange(3)):
            data[at] ^= 0xFF
        path.write_bytes(data[: rng.choice([None, rng.choice(places)])])
    reelpack("dedup", tmp_path, "--out", tmp_path / "out.json", code=3)
    found = json.loads((tmp_path / "out.json").read_text())
    known = {id: record["text"] for id, record in found.items() if id.replace("_", "").isalnum() and id.isascii()}
    assert len(known) > 500 and all(texts == [f"text of {id} ends"] for id, texts in known.items())


def test_an_index_is_kept_until_its_archive_changes(tmp_path):
    def read(text):
        archive = write_tar(tmp_path / "s.tar", {"a.txt": text, "b.txt": "after it"})
        os.utime(archive, ns=(0, 0))
        return again()

    def again():
        reelpack("dedup", tmp_path / "s.tar", "--out", tmp_path / "out.json", env={"XDG_CACHE_HOME": str(tmp_path)})
        (index,) = (tmp_path / "reelpack/archives").iterdir()
        return [record["text"][0] for record in json.loads((tmp_path / "out.json").read_text()).values()], index

    texts, index = read("short")
    inode = index.stat().st_ino
    assert again()[0] == texts == ["short", "after it"] and index.stat().st_ino == inode
    # It has the size and the time of the first, but other offsets.
    assert read("long" * 200)[0] == ["long" * 200, "after it"]
    index.write_bytes(index.read_bytes()[:40])
    assert again()[0] == ["long" * 200, "after it"]


@pytest.mark.parametrize(
    ("place", "message"),
    [("s.tar.gz", "decompress it"), ("s{0..1}.tar", "s1.tar: cannot open"), ("{0..9999999}.tar", "over 1000000")],
)
def test_what_cannot_be_read_in_place_is_refused(tmp_path, weights, place, message):
    write_tar(tmp_path / "s0.tar", {})
    (tmp_path / "s.tar.gz").write_bytes(b"\x1f\x8b")
    assert message in extract(tmp_path / place, tmp_path / "out", weights, code=[1, 2]).stderr


@pytest.mark.full
def test_a_shard_of_the_webdataset_package_goes_in_and_comes_out_with_its_text(library, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets
    import webdataset

    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    texts = {f"{n:06}": f"Vidéo number {n}" for n in range(4)}
    with webdataset.ShardWriter(str(library.folder / "in-%03d.tar"), maxcount=2, verbose=0) as writer:
        for n, (key, text) in enumerate(texts.items()):
            writer.write({"__key__": key, "mp4": video(library, n), "txt": text, "json": {"url": f"u{n}"}})
    library.build("--videos", library.folder / "in-{000..001}.tar")
    expected = {key: ([text], f"u{int(key)}") for key, text in texts.items()}

    for format in "webdataset", "parquet":
        out = library.folder / format
        files = reelpack("export", library.out, "--format", format, "--out", out).stdout.split()
        loaded = datasets.load_dataset(str(out), cache_dir=str(library.folder / "cache"))
        rows = [row.get("json", row) for split in loaded.values() for row in split]
        assert {row["id"]: (row["texts"], row["url"]) for row in rows} == expected
        if format == "webdataset":
            rows = [sample["json"] for sample in webdataset.WebDataset(files, shardshuffle=False).decode()]
            assert {row["id"]: (row["texts"], row["url"]) for row in rows} == expected
