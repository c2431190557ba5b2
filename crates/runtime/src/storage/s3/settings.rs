//! AWS's usual settings: its variables, and below those a profile in `~/.aws/credentials` and `~/.aws/config`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::{BackoffConfig, RetryConfig};
use reelpack_dataset::read_text;
use ureq::tls::{PemItem, RootCerts, parse_pem};

use super::http::Connector;

const USUAL_ATTEMPTS: usize = 10;
/// After this, a request is not tried again.
const RETRY_TIME: Duration = Duration::from_secs(45);
const BACKOFF: BackoffConfig =
    BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(8), base: 4.0 };
/// Keys of a profile whose credentials only AWS's own tools can get.
const INDIRECT: [&str; 4] = ["role_arn", "sso_session", "sso_start_url", "credential_process"];
/// With any of these, the library needs no keys.
const OTHER_CREDENTIALS: [&str; 3] =
    ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];

pub fn open(bucket: &str) -> io::Result<AmazonS3> {
    let profile = Profile::read()?;
    let mut builder = AmazonS3Builder::new();
    for (name, value) in env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let name = name.to_string_lossy().to_lowercase();
        if let Some(setting) = name.parse().ok().filter(|_| name.starts_with("aws_")) {
            builder = builder.with_config(setting, value.to_string_lossy());
        }
    }
    for (setting, key) in [(Setting::DefaultRegion, "region"), (Setting::Endpoint, "endpoint_url")] {
        if let Some(value) = profile.get(key).filter(|_| builder.get_config_value(&setting).is_none()) {
            builder = builder.with_config(setting, value);
        }
    }
    let attempts = profile.setting("max_attempts").and_then(|count| count.parse().ok()).unwrap_or(USUAL_ATTEMPTS);
    let retry = RetryConfig { backoff: BACKOFF, max_retries: attempts.saturating_sub(1), retry_timeout: RETRY_TIME };
    let builder = with_credentials(builder, &profile)?
        .with_bucket_name(bucket)
        .with_retry(retry)
        // Not every server has it.
        .with_disable_bulk_delete(true)
        .with_http_connector(Connector { roots: roots(&profile)? });
    builder.build().map_err(|error| io::Error::other(format!("the AWS settings are wrong ({error})")))
}

fn with_credentials(builder: AmazonS3Builder, profile: &Profile) -> io::Result<AmazonS3Builder> {
    let has_others = OTHER_CREDENTIALS.iter().any(|name| variable(name).is_some());
    if variable("AWS_ACCESS_KEY_ID").is_some() || is_on("AWS_SKIP_SIGNATURE") {
        return Ok(builder);
    }
    if INDIRECT.iter().any(|key| profile.get(key).is_some()) {
        let remedy = "set the variables that `aws configure export-credentials --format env` prints";
        return Err(io::Error::other(format!(
            "the AWS profile {:?} does not hold its keys itself: {remedy}",
            profile.name
        )));
    }
    match profile.get("aws_access_key_id").zip(profile.get("aws_secret_access_key")) {
        Some((id, secret)) => {
            let builder = builder.with_access_key_id(id).with_secret_access_key(secret);
            Ok(profile.get("aws_session_token").into_iter().fold(builder, AmazonS3Builder::with_token))
        }
        None if is_on("AWS_EC2_METADATA_DISABLED") && !has_others => {
            Err(io::Error::other("there are no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"))
        }
        None => Ok(builder),
    }
}

fn roots(profile: &Profile) -> io::Result<RootCerts> {
    let Some(path) = profile.setting("ca_bundle") else { return Ok(RootCerts::PlatformVerifier) };
    let pem =
        fs::read(&path).map_err(|error| io::Error::other(format!("the CA bundle {path} is unreadable ({error})")))?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Ok(RootCerts::new_with_certs(&parse_pem(&pem).filter_map(certificate).collect::<Vec<_>>()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["true", "1", "on", "yes", "y"].contains(&&*value.to_lowercase()))
}

struct Profile {
    name: String,
    values: HashMap<String, String>,
}

impl Profile {
    fn read() -> io::Result<Self> {
        let asked = variable("AWS_PROFILE").or_else(|| variable("AWS_DEFAULT_PROFILE"));
        let mut profile = Self { name: asked.clone().unwrap_or_else(|| "default".into()), values: HashMap::new() };
        for (name, usual) in [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")] {
            let path = variable(name).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)));
            match path.map(|path| read_text(&path)) {
                Some(Ok(text)) => profile.add(&text),
                Some(Err(error)) if !error.is_not_found() => return Err(io::Error::other(error.to_string())),
                _ => {}
            }
        }
        if asked.is_some() && profile.values.is_empty() && variable("AWS_ACCESS_KEY_ID").is_none() {
            return Err(io::Error::other(format!("there is no AWS profile {:?}", profile.name)));
        }
        Ok(profile)
    }

    /// Takes the lines under `[NAME]` or `[profile NAME]`.
    fn add(&mut self, text: &str) {
        let mut is_ours = false;
        for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                is_ours = section.trim().trim_start_matches("profile ").trim() == self.name;
            } else if is_ours && let Some((key, value)) = line.split_once('=') {
                self.values.insert(key.trim().to_lowercase(), value.trim().to_owned());
            }
        }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// From the variable of this name, or else from the profile.
    fn setting(&self, key: &str) -> Option<String> {
        variable(&format!("AWS_{}", key.to_uppercase())).or_else(|| self.get(key).map(str::to_owned))
    }
}
