//! One request. It runs on a thread of its own, so that a server that says nothing cannot keep us from stopping.

use std::io::{self, ErrorKind, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;
use std::{env, thread};

use ureq::config::RedirectAuthHeaders;
use ureq::http::{self, HeaderMap, Method, StatusCode, header};
use ureq::tls::{RootCerts, TlsConfig};
use xxhash_rust::xxh3::xxh3_64;

use super::retry::Setback;
use crate::wait::{POLL, Wait};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// The silence after which a connection is given up, unless `HF_HUB_DOWNLOAD_TIMEOUT` sets it.
const USUAL_PATIENCE: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: u32 = 10;
const PIECE_BYTES: usize = 128 << 10;
const PIECES_AHEAD: usize = 16;

#[derive(Clone)]
pub struct Request {
    method: Method,
    url: String,
    token: Option<String>,
    start: u64,
}

pub struct Response {
    pub status: StatusCode,
    headers: HeaderMap,
    /// Where in the file the body begins.
    pub start: u64,
    /// Of the whole file.
    pub total_bytes: Option<u64>,
    url: String,
    /// An empty piece is the last.
    body: Receiver<io::Result<Vec<u8>>>,
}

impl Request {
    pub fn get(url: &str) -> Self {
        Self { method: Method::GET, url: url.to_owned(), token: None, start: 0 }
    }

    /// It follows no redirect, and "not found" is an answer like any other.
    pub fn head(url: &str) -> Self {
        Self { method: Method::HEAD, ..Self::get(url) }
    }

    /// The token goes to the URL's own host, and to no other that it redirects to.
    pub fn with_token(self, token: Option<String>) -> Self {
        Self { token, ..self }
    }

    pub fn starting_at(self, start: u64) -> Self {
        Self { start, ..self }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn send(self) -> Result<Response, Setback> {
        let (head_sender, head) = sync_channel(1);
        let (body_sender, body) = sync_channel(PIECES_AHEAD);
        let request = self.clone();
        let exchange = move || match request.call().map(http::Response::into_parts) {
            Ok((head, body)) => {
                let _ = head_sender.send(Ok(head));
                forward(body.into_reader(), &body_sender);
            }
            Err(error) => drop(head_sender.send(Err(error))),
        };
        thread::Builder::new().spawn(exchange).map_err(Setback::passing)?;
        let http::response::Parts { status, headers, .. } = wait_for(&head, &self.url)?.map_err(setback_of)?;
        let mut response = Response { status, headers, start: 0, total_bytes: None, url: self.url, body };
        match status {
            StatusCode::PARTIAL_CONTENT => response.read_range()?,
            _ if status.is_success() => response.total_bytes = response.number("content-length"),
            _ if self.method == Method::HEAD && (status.is_redirection() || status == StatusCode::NOT_FOUND) => {}
            // The file has shrunk since a part of it was fetched.
            StatusCode::RANGE_NOT_SATISFIABLE if self.start > 0 => {
                return Self { url: response.url, start: 0, ..self }.send();
            }
            _ => return Err(response.refusal()),
        }
        Ok(response)
    }

    fn call(self) -> Result<http::Response<ureq::Body>, ureq::Error> {
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("reelpack/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(if self.method == Method::HEAD { 0 } else { MAX_REDIRECTS })
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(Some(CONNECT_TIMEOUT));
        let mut request = http::Request::builder().method(self.method).uri(self.url);
        request = request.header(header::ACCEPT_ENCODING, "identity");
        if let Some(token) = self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if self.start > 0 {
            request = request.header(header::RANGE, format!("bytes={}-", self.start));
        }
        config.build().new_agent().run(request.body(())?)
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A number that changes when the file does. If the server gives no way to tell, it always changes.
    pub fn version(&self) -> u64 {
        match self.header("etag").or(self.header("last-modified")) {
            Some(mark) => xxh3_64(mark.as_bytes()) ^ self.total_bytes.unwrap_or(0),
            None => fastrand::u64(..),
        }
    }

    pub fn next_piece(&self) -> Result<Option<Vec<u8>>, Setback> {
        let piece = wait_for(&self.body, &self.url)?.map_err(Setback::passing)?;
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    fn number(&self, header: &str) -> Option<u64> {
        self.header(header)?.parse().ok()
    }

    /// From `Content-Range: bytes START-END/TOTAL`.
    fn read_range(&mut self) -> Result<(), Setback> {
        let range = self.header("content-range").and_then(|range| range.strip_prefix("bytes ")).unwrap_or_default();
        let start = range.split_once('-').and_then(|(start, _)| start.parse().ok());
        self.total_bytes = range.split_once('/').and_then(|(_, total)| total.parse().ok());
        self.start = start.ok_or_else(|| Setback::Lasting("the server sent a part without saying which".into()))?;
        Ok(())
    }

    fn refusal(&self) -> Setback {
        let reason = self.header("x-error-message").map(|reason| format!(" ({reason})")).unwrap_or_default();
        let cause = format!("the server answers {}{reason}", self.status);
        let is_busy = matches!(self.status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        if is_busy || self.status.is_server_error() {
            Setback::Passing { cause, pause: self.seconds_to_wait().map(Duration::from_secs) }
        } else if matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            Setback::Denied(cause)
        } else {
            Setback::Lasting(cause)
        }
    }

    /// From `Retry-After: 55`, or from the Hub's `RateLimit: "resolvers";r=0;t=55`.
    fn seconds_to_wait(&self) -> Option<u64> {
        let limit = self.header("ratelimit").filter(|_| self.status == StatusCode::TOO_MANY_REQUESTS);
        let until_reset = || limit?.split(';').find_map(|field| field.trim().strip_prefix("t=")?.parse().ok());
        self.number("retry-after").or_else(until_reset)
    }
}

/// Passes the body on until it ends or nobody listens.
fn forward(mut body: impl Read, pieces: &SyncSender<io::Result<Vec<u8>>>) {
    let mut buffer = vec![0; PIECE_BYTES];
    loop {
        let piece = body.read(&mut buffer).map(|len| buffer[..len].to_vec());
        let is_last = !piece.as_ref().is_ok_and(|piece| !piece.is_empty());
        if pieces.send(piece).is_err() || is_last {
            return;
        }
    }
}

fn wait_for<T>(messages: &Receiver<T>, url: &str) -> Result<T, Setback> {
    let mut wait = Wait::new(url);
    loop {
        wait.go_on()?;
        match messages.recv_timeout(POLL) {
            Ok(message) => return Ok(message),
            Err(RecvTimeoutError::Timeout) if wait.elapsed() < patience() => {}
            Err(_) => return Err(Setback::passing(format_args!("nothing came for {} s", wait.elapsed().as_secs()))),
        }
    }
}

fn patience() -> Duration {
    let seconds = env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|seconds| seconds.parse().ok());
    seconds.map_or(USUAL_PATIENCE, Duration::from_secs)
}

fn setback_of(error: ureq::Error) -> Setback {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, Interrupted, InvalidData, UnexpectedEof};
    match &error {
        ureq::Error::Io(cause) => match cause.kind() {
            ConnectionReset | ConnectionAborted | BrokenPipe | UnexpectedEof | Interrupted => Setback::passing(cause),
            // That is how a certificate is refused.
            InvalidData => Setback::Lasting(cause.to_string()),
            _ => Setback::Unreachable(cause.to_string()),
        },
        ureq::Error::Timeout(_) | ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => {
            Setback::Unreachable(error.to_string())
        }
        _ => Setback::Lasting(error.to_string()),
    }
}
