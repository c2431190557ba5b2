"""Transcription, whole job against faster-whisper and whisper.cpp: time, words wrong, word times and invented cues.

benches/run speech FOLDER [--models OWNER/NAME...] [--whisper-cpp PROGRAM]

FOLDER has MP4 files of English speech, and a truth.json of {ID: {"start": [...], "end": [...], "text": [...]}}.
PROGRAM is whisper.cpp's whisper-cli, with whisper-quantize beside it. The peers' imports are not counted.
"""

import argparse
import json
import os
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jiwer
import sounds
from common import CORES, REELPACK, header, measure, row, scratch

LONG_PAUSE = 10
Truth = dict[str, dict[str, list[Any]]]


@dataclass
class Result:
    seconds: float
    peak_mb: float
    # By id, in Whisper's layout.
    transcripts: dict[str, Any]


def read_all(folder: Path) -> dict[str, Any]:
    return {path.stem: json.loads(path.read_text()) for path in folder.glob("*.json")}


def reelpack(videos: Path, model: str) -> Result:
    with scratch() as out:
        options = ["--speech-model", model, "--device", "cpu"]
        cost = measure([REELPACK, "transcribe", "--videos", videos, "--out", out, *options])
        return Result(cost.seconds, cost.peak_mb, read_all(out))


def faster_whisper(videos: Path, weights: Path) -> Result:
    with scratch() as folder:
        converter = Path(sys.executable).with_name("ct2-transformers-converter")
        options = ["--copy_files", "tokenizer.json", "--quantization", "int8"]
        measure([converter, "--model", weights, "--output_dir", folder / "model", *options])
        cost = measure([sys.executable, __file__, videos, "--converted", folder / "model"], keep_output=True)
    seconds, transcripts = json.loads(cost.output)
    return Result(seconds, cost.peak_mb, transcripts)


def run_faster_whisper(videos: Path, converted: Path) -> None:
    """At its fastest that gives word times: int8, greedy, and in batches."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    onnxruntime.disable_telemetry_events()
    began, transcripts = time.perf_counter(), {}
    model = WhisperModel(str(converted), device="cpu", compute_type="int8", cpu_threads=CORES)
    for path in sorted(videos.glob("*.mp4")):
        options = {"beam_size": 1, "batch_size": 8, "word_timestamps": True}
        parts, _ = BatchedInferencePipeline(model).transcribe(sounds.read_sound(path), **options)
        segments = [
            {"start": part.start, "end": part.end, "words": [vars(word) for word in part.words], "text": part.text}
            for part in parts
        ]
        transcripts[path.stem] = {"segments": segments}
    json.dump([time.perf_counter() - began, transcripts], sys.stdout, default=float)


def whisper_cpp(videos: Path, weights: Path, program: Path) -> Result:
    """At its fastest: 8 bits, greedy, without second tries and without word times."""
    with scratch() as folder:
        write_ggml(weights, folder / "f16.bin")
        measure([program.with_name("whisper-quantize"), folder / "f16.bin", folder / "q8.bin", "q8_0"])
        wavs = {path: folder / f"{path.stem}.wav" for path in sorted(videos.glob("*.mp4"))}
        decoding = [measure(["ffmpeg", "-i", path, "-ar", 16000, "-ac", 1, wav]) for path, wav in wavs.items()]
        options = ["-t", str(CORES), "-bs", "1", "-bo", "1", "-nf", "-l", "en", "-oj"]
        cost = measure([program, "-m", folder / "q8.bin", *options, *wavs.values()])
        written = {name.removesuffix(".wav"): result["transcription"] for name, result in read_all(folder).items()}

    def segment(part: dict[str, Any]) -> dict[str, Any]:
        times = part["offsets"]
        return {"start": times["from"] / 1e3, "end": times["to"] / 1e3, "text": part["text"], "words": []}

    transcripts = {id: {"segments": [segment(part) for part in parts]} for id, parts in written.items()}
    return Result(cost.seconds + sum(each.seconds for each in decoding), cost.peak_mb, transcripts)


GGML_NAMES = {
    "model.": "",
    "layers": "blocks",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "final_layer_norm": "mlp_ln",
    "_layer_norm": "_ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
}


def write_ggml(weights: Path, path: Path) -> None:
    """whisper.cpp's format: the sizes, the mel filters, the tokens' bytes, and the tensors under OpenAI's names."""
    from safetensors.numpy import load_file
    from transformers import WhisperFeatureExtractor

    config = json.loads((weights / "config.json").read_text())
    towers = [
        [config["d_model"], config[f"{x}_attention_heads"], config[f"{x}_layers"]] for x in ("encoder", "decoder")
    ]
    sizes = [config["vocab_size"], 1500, *towers[0], config["max_target_positions"], *towers[1], config["num_mel_bins"]]
    filters = WhisperFeatureExtractor(config["num_mel_bins"]).mel_filters.T
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in visible]
    byte_of = {chr(byte): byte for byte in visible} | {chr(256 + at): byte for at, byte in enumerate(others)}
    ids = json.loads((weights / "tokenizer.json").read_text())["model"]["vocab"]
    tokens = [bytes(byte_of[letter] for letter in token) for token in sorted(ids, key=ids.get)]

    def integers(*values: int) -> bytes:
        return struct.pack(f"<{len(values)}i", *values)

    with path.open("wb") as file:
        file.write(b"lmgg" + integers(*sizes, 1, *filters.shape) + filters.astype("f4").tobytes())
        file.write(integers(len(tokens)) + b"".join(integers(len(token)) + token for token in tokens))
        for name, tensor in load_file(weights / "model.safetensors").items():
            for theirs, openai in GGML_NAMES.items():
                name = name.replace(theirs, openai)
            is_half = tensor.ndim > 1 and "positional" not in name
            shape = (1, len(tensor)) if "conv" in name and tensor.ndim == 1 else tensor.shape[::-1]
            file.write(integers(len(shape), len(name), is_half, *shape) + name.encode())
            file.write(tensor.astype("f2" if is_half else "f4").tobytes())


