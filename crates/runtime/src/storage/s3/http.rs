//! Carries `object_store`'s requests over the HTTP client and TLS stack that downloads use.

use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use async_trait::async_trait;
use http_body_util::BodyExt;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{ClientConfigKey, ClientOptions};
use ureq::Agent;
use ureq::http::{Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};

use super::LINES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The silence after which a request is made again.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct Connector {
    pub roots: RootCerts,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        // The library asks for a short one where it looks for an instance's credentials.
        let asked = options.get_config_value(&ClientConfigKey::ConnectTimeout);
        let seconds = asked.and_then(|timeout| timeout.strip_suffix('s')?.parse().ok());
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(self.roots.clone()).build())
            .user_agent(concat!("reelpack/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(2 * LINES)
            .max_idle_connections_per_host(2 * LINES)
            .timeout_connect(Some(seconds.map_or(CONNECT_TIMEOUT, Duration::from_secs)))
            .timeout_per_read(Some(PATIENCE))
            .timeout_per_write(Some(PATIENCE));
        Ok(HttpClient::new(Service(config.build().new_agent())))
    }
}

#[derive(Debug)]
struct Service(Agent);

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, body.collect().await?.to_bytes());
        let host = request.uri().host().unwrap_or_default().to_owned();
        let agent = self.0.clone();
        // On a thread of its own, so that a server that says nothing cannot keep us from stopping.
        let outcome = tokio::task::spawn_blocking(move || exchange(&agent, request)).await;
        let response = outcome.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
        response.map(|response| response.map(Into::into)).map_err(|error| classify(&error, &host))
    }
}

/// Bodies are never large, since objects are read and written in pieces. So one that breaks off is asked for again.
fn exchange(agent: &Agent, request: Request<bytes::Bytes>) -> Result<Response<Vec<u8>>, ureq::Error> {
    let (head, body) = request.into_parts();
    let response = match head.method {
        Method::PUT | Method::POST => agent.run(Request::from_parts(head, &body[..])),
        _ => agent.run(Request::from_parts(head, ())),
    };
    let (head, body) = response?.into_parts();
    let mut bytes = Vec::with_capacity(body.content_length().unwrap_or(0).min(super::cache::PIECE_BYTES) as usize);
    body.into_reader().read_to_end(&mut bytes)?;
    Ok(Response::from_parts(head, bytes))
}

/// The kind tells the library whether to try again. The text leaves out the URL, which may hold a token.
fn classify(error: &ureq::Error, host: &str) -> HttpError {
    use ureq::Error::{BadUri, ConnectionFailed, HostNotFound, Http, Io, Protocol, Timeout};
    let kind = match error {
        BadUri(_) | Http(_) => {
            return HttpError::new(HttpErrorKind::InvalidRequest, io::Error::other("the endpoint is not a URL"));
        }
        // That is how a certificate is refused.
        Io(cause) if cause.kind() == ErrorKind::InvalidData => HttpErrorKind::Unknown,
        // Each of our requests may be made twice.
        Io(_) | Protocol(_) | Timeout(_) | HostNotFound | ConnectionFailed => HttpErrorKind::Request,
        _ => HttpErrorKind::Unknown,
    };
    HttpError::new(kind, io::Error::other(format!("no answer from {host} ({error})")))
}
