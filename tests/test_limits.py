"""Files that are nested or sized beyond reason are refused quickly, in little memory, by name."""

import resource
import struct

import pytest
from support import random_features, reelpack

DEEP = 200_000
BRACKETS = b"[" * DEEP + b"]" * DEEP
NESTED_PICKLE = b"\x80\x02" + b"]" * DEEP + b"a" * (DEEP - 1) + b"."
LONG_PICKLE = b"\x80\x04\x8d" + struct.pack("<Q", 1 << 40)
# Each list holds the one before it twice.
DOUBLING_PICKLE = b"\x80\x02]q\x00" + b"0](h\x00h\x00eq\x00" * 60 + b"."
TORCH_PREFIX = b"\x80\x02\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19.\x80\x02M\xe9\x03.\x80\x02}."
ALIASES = b"a0: &a0 [x, x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(60))


def npy(header):
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header) + 1) + header + b"\n"


DEDUP = ["dedup", "{}", "--out", "out.pkl"]
SHARD = ["shard", "--features", "features", "--train", "ids", "--val", "none", "--out", "out"]
CONFIG = ["build", "--config", "{}", "--videos", ".", "--out", "out"]
CONVERT = ["convert", "--features", "features", "--out", "out", "--weights", "{}"]
CASES = [
    ("a.json", b'{"a": ' + BRACKETS + b"}", DEDUP),
    ("a.json3", b'{"events": ' + BRACKETS + b"}", DEDUP),
    ("a.jsonl", BRACKETS, DEDUP),
    ("a.pkl", NESTED_PICKLE, DEDUP),
    ("a.pkl", LONG_PICKLE, DEDUP),
    ("a.parquet", b"PAR1" + b"\x1c" * DEEP + struct.pack("<I", DEEP) + b"PAR1", DEDUP),
    ("a.parquet", b"PAR1\x15\x02\x19\xfc\xff\xff\xff\xff\x07" + struct.pack("<I", 9) + b"PAR1", DEDUP),
    ("features/a.npy", npy(b"{'descr': " + b"(" * 40 + b")" * 40 + b"}"), SHARD),
    ("features/a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", SHARD),
    ("features/a.npy", npy(b"{'descr': '<f2', 'fortran_order': False, 'shape': (%d, 0)}" % (1 << 62)), SHARD),
    ("features/manifest.json", BRACKETS, ["status", "features"]),
    *(("train_meta.pkl", content, ["verify", "."]) for content in (NESTED_PICKLE, LONG_PICKLE, DOUBLING_PICKLE)),
    *(("a.pth", TORCH_PREFIX + content, CONVERT) for content in (NESTED_PICKLE, LONG_PICKLE, DOUBLING_PICKLE)),
    ("a.safetensors", struct.pack("<Q", 1 << 60) + b"{", CONVERT),
    ("a.json", b'{"database": ' + BRACKETS + b"}", ["eval", "--features", "features", "--annotations", "{}"]),
    ("a.json", BRACKETS, ["split", "--features", "features", "--out", "out", "--exclude", "{}"]),
    ("a.json", BRACKETS, ["fetch", "--only", "tokenizer", "--tokenizer", "{}"]),
    ("a.yaml", b"videos: " + BRACKETS, CONFIG),
    ("a.yaml", ALIASES, CONFIG),
]


def confine():
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.mark.parametrize(
    ("name", "content", "command"), CASES, ids=[f"{at}-{case[0]}" for at, case in enumerate(CASES)]
)
def test_it_is_refused_by_name(tmp_path, name, content, command):
    random_features(tmp_path / "features", {"a": 1})
    (tmp_path / "ids").write_text("a")
    (tmp_path / "none").touch()
    (tmp_path / name).write_bytes(content)

    run = reelpack(*(part.format(name) for part in command), cwd=tmp_path, code=1, preexec_fn=confine)

    assert name in run.stdout + run.stderr and len(run.stderr) < 5000
