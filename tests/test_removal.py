"""`remove`, `--exclude`, and `restore`, which undoes both."""

import json
import shutil

import pytest
from library import everything_in
from support import random_features, reelpack, status, write_json

import retrieval

SECRET = "zanzibar"


@pytest.fixture
def built(library):
    library.flags = library.batch("videos", a="red", b=f"{SECRET} green", c="blue")
    (library.folder / "videos/b.info.json").write_text(json.dumps({"title": f"{SECRET} again"}))
    return library


@pytest.mark.parametrize("curation", [[], ["--curate", "--keep-language", "any", "--config", "lax.json"]])
def test_a_removed_video_is_nowhere_and_stays_out(built, curation):
    rules = ["min_duration", "min_side", "min_words", "min_stop_words", "max_top_2_gram"]
    write_json(built.folder / "lax.json", {"limit": dict.fromkeys(rules, "off")})
    built.build(*built.flags, *curation, cwd=built.folder)
    reelpack("report", built.out)
    row = built.rows("b")[0].tobytes()

    def is_anywhere():
        found = everything_in(built.out)
        return [SECRET.encode() in found, row in found, "b" in built.videos(), "b" in built.sides()]

    assert all(is_anywhere())
    assert "1 video removed" in reelpack("remove", built.out, "b.mp4").stderr
    assert not any(is_anywhere()) and built.texts() == {"a": "red", "c": "blue"} and status(built.out)["total"] == 2
    reelpack("verify", built.out)
    retrieval.write_dictionary(built.folder / "words.npy", ["green"])
    found = reelpack("search", built.out, "green", "--json", "--dictionary", built.folder / "words.npy").stdout
    assert {moment["video"] for moment in json.loads(found)} == {"a", "c"}

    shutil.copy(built.folder / "videos/b.mp4", built.folder / "videos/renamed.mp4")
    built.captions("videos", a="red", b=f"{SECRET} green", c="blue", renamed=SECRET)
    built.build(*built.flags, "--split", "0/1")
    assert "2 removed before" in built.build(*built.flags).stderr
    assert not any(is_anywhere()) and sorted(built.videos()) == ["a", "c"]

    reelpack("restore", built.out, "b")
    built.build(*built.flags)
    assert all(is_anywhere()) and "renamed" in built.videos()


def test_remove_takes_lists_names_unknown_ids_and_may_leave_nothing(built):
    built.build(*built.flags)
    shutil.rmtree(built.folder / "videos")
    assert 'has no video "nobody"' in reelpack("remove", built.out, "nobody", code=1).stderr
    (built.folder / "list.csv").write_text("Video_ID;why\r\na;x\r\n\r\nnobody;y\r\n")
    assert "nobody" in reelpack("remove", built.out, "--list", built.folder / "list.csv", code=3).stderr
    assert sorted(built.sides()) == ["b", "c"]
    reelpack("remove", built.out, "a", "b", "c")
    assert built.sides() == built.published() == built.videos() == {}
    reelpack("verify", built.out)


def test_removing_one_of_two_copies_says_that_the_other_stays(built):
    built.put("videos/c.mp4", 1)
    built.build(*built.flags)
    assert '"c" is a copy of "b"' in reelpack("remove", built.out, "b").stderr
    built.build(*built.flags)
    assert sorted(built.sides()) == ["a", "c"]


def test_an_exclusion_is_remembered_keeps_the_text_in_and_can_be_undone(built):
    (built.folder / "videos/b.info.json").unlink()
    benchmark = built.folder / "benchmark.txt"
    benchmark.write_text("b\nlater\n")
    assert "benchmark.txt: 1 of 2 videos matched" in built.build(*built.flags, "--exclude", benchmark).stderr
    (built.folder / "videos/b.mp4").rename(built.folder / "videos/renamed.mp4")
    built.put("two/copy.mp4", 1)
    built.put("two/later.mp4", 5)
    built.build(*built.flags)
    built.build("--videos", built.folder / "two", "--captions", built.captions("two", copy="white", later="black"))

    assert built.texts() == built.published() == {"a": "red", "c": "blue"}
    reasons = {id: row["left_out"] for id, row in built.videos().items() if row["left_out"]}
    assert reasons == {"renamed": "excluded", "later": "excluded", "copy": "duplicate_of_excluded"}
    reelpack("report", built.out, "--captions", built.folder / "videos.json")
    shared = shutil.copytree(built.out, built.folder / "shared", ignore=shutil.ignore_patterns("store"))
    assert SECRET.encode() not in everything_in(shared)

    reelpack("restore", built.out, "--list", benchmark)
    assert built.texts()["renamed"] == f"{SECRET} green" and len(built.sides()) == 5


ID = "aB3dE_6gH-k"
SITE = "https://www.youtube.com"
LISTS = {
    "short.txt": f"https://youtu.be/{ID}?si=x",
    "shorts.txt": f"{SITE}/shorts/{ID}?feature=share",
    "embed.txt": f"{SITE}/embed/{ID}?start=3",
    "fragment.txt": f"{SITE}/watch?v={ID}#t=3",
    "second_parameter.txt": f"m.youtube.com/watch?app=desktop&v={ID}",
    "activitynet.txt": f"v_{ID}",
    "path.txt": f"405\\{ID}.MP4",
    "activitynet.json": json.dumps({f"v_{ID}": {"duration": 2, "sentences": []}}),
    "MSRVTT_data.json": json.dumps(
        {"info": {}, "videos": [{"id": 0, "video_id": "video0", "url": f"{SITE}/watch?v={ID}"}]}
    ),
    "vatex.json": json.dumps([{"videoID": f"{ID}_000010_000020"}]),
    "qvhighlights.jsonl": "\n".join(json.dumps({"qid": n, "vid": f"{ID}_60.0_210.0"}) for n in range(2)),
}


@pytest.mark.parametrize("name", LISTS)
def test_exclude_knows_the_forms_in_which_videos_are_listed(tmp_path, name):
    names = [ID, f"v_{ID}", f"A title [{ID}]", "other", "Zy9xW8vU7tS"]
    features = random_features(tmp_path / "features", dict.fromkeys(names, 2))
    (tmp_path / name).write_text(LISTS[name] + "\n")
    run = reelpack("split", "--features", features, "--exclude", tmp_path / name, "--out", tmp_path)
    listed = [id for side in ("train", "val") for id in (tmp_path / f"{side}.lst").read_text().splitlines()]
    assert sorted(listed) == ["Zy9xW8vU7tS", "other"] and "1 of 1 video matched" in run.stderr


def test_a_list_that_matches_nothing_is_pointed_out(tmp_path):
    features = random_features(tmp_path / "features", {"a": 2, "b": 2})
    (tmp_path / "list.txt").write_text("nobody\n")
    run = reelpack("split", "--features", features, "--exclude", tmp_path / "list.txt", "--out", tmp_path)
    assert '0 of 1 video matched; check that ids such as "nobody"' in run.stderr
