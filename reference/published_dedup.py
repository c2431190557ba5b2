"""The published deduplication as docs/captions.md words it, on Python's own strings and random numbers."""

import random
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Cue:
    start: float
    end: float
    text: str


def dedup(cues: Iterable[tuple[float, float, object]]) -> list[Cue]:
    kept: list[Cue] = []
    for start, end, text in cues:
        if not isinstance(text, str) or not (text := text.replace("\n", " ").strip()):
            continue
        if not kept:
            kept.append(Cue(start, end, text))
        elif (last := kept[-1]).text.endswith(text):
            last.end = max(last.end, end)
        elif text.startswith(last.text):
            kept[-1] = Cue(min(last.start, start), max(last.end, end), text)
        elif not (overlap := next((k for k in range(1, len(text) + 1) if last.text.endswith(text[:k])), 0)):
            kept.append(Cue(start, end, text))
        elif random.random() > 0.5:
            last.end = max(last.end, start)
            if text[overlap:].strip():
                kept.append(Cue(last.end, max(end, last.end), text[overlap:].strip()))
        else:
            last.end, last.text = min(last.end, start), last.text[:-overlap].strip()
            kept[-1:] = [cue for cue in (last, Cue(start, end, text)) if cue.text]
    return kept
