"""PQ and HLG video reaches the network as SDR. FFmpeg's `zscale` makes the HDR."""

import json
import shutil

import numpy as np
import pytest
from library import Library, same_rows
from samples import ffmpeg
from support import extract, features, records, reelpack
from test_frames import frames

TRANSFERS = {"pq": "smpte2084", "hlg": "arib-std-b67"}
SDR_TAGS = ["-color_trc", "bt709", "-color_primaries", "bt709", "-colorspace", "bt709", "-color_range", "tv"]


def to_hdr(source, target, transfer, *options, primaries="bt2020"):
    """The same scene, with SDR's white at 203 nits."""
    given = "tin=bt709:pin=bt709:min=bt709:rin=tv"
    wanted = f"t={TRANSFERS[transfer]}:p={primaries}:m=bt2020nc:r=tv:npl=203:agamma=0"
    tags = ["-color_trc", TRANSFERS[transfer], "-color_primaries", primaries, "-colorspace", "bt2020nc"]
    ffmpeg("-i", source, "-vf", f"zscale={given}:{wanted},format=yuv420p10le", *tags, *map(str, options), target)
    return target


def stripes(path, colours):
    """An SDR video with a stripe of each colour."""
    picture = np.repeat(np.array(colours, np.uint8), 224 // len(colours), axis=0)
    path.with_suffix(".rgb").write_bytes(np.tile(picture, (224, 1, 1)).tobytes())
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "224x224", "-i", path.with_suffix(".rgb")]
    ffmpeg(*source, "-vf", "zscale=m=bt709:r=tv,format=yuv420p", *SDR_TAGS, "-c:v", "ffv1", path)
    return path


def stripe_colours(video, count):
    width = 224 // count
    return frames(video)[0, 112, width // 2 :: width].astype(int)


@pytest.mark.parametrize("primaries", ["bt2020", "smpte432", "bt709"])
def test_pq_colours_below_the_highlights_come_back_as_they_were(tmp_path, primaries):
    colours = [[0] * 3, [30] * 3, [118] * 3, [210] * 3, [200, 70, 60], [70, 160, 80], [60, 80, 190], [200, 160, 130]]
    sdr = stripes(tmp_path / "sdr.mkv", colours)
    hdr = to_hdr(sdr, tmp_path / "hdr.mkv", "pq", "-c:v", "ffv1", primaries=primaries)
    assert np.abs(stripe_colours(hdr, 8) - stripe_colours(sdr, 8)).max() <= 3


def test_hlg_greys_come_back_as_they_were(tmp_path):
    greys = [[level] * 3 for level in range(0, 211, 30)]
    hdr = to_hdr(stripes(tmp_path / "sdr.mkv", greys), tmp_path / "hdr.mkv", "hlg", "-c:v", "ffv1")
    assert np.abs(stripe_colours(hdr, 8) - greys).max() <= 3


def test_diffuse_white_is_at_the_signal_levels_of_bt2408(tmp_path):
    """Those are 58% for PQ and 75% for HLG. Highlights above it stay apart."""
    whites = []
    for transfer, white in ("pq", 0.58), ("hlg", 0.75):
        luma = np.repeat(64 + 876 * np.array([white, white + 0.05, white + 0.2, 1]), 56)
        planes = np.stack([np.tile(luma, (224, 1)), *np.full((2, 224, 224), 512)])
        (tmp_path / "raw").write_bytes(planes.round().astype("<u2").tobytes())
        source = ["-f", "rawvideo", "-pix_fmt", "yuv444p10le", "-s", "224x224", "-i", tmp_path / "raw"]
        ffmpeg(*source, "-color_trc", TRANSFERS[transfer], "-c:v", "ffv1", tmp_path / f"{transfer}.mkv")
        levels = stripe_colours(tmp_path / f"{transfer}.mkv", 4)[:, 1]
        assert abs(levels[0] - 255 * 0.9 ** (1 / 2.4)) <= 2 and levels[0] < levels[1] < levels[2] <= levels[3]
        whites.append(levels[0])
    assert abs(whites[0] - whites[1]) <= 1


X265 = "-c:v libx265 -preset ultrafast -x265-params log-level=none:lossless=1"


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("phone.mov", X265),
        ("broadcast.ts", X265),
        ("camera.mp4", "-c:v libx264 -qp 0"),
        ("web.webm", "-c:v libvpx-vp9 -lossless 1 -deadline realtime"),
    ],
)
def test_hdr_is_recognised_in_any_container(tmp_path, name, codec):
    greys = [[60] * 3, [200] * 3]
    hdr = to_hdr(stripes(tmp_path / "sdr.mkv", greys), tmp_path / name, "pq", *codec.split())
    assert np.abs(stripe_colours(hdr, 2) - greys).max() <= 3


def test_a_large_upright_full_range_picture_comes_out_like_its_sdr_twin(tmp_path):
    """As a phone held upright stores it."""
    source = ["-f", "lavfi", "-i", "smptehdbars=size=1280x720,lutyuv=y=val*0.8+3:u=val/2+64:v=val/2+64"]
    ffmpeg(*source, "-frames:v", "1", *SDR_TAGS, "-qp", "0", tmp_path / "sdr.mp4")
    limited = to_hdr(tmp_path / "sdr.mp4", tmp_path / "limited.mp4", "pq", "-qp", "0")
    ffmpeg("-i", limited, "-vf", "zscale=r=pc", "-color_range", "pc", "-qp", "0", tmp_path / "hdr.mp4")
    for name in "sdr", "hdr":
        turned = tmp_path / f"{name}.mov"
        ffmpeg("-i", tmp_path / f"{name}.mp4", "-c", "copy", "-metadata:s:v", "rotate=90", turned)
    assert np.abs(frames(tmp_path / "hdr.mov").astype(int) - frames(tmp_path / "sdr.mov")).mean() < 2


