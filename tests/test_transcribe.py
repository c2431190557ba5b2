"""Speech to text, with the real whisper-tiny and a speech synthesiser."""

import functools
import json
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import sounds
import torch
from library import everything_in
from samples import ffmpeg
from sounds import RATE, lies_within, silence, words_of, write_video
from support import BINARY, preloading, reelpack, tiny_video

TINY = "openai/whisper-tiny"
FIRST, SECOND = "The children are playing in the garden.", "Please open the window in the morning."


@functools.cache
def say(text, language="en"):
    """Flite is far clearer than eSpeak, but speaks only English."""
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        if language == "en":
            ffmpeg("-y", "-f", "lavfi", "-i", f"flite=voice=rms:text={text}", file.name)
        else:
            subprocess.run(["espeak-ng", "-v", language, "-s", "140", "-w", file.name, text], check=True)
        sound = sounds.read_sound(Path(file.name))
    loud = np.flatnonzero(np.abs(sound) > 0.01)
    return sound[loud[0] : loud[-1]]


def script(*parts):
    """Texts, and seconds of silence. Returns the sound, and when each text is said."""
    pieces = [say(part) if isinstance(part, str) else silence(part) for part in parts]
    edges = np.cumsum([0, *map(len, pieces)]) / RATE
    spans = [(edges[at], edges[at + 1]) for at, part in enumerate(parts) if isinstance(part, str)]
    return np.concatenate(pieces), spans


def plain(text):
    return re.findall(r"\w+", text.lower())


@pytest.fixture(scope="session")
def tiny(own_cache):
    """The model's folder, fetched by the product."""
    return Path(reelpack("fetch", "--only", "speech", "--speech-model", TINY).stdout.split(": ", 1)[1].strip()).parent


def transcribe(videos, out, *flags, model=TINY, **options):
    return reelpack("transcribe", "--videos", videos, "--out", out, "--speech-model", model, *flags, **options)


