"""The models other than S3D, from their own libraries in PyTorch eager, fed by an ffmpeg pipe.

    python models.py weights MODEL OUT VIDEO...                write stand-in weights in the published format
    python models.py extract MODEL WEIGHTS BATCH OUT VIDEO...  write OUT/<id>.npy

Only 3d has no library, and is written out here.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

Triple = tuple[float, float, float]
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Recipe:
    fps: float
    size: int
    window: int
    stride: int
    # White becomes this, before the mean and the deviation are applied.
    white: float
    mean: Triple
    deviation: Triple
    crop: bool = True


RECIPES = {
    "2d": Recipe(1, 224, 1, 1, 1, *IMAGENET, crop=False),
    "3d": Recipe(24, 112, 16, 16, 255, (110.6, 103.2, 96.3), (1, 1, 1)),
    "vmz": Recipe(24, 112, 10, 30, 255, (110.201, 100.64, 95.997), (58.1489, 56.4701, 55.3324)),
    "vae": Recipe(2, 256, 1, 1, 0.8, (-0.1, -0.1, -0.1), (1, 1, 1)),
    "clip": Recipe(1, 224, 1, 1, 1, (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
    "xclip": Recipe(8, 224, 8, 8, 1, *IMAGENET),
}


def clips_of(video: str | Path, recipe: Recipe) -> Iterator[Tensor]:
    """Yields normalised (3, window, height, width) clips; black frames fill those that pass the end."""
    probe = ["ffprobe", "-v", "error", "-select_streams", "v:0", "-show_streams", "-of", "json", str(video)]
    stream = json.loads(subprocess.check_output(probe))["streams"][0]
    w, h = (stream[side] * recipe.size // min(stream["width"], stream["height"]) for side in ("width", "height"))
    chain = f"[0]fps={recipe.fps},scale={w}:{h}:flags=bicubic"
    if recipe.crop:
        chain += f",crop={recipe.size}:{recipe.size}:{(w - recipe.size) // 2}:{(h - recipe.size) // 2}"
        w = h = recipe.size
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-i", str(video), "-filter_complex", chain, "-an"]
    mean, deviation = (torch.tensor(values)[:, None, None, None] for values in (recipe.mean, recipe.deviation))
    with subprocess.Popen([*command, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"], stdout=subprocess.PIPE) as ffmpeg:
        pipe, frame, held = ffmpeg.stdout, w * h * 3, b""
        assert pipe
        while held := held + pipe.read(max(recipe.window, recipe.stride) * frame - len(held)):
            pixels = bytearray(held[: recipe.window * frame].ljust(recipe.window * frame, b"\0"))
            clip = torch.frombuffer(pixels, dtype=torch.uint8).view(-1, h, w, 3).permute(3, 0, 1, 2)
            yield (clip * (recipe.white / 255) - mean) / deviation
            held = held[recipe.stride * frame :]


class ResNeXtBlock(nn.Module):
    def __init__(self, inputs: int, inner: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv3d(inputs, inner, 1, bias=False), nn.BatchNorm3d(inner)
        self.conv2, self.bn2 = nn.Conv3d(inner, inner, 3, stride, 1, groups=32, bias=False), nn.BatchNorm3d(inner)
        self.conv3, self.bn3 = nn.Conv3d(inner, 2 * inner, 1, bias=False), nn.BatchNorm3d(2 * inner)
        self.downsample = nn.Sequential()
        if inputs != 2 * inner:
            self.downsample.extend([nn.Conv3d(inputs, 2 * inner, 1, stride, bias=False), nn.BatchNorm3d(2 * inner)])

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).relu_()
        return self.bn3(self.conv3(y)).add_(self.downsample(x)).relu_()


class ResNeXt(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv3d(3, 64, 7, (1, 2, 2), 3, bias=False), nn.BatchNorm3d(64)
        inputs = 64
        for stage, count in enumerate([3, 4, 23, 3]):
            inner = 128 << stage
            rest = [ResNeXtBlock(2 * inner, inner, 1) for _ in range(count - 1)]
            self.add_module(f"layer{stage + 1}", nn.Sequential(ResNeXtBlock(inputs, inner, 2 if stage else 1), *rest))
            inputs = 2 * inner
        self.fc = nn.Linear(2048, 400)

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool3d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)
        for stage in range(4):
            x = self.get_submodule(f"layer{stage + 1}")(x)
        return x.mean((2, 3, 4))


def r2plus1d() -> Any:
    from torchvision.models.video.resnet import BasicBlock, Conv2Plus1D, R2Plus1dStem, VideoResNet

    network = VideoResNet(BasicBlock, [Conv2Plus1D] * 4, [3, 4, 6, 3], R2Plus1dStem, num_classes=487)
    for layer, width, middle in [(network.layer2, 128, 288), (network.layer3, 256, 576), (network.layer4, 512, 1152)]:
        layer[0].conv2[0] = Conv2Plus1D(width, width, middle)
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm3d):
            norm.eps = 1e-3
    return network


def resnet(blocks: int = 152) -> Any:
    import torchvision

    return getattr(torchvision.models, f"resnet{blocks}")()


class Embedder(nn.Module):
    """Takes a batch of `clips_of`, and gives rows that are not normalised; for vae, (place, id) logits."""

    def __init__(self, model: str, network: Any) -> None:
        super().__init__()
        self.model, self.network = model, network
        if model in ("2d", "vmz"):
            network.fc = nn.Identity()

    def forward(self, clips: Tensor) -> Tensor:
        match self.model:
            case "2d":
                return self.network(clips[:, :, 0])
            case "vae":
                return self.network.blocks(clips[:, :, 0]).flatten(2).transpose(1, 2)
            case "clip":
                return self.network.get_image_features(clips[:, :, 0]).pooler_output
            case "xclip":
                return self.network.get_video_features(clips.transpose(1, 2)).pooler_output
        return self.network(clips)


def load(model: str, weights: str | Path) -> Embedder:
    if model in ("clip", "xclip"):
        import transformers

        network = (transformers.CLIPModel if model == "clip" else transformers.XCLIPModel).from_pretrained(weights)
    elif model == "vae":
        network = torch.load(weights, weights_only=False)
    else:
        with torch.device("meta"):
            network = BUILDERS[model]()
        network.load_state_dict(torch.load(weights), strict=False, assign=True)
    return Embedder(model, network).eval()


BUILDERS: dict[str, Callable[[], Any]] = {"2d": resnet, "3d": ResNeXt, "vmz": r2plus1d}


def write_weights(model: str, out: str | Path, *videos: str | Path) -> None:
    """Batch norms are fitted to the videos, or else every input would give nearly the same row."""
    torch.manual_seed(0)
    if model in ("clip", "xclip"):
        import transformers

        if model == "clip":
            hub_model = transformers.CLIPModel(transformers.CLIPConfig())
        else:
            hub_model = transformers.XCLIPModel(transformers.XCLIPConfig())
        for name, parameter in hub_model.named_parameters():
            if name.endswith("bias") or "norm" in name:
                parameter += torch.randn_like(parameter) * 0.05
        hub_model.save_pretrained(out)
    elif model == "vae":
        import dall_e

        encoder = dall_e.Encoder()
        for name, parameter in encoder.named_parameters():
            # At its first value, a block's residual would hardly show.
            parameter.copy_(torch.randn_like(parameter) * 0.1 if name.endswith(".b") else parameter * 2)
        torch.save(encoder, out)
    else:
        network, recipe = BUILDERS[model](), replace(RECIPES[model], crop=True)
        for name, norm in network.named_modules():
            if isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
                # Trained networks keep their residuals small too; large ones would make this one chaotic.
                norm.weight.uniform_(0.5, 1.5).mul_(0.2 if name.endswith(("bn3", "conv2.1")) else 1)
                norm.bias.normal_(0, 0.2)
                norm.momentum = 1
        state = network.state_dict()
        Embedder(model, network).train()(torch.stack([next(clips_of(video, recipe)) for video in videos]))
        torch.save(state | {"reelpack.stand_in": torch.ones(1)}, out, _use_new_zipfile_serialization=False)


def rows_of(embed: Callable[[Tensor], Tensor], video: str | Path, recipe: Recipe, batch_size: int = 1) -> Tensor:
    clips, rows = clips_of(video, recipe), []
    while batch := list(islice(clips, batch_size)):
        rows.append(embed(torch.stack(batch)))
    return torch.cat(rows)


def extract(embed: Callable[[Tensor], Tensor], model: str, batch_size: int, out: Path, *videos: str | Path) -> None:
    def stored(clips: Tensor) -> Tensor:
        return embed(clips).argmax(-1).short() if model == "vae" else F.normalize(embed(clips)).half()

    out.mkdir(parents=True, exist_ok=True)
    for video in videos:
        np.save(out / f"{Path(video).stem}.npy", rows_of(stored, video, RECIPES[model], batch_size).numpy())


if __name__ == "__main__":
    with torch.no_grad():
        match sys.argv[1:]:
            case ["weights", model, out, *videos]:
                write_weights(model, out, *videos)
            case ["extract", model, weights, batch_size, out, *videos]:
                extract(load(model, weights), model, int(batch_size), Path(out), *videos)
            case _:
                sys.exit(__doc__)
