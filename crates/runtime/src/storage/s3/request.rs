//! Waits for a request, and says in our own words why it failed: the server's may quote the credentials.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::iter::successors;
use std::pin::pin;
use std::sync::{LazyLock, Mutex};

use object_store::RetryError;
use object_store::client::HttpError;
use tokio::runtime::{Builder, Runtime};
use ureq::http::StatusCode;

use crate::storage::lock;
use crate::wait::POLL;
use crate::{Error, Result, stop};

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| Builder::new_current_thread().enable_time().build());
static OUTAGES: Mutex<Outages> = Mutex::new(Outages { count: 0, latest: String::new() });

/// Requests that failed in a way that the next run may not.
struct Outages {
    count: usize,
    latest: String,
}

/// The library has retried it by the time that it fails.
pub fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    let mut request = pin!(request);
    loop {
        stop::check().map_err(io::Error::other)?;
        if let Ok(result) = runtime()?.block_on(async { tokio::time::timeout(POLL, &mut request).await }) {
            return result.map_err(explain);
        }
    }
}

/// The same for a request that tidies up after a stop, and so must go on. Its outcome changes nothing.
pub fn wait_briefly<T>(request: impl Future<Output = T>) {
    if let Ok(runtime) = runtime() {
        runtime.block_on(async { drop(tokio::time::timeout(40 * POLL, request).await) });
    }
}

fn runtime() -> io::Result<&'static Runtime> {
    RUNTIME.as_ref().map_err(|error| io::Error::other(error.to_string()))
}

/// For `work` that takes an unreadable file for a bad one, and whose result is kept. It fails if S3 was to blame.
pub fn without_outage<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = lock(&OUTAGES).count;
    let result = work();
    stop::check()?;
    let outages = lock(&OUTAGES);
    if outages.count > before {
        return Err(Error::Unavailable(format!("cannot read from S3: {}; run the same command again", outages.latest)));
    }
    result
}

fn explain(error: object_store::Error) -> io::Error {
    let causes = || successors(Some(&error as &(dyn StdError + 'static)), |&cause| cause.source());
    let request = causes().find_map(|cause| cause.downcast_ref::<RetryError>());
    if let Some(status) = request.and_then(RetryError::status) {
        return refusal(status, request.and_then(RetryError::body).unwrap_or_default());
    }
    if let Some(cause) = causes().find_map(|cause| cause.downcast_ref::<HttpError>()?.source()) {
        return outage(cause.to_string());
    }
    match error {
        object_store::Error::InvalidPath { source } => {
            io::Error::other(format!("it holds a key that is no path ({source}), which must be renamed"))
        }
        // A redirect without a target is all that is left.
        _ if request.is_some() => io::Error::other("the bucket is in another region than AWS_REGION says"),
        _ => outage("the answer is not what S3 or a source of credentials would give".into()),
    }
}

fn refusal(status: StatusCode, body: &str) -> io::Error {
    let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map(|(code, _)| code);
    let code = code.filter(|code| code.bytes().all(|c| c.is_ascii_alphabetic()));
    let problem = format!("the server answers {status}{}", code.map(|code| format!(" ({code})")).unwrap_or_default());
    match status {
        StatusCode::NOT_FOUND => io::Error::new(ErrorKind::NotFound, problem),
        StatusCode::PRECONDITION_FAILED => outage("it changed while it was read".into()),
        _ if matches!(code, Some("ExpiredToken" | "RequestTimeTooSkewed")) => outage(problem),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => io::Error::new(ErrorKind::PermissionDenied, problem),
        _ => outage(problem),
    }
}

pub fn outage(problem: String) -> io::Error {
    let mut outages = lock(&OUTAGES);
    *outages = Outages { count: outages.count + 1, latest: problem.clone() };
    io::Error::other(problem)
}
