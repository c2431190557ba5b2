"""Trains a small contrastive model of clips and text.

scripts/demo && .venv/bin/pip install . && .venv/bin/python examples/train.py demo/dataset
"""

import sys

import reelpack
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader

EPOCHS, BERT_VOCABULARY, WIDTH = 20, 30522, 64


class Model(nn.Module):
    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.video, self.text = nn.Linear(feature_width, WIDTH), nn.Embedding(BERT_VOCABULARY, WIDTH)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """The score of every clip with every text."""
        clips = (self.video(batch["vfeats"]) * batch["vmasks"][..., None]).sum(1)
        texts = (self.text(batch["caps"]) * batch["cmasks"][..., None]).sum(1)
        return F.normalize(clips) @ F.normalize(texts).T / 0.1


def main(folder: str) -> None:
    torch.manual_seed(0)
    dataset = reelpack.Dataset(folder, "train")
    stream = reelpack.Stream(reelpack.Samples(dataset, overlapped=True), batch_size=256)
    model = Model(dataset[0][0].shape[1])
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for epoch in range(EPOCHS):
        stream.set_epoch(epoch)
        for batch in DataLoader(stream, batch_size=None):
            scores = model(batch)
            pairs = torch.arange(len(scores))
            loss = (F.cross_entropy(scores, pairs) + F.cross_entropy(scores.T, pairs)) / 2
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            print(f"epoch {epoch}, step {stream.resume_step(batch)}: loss {loss.item():.4f}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
