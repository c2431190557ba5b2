"""S3D's text tower in PyTorch, and retrieval's metrics in numpy."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

WORDS = 16


class TextTower:
    def __init__(self, weights: Path, dictionary: Path) -> None:
        state = torch.load(weights, weights_only=True)
        self.state = {name.removeprefix("text_module."): tensor for name, tensor in state.items()}
        self.ids = {str(word): at + 1 for at, word in enumerate(np.load(dictionary))}

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        known = [[self.ids[word] for word in re.findall(r"[\w']+", text.lower()) if word in self.ids] for text in texts]
        words, places = torch.tensor([(ids + [0] * WORDS)[:WORDS] for ids in known]).unique(return_inverse=True)
        hidden = F.linear(self.state["word_embd.weight"][words], self.state["fc1.weight"], self.state["fc1.bias"])
        pooled = torch.cat([hidden.relu()[part].amax(1) for part in places.split(256)])
        return F.linear(pooled, self.state["fc2.weight"], self.state["fc2.bias"]).numpy()


def write_dictionary(path: Path, texts: Sequence[str]) -> None:
    """A stand-in for s3d_dict.npy that has the words of these texts."""
    np.save(path, np.array(sorted({word for text in texts for word in re.findall(r"[\w']+", text.lower())})))


def metrics(scores: NDArray[np.floating], owners: Sequence[int]) -> dict[str, float]:
    """`scores` are (text, clip), and `owners` each text's own clip, which loses every tie."""
    ranks = (scores >= scores[np.arange(len(owners)), owners][:, None]).sum(1)
    recalls = {f"R@{within}": float(100 * np.mean(ranks <= within)) for within in (1, 5, 10)}
    return recalls | {"median_rank": float(np.median(ranks))}