def test_hdr_that_only_the_container_declares_is_recognised(tmp_path):
    greys = [[60] * 3, [200] * 3]
    hdr = to_hdr(stripes(tmp_path / "sdr.mkv", greys), tmp_path / "hdr.mkv", "pq", "-c:v", "ffv1")
    ffmpeg("-i", hdr, "-f", "rawvideo", tmp_path / "raw")
    source = ["-f", "rawvideo", "-pix_fmt", "yuv420p10le", "-s", "224x224", "-i", tmp_path / "raw"]
    ffmpeg(*source, *X265.split(), tmp_path / "bare.mp4")
    ffmpeg("-i", tmp_path / "bare.mp4", "-c", "copy", "-color_trc", "smpte2084", tmp_path / "tagged.mkv")
    assert np.abs(stripe_colours(tmp_path / "tagged.mkv", 2) - greys).max() <= 3


def forget_tone_mapping(folder, ids):
    """Makes a folder as the first release left it, in which these videos have wrong rows."""
    for path in folder.glob("records/*.jsonl"):
        lines = [json.loads(line) for line in path.read_text().splitlines()]
        path.write_text("".join(json.dumps(line | {"hdr": None}) + "\n" for line in lines))
    for id in ids:
        np.save(folder / f"{id}.npy", -np.load(folder / f"{id}.npy"))


def test_earlier_rows_of_hdr_videos_are_redone_once_they_are_at_hand(tmp_path, weights, bert):
    library = Library(tmp_path, weights, bert, tmp_path / "stock")
    flags = library.batch("videos", sdr="red", here="green", away="blue")
    for id, transfer in ("here", "pq"), ("away", "hlg"):
        to_hdr(tmp_path / "videos/sdr.mp4", tmp_path / f"videos/{id}.mp4", transfer)
    library.build(*flags)
    right = features(library.out / "features")
    forget_tone_mapping(library.out / "features", ["here", "away"])
    (tmp_path / "videos/away.mp4").rename(tmp_path / "away.mp4")
    library.build(*flags, "--pack-only")
    assert not same_rows(library.rows("here"), right["here"])

    assert "2 videos: 1 extracted, 1 done before" in library.build(*flags).stderr
    assert same_rows(library.rows("here"), right["here"]) and not same_rows(library.rows("away"), right["away"])
    assert "2 videos: 2 done before" in library.build(*flags).stderr

    (tmp_path / "away.mp4").rename(tmp_path / "videos/back.mp4")
    assert "1 video renamed" in library.build(*flags).stderr
    assert same_rows(library.rows("back"), right["away"]) and "away" not in library.shards()
    found = records(library.out / "features")
    assert [found[id]["hdr"] for id in ("sdr", "here", "back")] == [False, True, True]


def test_a_folder_of_mmpts_is_adopted_but_for_its_hdr_videos(tmp_path, weights):
    (tmp_path / "in").mkdir()
    to_hdr(stripes(tmp_path / "in/sdr.mkv", [[200, 70, 60]]), tmp_path / "in/hdr.mkv", "hlg", "-c:v", "ffv1")
    extract(tmp_path / "in", tmp_path / "ours", weights, "--window", 2)
    theirs = shutil.copytree(tmp_path / "ours", tmp_path / "theirs", ignore=shutil.ignore_patterns("*.json", "records"))
    forget_tone_mapping(theirs, ["hdr"])
    assert "1 extracted, 1 adopted" in extract(tmp_path / "in", theirs, weights, "--window", 2).stderr
    assert same_rows(features(theirs)["hdr"], features(tmp_path / "ours")["hdr"])


REAL_SCENES = [
    "videos/tc_dog_eating_854132.mp4",
    "videos/tc_nasa_13013.mp4",
    "videos/vf_v_ZNVhz7ctTq0.mp4",
    "videos/intel_bottle-detection.mp4",
    "videos/mm_test.avi",
    "videos/mp_big_buck_bunny_0_30.webm",
    "copies/chair-orig-22-sd-bar.mp4",
]


@pytest.mark.full
def test_real_scenes_give_xclip_nearly_the_same_rows_in_hdr(tmp_path, real_data):
    lossless = ["-c:v", "libx264", "-preset", "ultrafast", "-qp", "0"]
    for number, scene in enumerate(REAL_SCENES):
        sdr = tmp_path / f"sdr_{number}.mkv"
        chain = "fps=8,scale=out_color_matrix=bt709:out_range=tv,format=yuv420p"
        two_seconds = ["-ss", "2", "-i", real_data / scene, "-map", "0:v:0", "-frames:v", "16"]
        ffmpeg(*two_seconds, "-vf", chain, *SDR_TAGS, *lossless, sdr)
        for transfer in TRANSFERS:
            to_hdr(sdr, tmp_path / f"{transfer}_{number}.mkv", transfer, *lossless)

    reelpack("extract", "--model", "xclip", "--videos", tmp_path, "--out", tmp_path / "out")

    rows = features(tmp_path / "out")
    for transfer in TRANSFERS:
        pairs = [(rows[f"sdr_{number}"], rows[f"{transfer}_{number}"]) for number in range(len(REAL_SCENES))]
        cosines = np.concatenate([(sdr.astype("f8") * hdr).sum(axis=1) for sdr, hdr in pairs])
        print(f"{transfer}: mean cosine {cosines.mean():.4f}, lowest {cosines.min():.4f}, {len(cosines)} rows")
        assert cosines.mean() >= 0.99
