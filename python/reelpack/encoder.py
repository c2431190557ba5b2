"""Turns videos, frames and texts into rows, with a model that stays loaded."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import BUILT_BESIDE, DatasetError


class Encoder:
    """Gives the rows that `reelpack extract` gives.

    `model` is as for `--model`, and the `options` are that command's other flags, such as `fps=2` or
    `precision="exact"`. The model runs in a process of its own, so other threads go on meanwhile.
    """

    def __init__(self, model: str | os.PathLike[str] = "s3d", **options: object) -> None:
        self._flags = [f"--model={os.fspath(model)}", *filter(None, map(_flag, options.items()))]
        self._folder = os.getcwd()
        self._lock = threading.Lock()
        self._server: _Server | None = _Server(self._flags, self._folder)
        self.rows_per_second = self._server.rows_per_second

    def video(self, path: str | os.PathLike[str]) -> NDArray[Any]:
        """A row for each `1 / rows_per_second` seconds of the video."""
        return self._ask({"video": list(os.fsencode(os.path.abspath(path)))})

    def frames(self, frames: ArrayLike) -> NDArray[Any]:
        """The rows of RGB bytes shaped (frames, height, width, 3), which are taken to come at the model's rate."""
        array = np.asarray(frames)
        array = array[None] if array.ndim == 3 else array
        if array.dtype != np.uint8 or array.ndim != 4 or array.shape[3] != 3 or 0 in array.shape[1:]:
            raise ValueError(f"frames must be uint8 of (frames, height, width, 3), not {array.dtype} of {array.shape}")
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(np.ascontiguousarray(frame).data for frame in array)
            file.flush()
            size = {"height": array.shape[1], "width": array.shape[2]}
            return self._ask({"frames": {"file": list(os.fsencode(file.name)), **size}})

    def text(self, texts: str | Sequence[str]) -> NDArray[np.float32]:
        """A row for each text, to be multiplied with those of videos."""
        return self._ask({"texts": [texts] if isinstance(texts, str) else list(texts)})

    def close(self) -> None:
        """Frees the model. A further call loads it again."""
        with self._lock:
            self._server = None

    def __enter__(self) -> "Encoder":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_lock": None, "_server": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def _ask(self, request: dict[str, object]) -> NDArray[Any]:
        with self._lock:
            # An interrupted call leaves its answer in the pipe, so the server is kept only once that has been read.
            server, self._server = self._server, None
            if server is None or server.owner != os.getpid():
                server = _Server(self._flags, self._folder)
            answer = server.ask(request)
            self._server = server
        if isinstance(answer, str):
            raise DatasetError(answer)
        return answer


class _Server:
    """A running `reelpack serve-encoder`, which ends when this is dropped."""

    def __init__(self, flags: list[str], folder: str) -> None:
        self.owner = os.getpid()
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115  (It lives as long as the process.)
        # In a session of its own, so that Ctrl-C in a notebook does not unload the model.
        self._process = subprocess.Popen(
            [_program(), "serve-encoder", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._messages,
            cwd=folder,
            start_new_session=True,
        )
        weakref.finalize(self, _end, self._process, self._messages, self.owner)
        self.rows_per_second: float = self._header()["rows_per_second"]

    def ask(self, request: dict[str, object]) -> NDArray[Any] | str:
        """The rows, or what is wrong with the input."""
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        header = self._header()
        if "error" in header:
            return str(header["error"])
        dtype, shape = np.dtype(header["dtype"]), header["shape"]
        data = self._process.stdout.read(dtype.itemsize * shape[0] * shape[1])
        return np.frombuffer(bytearray(data), dtype).reshape(shape)

    def _header(self) -> dict[str, Any]:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return json.loads(line)
        self._process.wait()
        self._messages.seek(0)
        messages = self._messages.read().decode(errors="replace").strip()
        raise DatasetError(messages.rpartition("error: ")[2] or f"reelpack ended with code {self._process.returncode}")


def _end(process: "subprocess.Popen[bytes]", messages: Any, owner: int) -> None:
    if owner == os.getpid():
        with process, messages:
            process.kill()


def _flag(option: tuple[str, object]) -> str | None:
    name, value = option
    flag = "--" + name.replace("_", "-")
    if name in ("pooled", "logits"):
        return flag if value else None
    return None if value is None else f"{flag}={int(value) if isinstance(value, bool) else value}"


def _program() -> str:
    folders = [str(Path(sys.executable).parent), *os.get_exec_path(), BUILT_BESIDE]
    if program := shutil.which("reelpack", path=os.pathsep.join(folders)):
        return program
    raise DatasetError("Encoder needs the reelpack program; install it, and put it on the PATH")