def words_wrong(transcripts: dict[str, Any], truth: Truth) -> float:
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    normalise = EnglishTextNormalizer({})
    said = [normalise(" ".join(truth[id]["text"])) for id in truth]
    return jiwer.wer(said, [normalise(" ".join(cue["text"] for cue in transcripts[id]["segments"])) for id in truth])


def words_in_place(transcripts: dict[str, Any], truth: Truth) -> str:
    """Each word is set against the utterance that has it, by the alignment of the two texts."""
    placed = []
    for id, true in truth.items():
        spans = [
            span for *span, text in zip(true["start"], true["end"], true["text"], strict=True) for _ in text.split()
        ]
        words = sounds.words_of(transcripts[id])
        plain = ["".join(filter(str.isalnum, word["word"].lower())) or "-" for word in words]
        for run in jiwer.process_words(" ".join(true["text"]).replace("'", ""), " ".join(plain)).alignments[0]:
            for at in range(run.hyp_start_idx, run.hyp_end_idx):
                own = run.ref_start_idx + (0 if run.type == "insert" else at - run.hyp_start_idx)
                # A word that was never said may belong to the utterance on either side.
                near = spans[max(own - (run.type == "insert"), 0) : own + 1]
                placed.append(sounds.lies_within(words[at], [(start, end) for start, end in near]))
    return f"{sum(placed) / len(placed):.1%}" if placed else "no word times"


def cues_in_pauses(transcripts: dict[str, Any], truth: Truth) -> int:
    count = 0
    for id, true in truth.items():
        gaps = zip(true["end"], true["start"][1:], strict=False)
        for start, end in ((start + 1, end - 1) for start, end in gaps if end - start > LONG_PAUSE):
            count += sum(cue["start"] < end and cue["end"] > start for cue in transcripts[id]["segments"])
    return count


def compare(videos: Path, model: str, program: Path | None) -> None:
    truth = json.loads((videos / "truth.json").read_text())
    fetched = subprocess.check_output([REELPACK, "fetch", "--only", "speech", "--speech-model", model], text=True)
    weights = Path(fetched.split(": ", 1)[1].strip()).parent
    sides: dict[str, Callable[[], Result]] = {"faster-whisper": lambda: faster_whisper(videos, weights)}
    if program:
        sides["whisper.cpp"] = lambda: whisper_cpp(videos, weights, program)
    results = {name: side() for name, side in sides.items()} | {"Reelpack": reelpack(videos, model)}

    header(model, "Seconds", "Ratio", "Peak MB", "Words wrong", "Words in place", "Cues in pauses")
    for name, result in results.items():
        ratio = f"{result.seconds / results['Reelpack'].seconds:.2f}x"
        wrong = f"{words_wrong(result.transcripts, truth):.1%}"
        times = words_in_place(result.transcripts, truth), cues_in_pauses(result.transcripts, truth)
        row(name, f"{result.seconds:.1f}", ratio, f"{result.peak_mb:.0f}", wrong, *times)

    with scratch() as folder:
        for name in sounds.NO_SPEECH:
            sounds.write_video(folder / f"{name}.mp4", sounds.without_speech(name, 20, seed=1))
        invented = sum(len(transcript["segments"]) for transcript in reelpack(folder, model).transcripts.values())
    print(f"\nCues in {len(sounds.NO_SPEECH)} videos of music or noise: {invented}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--models", nargs="+", default=["openai/whisper-base", "openai/whisper-small"])
    parser.add_argument("--whisper-cpp", type=Path)
    parser.add_argument("--converted", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.converted:
        run_faster_whisper(arguments.videos, arguments.converted)
    else:
        for model_name in arguments.models:
            compare(arguments.videos, model_name, arguments.whisper_cpp)
