"""An S3 server on loopback: moto, behind a front that checks signatures with botocore and can be slow or faulty."""

import hashlib
import http.server
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.moto_server.werkzeug_app import create_backend_app

KEY_ID, SECRET, TOKEN = "AKIAREELPACKTEST0001", "s3cr3t-of-the-loopback-server", "t0ken-of-the-loopback-server"


@dataclass
class Request:
    method: str
    path: str
    sent_bytes: int = 0


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.app: Any = create_backend_app("s3")
        self.lock = threading.Lock()
        self.requests: list[Request] = []
        self.delay = 0.0
        self.page_size = 1000
        # Gives a status to answer with, "drop" to hang up, "cut" to send half of the body, or None.
        self.fault: Callable[[Request], int | str | None] = lambda _: None
        self.url = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, *_: Any) -> None:
        """A client that is killed resets its connections."""

    @property
    def env(self) -> dict[str, str]:
        """Settings under which a client can reach nothing but this server."""
        inherited = [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]
        return dict.fromkeys(inherited, "") | {
            "NO_PROXY": "127.0.0.1",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN,
            "AWS_METADATA_ENDPOINT": self.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def ask_moto(self, method: str, path: str, body: bytes = b"", headers: Any = None) -> Any:
        headers = headers or {"Authorization": f"AWS4-HMAC-SHA256 Credential={KEY_ID}/20260101/us-east-1/s3/"}
        with self.lock:
            return self.app.test_client().open(path, method=method, data=body, headers=headers, base_url=self.url)

    def put(self, path: str, content: bytes) -> None:
        """`path` is `BUCKET/KEY`."""
        self.ask_moto("PUT", "/" + path.split("/")[0])
        assert self.ask_moto("PUT", "/" + quote(path), content).status_code == 200

    def put_folder(self, path: str, folder: Path) -> None:
        for file in sorted(file for file in folder.rglob("*") if file.is_file()):
            self.put(f"{path}/{file.relative_to(folder)}", file.read_bytes())

    def objects(self, bucket: str) -> dict[str, bytes]:
        keys = re.findall("<Key>(.*?)</Key>", self.ask_moto("GET", f"/{bucket}?list-type=2").text)
        return {key: self.ask_moto("GET", f"/{bucket}/{quote(key)}").data for key in keys}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def log_message(self, *_: Any) -> None:
        pass

    def is_signed(self, body: bytes) -> bool:
        parts = re.search(
            r"Credential=(\w+)/\d+/([\w-]+)/.*SignedHeaders=(.*), ?Signature=(\w+)", self.headers["Authorization"] or ""
        )
        if not parts or self.headers["x-amz-content-sha256"] != hashlib.sha256(body).hexdigest():
            return False
        key_id, region, names, signature = parts.groups()
        request = AWSRequest(
            self.command, self.server.url + self.path, {name: self.headers[name] for name in names.split(";")}
        )
        request.context["timestamp"] = self.headers["x-amz-date"]
        signer = S3SigV4Auth(Credentials(KEY_ID, SECRET), "s3", region)
        expected = signer.signature(signer.string_to_sign(request, canonical(signer, request)), request)
        return key_id == KEY_ID and signature == expected

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        request = Request(self.command, self.path)
        self.server.requests.append(request)
        time.sleep(self.server.delay)
        fault = self.server.fault(request) if self.is_signed(body) else 403
        if isinstance(fault, int):
            # As AWS does, it quotes what it was sent.
            code = {403: "SignatureDoesNotMatch", 503: "SlowDown"}.get(fault, "InternalError")
            status, headers, content = fault, {}, f"<Error><Code>{code}</Code>{self.headers}</Error>".encode()
        elif fault != "drop":
            path = self.path + f"&max-keys={self.server.page_size}" * ("list-type" in self.path)
            response = self.server.ask_moto(self.command, path, body, dict(self.headers))
            status, headers, content = response.status_code, dict(response.headers), response.data
        if fault != "drop":
            self.send_response_only(status)
            for name, value in ({"Content-Length": str(len(content))} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            content = b"" if self.command == "HEAD" else content[: len(content) // 2 if fault == "cut" else None]
            request.sent_bytes = len(content)
            self.wfile.write(content)
        if fault in ("drop", "cut"):
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer


def canonical(signer: Any, request: Any) -> str:
    """botocore takes a query as it is spelled, where S3 encodes it anew."""
    address, _, query = request.url.partition("?")
    request.url, request.params = address, dict(parse_qsl(query, keep_blank_values=True))
    return signer.canonical_request(request)


@contextmanager
def serve() -> Iterator[Server]:
    """All servers of one process share their buckets."""
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