def transcripts(folder):
    return {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def assert_says(transcript, texts, spans):
    assert [plain(cue["text"]) for cue in transcript["segments"]] == [plain(text) for text in texts]
    for cue, (start, end) in zip(transcript["segments"], spans, strict=True):
        assert abs(cue["start"] - start) < 0.3 and abs(cue["end"] - end) < 0.3, (cue, start, end)


def test_speech_becomes_cues_and_nothing_else_does(tmp_path, tiny):
    videos, out = tmp_path / "videos", tmp_path / "out"
    sound, spans = script(2, FIRST, 40, SECOND, 1)
    write_video(videos / "talk.mp4", sound)
    write_video(videos / "silence.mp4", silence(5))
    for name in "pink", "piano", "band":
        write_video(videos / f"{name}.mp4", sounds.without_speech(name, 8))
    tiny_video(videos / "mute.mp4")
    (videos / "broken.mp4").write_text("<html>")

    run = transcribe(videos, out, code=3)
    assert "6 transcribed, 1 failed\n  1 without sound\n  4 without speech" in run.stderr
    assert "broken.mp4: web page" in run.stderr
    made = transcripts(out)
    talk = made.pop("talk")
    assert_says(talk, [FIRST, SECOND], spans)
    assert (talk["language"], talk["speech_model"]) == ("en", TINY)
    assert talk["text"] == "".join(word["word"] for word in words_of(talk))
    times = [time for word in words_of(talk) for time in (word["start"], word["end"])]
    assert times == sorted(times)
    assert len(made) == 5 and not any(transcript["segments"] for transcript in made.values())

    reelpack("dedup", out, "--out", tmp_path / "read.json")
    assert json.loads((tmp_path / "read.json").read_text())["talk"]["start"] == [c["start"] for c in talk["segments"]]

    assert "6 done before, 1 failed" in transcribe(videos, out, code=3).stderr
    write_video(videos / "silence.mp4", script(SECOND, 1)[0])
    (videos / "talk.mp4").write_bytes(b"")
    (out / "pink.json").write_text("{}")
    (videos / "pink.mp4").touch()
    run = transcribe(videos, out, code=3)
    assert "1 transcribed, 3 done before, 3 failed" in run.stderr and "pink.json: is not a transcript" in run.stderr
    made = transcripts(out)
    assert plain(made["silence"]["text"]) == plain(SECOND) and "talk" not in made and made["pink"] == {}


def test_any_sound_is_on_the_clock_of_the_picture(tmp_path, tiny):
    videos = tmp_path / "videos"
    sound, spans = script(1, FIRST, 14, SECOND, 1)
    dropped = "aselect='not(between(t,5,16.5))'"
    variants = {
        "surround.mkv": ["-af", "pan=5.1|FC=c0", "-c:a", "ac3", "-ar", "48000"],
        "opposed.mov": ["-af", "pan=stereo|c0=c0|c1=-1*c0", "-c:a", "pcm_s24le", "-ar", "96000"],
        "many_channels.mkv": ["-af", "pan=hexadecagonal|c9=c0", "-c:a", "pcm_f32le", "-ar", "11025"],
        "faint.avi": ["-af", "volume=0.01", "-c:a", "mp3", "-ar", "22050"],
        "gap.webm": ["-af", dropped, "-c:a", "libopus"],
        "broadcast_gap.ts": ["-af", dropped, "-c:a", "mp2", "-ar", "32000"],
    }
    for name, options in variants.items():
        write_video(videos / name, sound, *options)
    whole = write_video(tmp_path / "whole.mkv", sound, "-c:a", "aac")
    ffmpeg("-i", whole, "-itsoffset", "4", "-i", whole, "-map", "0:v", "-map", "1:a", "-c", "copy", videos / "late.mp4")
    halves = [write_video(tmp_path / f"{at}.ts", half) for at, half in enumerate(np.split(sound, [10 * RATE]))]
    (videos / "reset.ts").write_bytes(b"".join(half.read_bytes() for half in halves))

    transcribe(videos, tmp_path / "out", "--language", "English")
    made = transcripts(tmp_path / "out")
    assert len(made) == len(variants) + 2
    for id, transcript in made.items():
        assert_says(transcript, [FIRST, SECOND], np.array(spans) + (4 if id == "late" else 0))


@pytest.mark.full
def test_no_word_is_lost_or_doubled_where_windows_meet(tmp_path, tiny):
    """The speaker hardly takes a breath, and the result is the same on any number of threads."""
    people = ["mother", "father", "sister", "brother", "teacher", "doctor"]
    places = ["garden", "kitchen", "city", "station"]
    texts = [f"My {person} is waiting in the {place}." for place in places for person in people]
    sound, spans = script(*(part for text in texts for part in (text, 0.15)))
    assert len(sound) > 45 * RATE
    video = write_video(tmp_path / "long.mp4", sound)
    for threads in "1", "2":
        transcribe(video, tmp_path / threads, "--threads", threads)
    assert transcripts(tmp_path / "1") == transcripts(tmp_path / "2")
    words = words_of(transcripts(tmp_path / "1")["long"])
    waiting = [word for word in words if plain(word["word"]) == ["waiting"]]
    assert len(words) == 7 * len(texts)
    assert all(lies_within(word, [span], slack=0) for word, span in zip(waiting, spans, strict=True))


def test_a_bad_file_costs_only_itself(tmp_path, tiny):
    videos, out = tmp_path / "videos", tmp_path / "out"
    for name in "a", "b_crash", "c_hang", "d":
        write_video(videos / f"{name}.mp4", silence(1))
    whole = write_video(tmp_path / "whole.mp4", sounds.without_speech("white", 20), "-movflags", "faststart")
    (videos / "cut.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    run = transcribe(videos, out, "--stall-timeout", 1, env=preloading("sabotage", tmp_path), code=3)
    assert all(text in run.stderr for text in ["b_crash.mp4: crashed", "c_hang.mp4: stalled", "cut.mp4: truncated"])
    assert list(transcripts(out)) == ["a", "d"]
    assert "3 transcribed" in transcribe(videos, out, "--retry-failed", "--keep-truncated").stderr


def test_parts_share_the_videos_of_an_archive(tmp_path, tiny):
    with tarfile.open(tmp_path / "shard.tar", "w") as shard:
        for name, text in {"a": FIRST, "b": SECOND}.items():
            shard.add(write_video(tmp_path / f"{name}.mp4", script(text, 0.5)[0]), f"{name}.mp4")
    for part in "0/2", "1/2":
        assert "done before" not in transcribe(tmp_path / "shard.tar", tmp_path / "out", "--split", part).stderr
    assert [plain(made["text"]) for made in transcripts(tmp_path / "out").values()] == [plain(FIRST), plain(SECOND)]


def test_a_wrong_model_or_language_is_refused_before_any_work(tmp_path, tiny):
    video = tiny_video(tmp_path / "videos/a.mp4")
    out = tmp_path / "out"
    assert "is no folder" in transcribe(video, out, model="small", code=2).stderr
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    assert "is not the config of a Whisper model" in transcribe(video, out, model=tmp_path, code=1).stderr
    build = ["build", "--videos", video, "--out", out, "--speech-model", TINY]
    assert "add --transcribe" in reelpack(*build, code=2).stderr
    assert "does not know --language xx" in reelpack(*build, "--transcribe", "--language", "xx", code=2).stderr
    assert not out.exists()


def test_a_build_transcribes_the_videos_that_have_no_text(library, tiny):
    videos = library.folder / "videos"
    spoken = write_video(videos / "spoken.mp4", script(0.5, FIRST, 0.5)[0])
    captioned = write_video(videos / "captioned.mp4", script(SECOND, 0.5)[0])
    subtitles = videos / "captioned.srt"
    subtitles.write_text("1\n00:00:00,000 --> 00:00:01,000\nfrom a file\n")
    ffmpeg("-i", captioned, "-i", subtitles, "-c", "copy", videos / "tracked.mkv")
    flags = ["--videos", videos, "--transcribe", "--speech-model", tiny, "--fps", 1]

    def sources():
        return {cue["id"]: cue["source"] for cue in library.table("cues")}

    for part in "0/2", "1/2":
        library.build(*flags, "--split", part)
    assert list(transcripts(library.out / "features/speech")) == ["spoken"]
    assert "transcribe: 1 video: 1 done before" in library.build(*flags, "--pack-only").stderr
    assert sources() == {"spoken": tiny.name, "captioned": "captioned.srt", "tracked": "tracked.mkv"}
    assert plain(library.texts()["spoken"]) == plain(FIRST)
    card = (library.out / "DATASET_CARD.md").read_text()
    assert f"The captions of 1 video were written by the speech model {tiny.name}" in card
    assert str(tiny) not in card

    # The dataset goes on with its model, and a transcript follows its video.
    spoken.rename(videos / "renamed.mp4")
    subtitles.rename(videos / "nobody.srt")
    assert "2 videos: 1 transcribed, 1 done before" in library.build("--videos", videos).stderr
    assert plain(library.texts()["captioned"]) == plain(SECOND) and sources()["renamed"] == tiny.name
    assert b"in the garden" in everything_in(library.out / "features")
    reelpack("remove", library.out, "renamed")
    assert b"in the garden" not in everything_in(library.out)
    library.build("--videos", videos, "--transcribe=0")
    assert tiny.name not in sources().values()


def test_a_build_in_which_nothing_is_said_has_features_alone(library, tiny):
    library.put("videos/mute.mp4", 0)
    run = library.build("--videos", library.folder / "videos", "--transcribe", "--speech-model", TINY)
    assert "1 without sound" in run.stderr and list(library.sides()) == ["mute"]


def ours_inside(folder, precision, sound):
    command = [BINARY.parent / "examples/whisper", folder / "model.safetensors", precision]
    return np.frombuffer(subprocess.check_output(command, input=sound.astype("f4").tobytes()), "f4")


@pytest.fixture(scope="session")
def like_turbo(tmp_path_factory, tiny):
    """Untrained, with large-v3-turbo's 128 bands and shallow decoder, in fp16, and with an old model's few files."""
    import transformers

    folder = tmp_path_factory.mktemp("like_turbo")
    sizes = {"d_model": 128, "encoder_ffn_dim": 256, "decoder_ffn_dim": 256, "encoder_layers": 3, "decoder_layers": 1}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    config = transformers.WhisperConfig(vocab_size=51866, num_mel_bins=128, init_std=0.1, **sizes, **heads)
    torch.manual_seed(0)
    transformers.WhisperForConditionalGeneration(config).half().save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    tokenizer = json.loads((tiny / "tokenizer.json").read_text())
    (folder / "vocab.json").write_text(json.dumps(tokenizer["model"]["vocab"]))
    (folder / "added_tokens.json").write_text(json.dumps({t["content"]: t["id"] for t in tokenizer["added_tokens"]}))
    return folder


@pytest.mark.full
@pytest.mark.parametrize("model", ["tiny", "like_turbo"])
def test_spectrogram_and_encoder_agree_with_transformers(request, model):
    import transformers

    folder = request.getfixturevalue(model)
    network = transformers.WhisperModel.from_pretrained(folder, dtype=torch.float32)
    speech = script(FIRST, 1, SECOND)[0]
    for sound in speech, np.resize(speech, 30 * RATE) + sounds.without_speech("band", 30) / 4:
        extractor = transformers.WhisperFeatureExtractor(network.config.num_mel_bins)
        spectrogram = extractor(sound, sampling_rate=RATE, return_tensors="pt").input_features
        encoded = network.encoder(spectrogram).last_hidden_state[0].numpy()
        for precision, bound in ("exact", 1e-4), ("auto", 1e-2):
            our_spectrogram, ours = np.split(ours_inside(folder, precision, sound), [spectrogram.numel()])
            worst = np.abs(our_spectrogram - spectrogram[0].T.flatten().numpy()).max()
            distance = np.linalg.norm(ours - encoded.flatten()) / np.linalg.norm(encoded)
            print(model, precision, worst, distance)
            assert worst < 2e-4 and distance < bound


@pytest.mark.full
def test_both_executors_write_what_transformers_does(tmp_path, tiny):
    import transformers

    videos = tmp_path / "videos"
    texts = {"en": FIRST + " " + SECOND, "es": "Buenos días a todos. Hoy vamos a la escuela con los niños."}
    said = {code: say(text, code) for code, text in texts.items()}
    for code, sound in said.items():
        write_video(videos / f"{code}.mkv", np.concatenate([sound, silence(0.3)]), "-c:a", "flac")
    for backend in "native", "libtorch":
        assert f"{backend} " in transcribe(videos, tmp_path / backend, "--backend", backend).stderr
    native, libtorch = transcripts(tmp_path / "native"), transcripts(tmp_path / "libtorch")

    network = transformers.WhisperForConditionalGeneration.from_pretrained(tiny)
    for code, sound in said.items():
        features = transformers.WhisperFeatureExtractor()(sound, sampling_rate=RATE, return_tensors="pt")
        theirs = network.generate(features.input_features, language=code, task="transcribe", num_beams=4)[0].tolist()
        for made in native[code], libtorch[code]:
            assert made["language"] == code
            assert [token for cue in made["segments"] for token in cue["tokens"]] == [id for id in theirs if id < 50257]
        starts = [[word["start"] for word in words_of(made[code])] for made in (native, libtorch)]
        assert np.allclose(*starts, atol=0.05)


@pytest.mark.full
def test_a_decoder_that_only_repeats_itself_is_stopped(tmp_path, tiny, like_turbo):
    video = write_video(tmp_path / "talk.mp4", script(FIRST, 0.5, SECOND)[0])
    transcribe(video, tmp_path / "untrained", model=like_turbo)

    stuck = shutil.copytree(tiny, tmp_path / "stuck")
    tensors = safetensors.numpy.load_file(stuck / "model.safetensors")
    again = json.loads((tiny / "tokenizer.json").read_text())["model"]["vocab"]["Ġagain"]
    tensors["model.decoder.layer_norm.weight"][:] = 0
    tensors["model.decoder.layer_norm.bias"][:] = 1
    tensors["proj_out.weight"] = np.zeros_like(tensors["model.decoder.embed_tokens.weight"])
    tensors["proj_out.weight"][again] = 1
    safetensors.numpy.save_file(tensors, stuck / "model.safetensors")
    transcribe(video, tmp_path / "out", "--language", "en", model=stuck)
    assert plain(transcripts(tmp_path / "out")["talk"]["text"]) in (["again"], ["again"] * 2)


@pytest.mark.full
def test_memory_is_flat_for_three_hours(tmp_path, tiny):
    sound, spans = script(1, FIRST, 1)
    peaks = {}
    for hours in 0.1, 3:
        video, out = tmp_path / f"{hours}.mkv", tmp_path / f"{hours}"
        hiss = ["-f", "lavfi", "-i", f"anoisesrc=r=8000:a=0.002:d={3600 * hours}:n=8000"]
        speech = ["-i", write_video(tmp_path / "end.mkv", sound, "-c:a", "flac", "-ar", "8000")]
        ffmpeg(*hiss, *speech, "-filter_complex", "[0:a][1:a]concat=v=0:a=1", "-c:a", "pcm_s16le", "-vn", video)
        timed = ["-f", "%M", "-o", tmp_path / "peak", BINARY, "transcribe", "--speech-model", TINY, "--threads", 1]
        reelpack(*timed, "--videos", video, "--out", out, binary="/usr/bin/time")
        peaks[hours] = int((tmp_path / "peak").read_text()) / 1024
        assert_says(transcripts(out)[video.stem], [FIRST], np.array(spans) + 3600 * hours)
    assert peaks[3] < peaks[0.1] + 30, peaks
