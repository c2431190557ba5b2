"""Encoders from the Hugging Face Hub as the `transformers` library runs them, fed by an ffmpeg pipe."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn

Frame = NDArray[np.uint8]


def frames_of(video: str | Path, fps: float = 1) -> Iterator[Frame]:
    """RGB frames at their full size."""
    probe = ["ffprobe", "-v", "error", "-select_streams", "v:0", "-show_streams", "-of", "json", str(video)]
    stream = json.loads(subprocess.check_output(probe))["streams"][0]
    shape = stream["height"], stream["width"], 3
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-i", str(video), "-filter_complex", f"[0]fps={fps}", "-an"]
    with subprocess.Popen([*command, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"], stdout=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdout
        while pixels := ffmpeg.stdout.read(int(np.prod(shape))):
            yield np.frombuffer(bytearray(pixels), np.uint8).reshape(shape)


class Encoder(nn.Module):
    """A model with its own processor. Called on processed pixels, it gives rows that are not normalised."""

    def __init__(self, model: str | Path) -> None:
        super().__init__()
        self.name = model
        self.network = transformers.AutoModel.from_pretrained(model, dtype=torch.float32).eval()
        self.processor = transformers.AutoImageProcessor.from_pretrained(model)
        self.family = self.network.config.model_type
        # The frames of a row, which span a second.
        self.window = self.network.config.vision_config.num_frames if self.family == "xclip" else 1

    def forward(self, pixels: Tensor) -> Tensor:
        match self.family:
            case "clip" | "siglip":
                return self.network.get_image_features(pixels).pooler_output
            case "xclip":
                return self.network.get_video_features(pixels).pooler_output
            case "vit":
                return self.network(pixels).last_hidden_state[:, 0]
        return self.network(pixels).pooler_output

    def process(self, frames: Sequence[Frame], **options: Any) -> Tensor:
        """Black frames fill the last window."""
        whole = [*frames, *[np.zeros_like(frames[0])] * (-len(frames) % self.window)]
        windows = [whole[start : start + self.window] for start in range(0, len(whole), self.window)]
        return self.processor(windows if self.window > 1 else whole, return_tensors="pt", **options).pixel_values

    def frames(self, frames: Sequence[Frame]) -> NDArray[np.float32]:
        return F.normalize(self(self.process(frames))).numpy()

    def video(self, video: str | Path, batch_size: int = 4) -> NDArray[np.float32]:
        frames, rows = frames_of(video, self.window), []
        while batch := list(islice(frames, batch_size * self.window)):
            rows.append(self.frames(batch))
        return np.concatenate(rows)

    def text(self, texts: list[str]) -> NDArray[np.float32]:
        """SigLIP was trained on lower-case texts that are padded to its full length, and sees the padding."""
        texts = [text.lower() for text in texts]
        length = self.network.config.text_config.max_position_embeddings
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.name)
        ids = tokenizer(texts, padding="max_length", truncation=True, max_length=length, return_tensors="pt").input_ids
        return F.normalize(self.network.get_text_features(ids).pooler_output).numpy()
