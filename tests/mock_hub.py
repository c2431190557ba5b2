"""A Hugging Face Hub on loopback that behaves as the real one does, until it is told to misbehave."""

import contextlib
import hashlib
import http.server
import re
import socket
import struct
import threading
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import unquote

LARGE = (".safetensors", ".bin", ".pth")


@dataclass
class Request:
    method: str
    host: str
    file: str
    token: str | None


class Hub(http.server.ThreadingHTTPServer):
    """Large files are redirected to storage on another host name, which knows nothing of commits."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.refs, self.storage = {}, {}, {}
        # What the next downloads of a file meet: a status, "reset", "break", "stall" or "garble".
        self.mishaps = defaultdict(list)
        self.requests = []
        self.bytes_sent = 0
        self.token = None
        self.takes_ranges = True
        self.stalled, self.released = threading.Event(), threading.Event()

    def publish(self, model, files, revision="main"):
        commit = hashlib.sha1(f"{model} {len(self.commits)}".encode()).hexdigest()
        self.commits[commit] = files
        self.refs[model, revision] = self.refs[model, commit] = commit
        return commit

    def downloads(self):
        return [request.file for request in self.requests if request.method == "GET"]


class Handler(http.server.BaseHTTPRequestHandler):
    server: Hub

    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, name = self.server, self.path.rsplit("/", 1)[1]
        token = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        hub.requests.append(Request(self.command, self.headers["Host"].split(":")[0], name, token))
        if self.path in hub.storage:
            content = hub.storage[self.path]
            return self.send_file(name, content, {"ETag": f'"{hashlib.md5(content).hexdigest()}"'})
        if hub.token and token != hub.token:
            return self.answer(401)
        model, _, place = self.path[1:].partition("/resolve/")
        commit = hub.refs.get((model, unquote(place.split("/")[0])))
        if commit is None or name not in hub.commits[commit]:
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        content = hub.commits[commit][name]
        if not name.endswith(LARGE):
            etag = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
            return self.send_file(name, content, {"ETag": f'"{etag}"', "X-Repo-Commit": commit})
        digest = hashlib.sha256(content).hexdigest()
        hub.storage[f"/{digest}/{name}"] = content
        facts = {"X-Repo-Commit": commit, "X-Linked-ETag": f'"{digest}"', "X-Linked-Size": len(content)}
        self.answer(302, facts | {"Location": f"http://localhost:{hub.server_port}/{digest}/{name}"})

    do_HEAD = do_GET

    def send_file(self, name, content, headers):
        hub = self.server
        mishap = hub.mishaps[name].pop(0) if self.command == "GET" and hub.mishaps[name] else None
        if mishap == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return socket.close(self.connection.detach())
        if isinstance(mishap, int):
            return self.answer(mishap, {"Retry-After": 0})
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")) if hub.takes_ranges else None
        body = content[int(asked[1]) :] if asked else content
        if asked:
            headers["Content-Range"] = f"bytes {asked[1]}-{len(content) - 1}/{len(content)}"
        self.answer(206 if asked else 200, headers | {"Content-Length": len(body)})
        if self.command == "HEAD":
            return
        if mishap == "garble":
            body = body[:-1] + bytes([body[-1] ^ 1])
        half = len(body) // 2
        self.send_bytes(body[:half])
        if mishap == "stall":
            hub.stalled.set()
            hub.released.wait()
        if mishap != "break":
            self.send_bytes(body[half:])

    def send_bytes(self, piece):
        self.server.bytes_sent += len(piece)
        with contextlib.suppress(OSError):
            self.wfile.write(piece)

    def answer(self, status, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()


@contextlib.contextmanager
def running():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield hub
        finally:
            hub.released.set()
            hub.shutdown()
