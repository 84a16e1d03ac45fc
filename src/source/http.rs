//! Requests to registries and their token services: proxies, redirects, retries and time-outs.
//!
//! No error from here holds more of a URL than its host, since redirects carry signed queries.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};
use url::{Host, Url};

pub type Response = ureq::http::Response<Body>;

pub const ATTEMPTS: u32 = 5;
const MOST_REDIRECTS: usize = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Client {
    proxied: Agent,
    direct: Agent,
    plain_http: bool,
}

#[derive(Default)]
pub struct Get<'a> {
    /// Sent to the first URL's own origin and no other.
    pub authorization: Option<&'a str>,
    pub headers: &'a [(&'a str, &'a str)],
    /// Makes it a POST.
    pub form: Option<&'a [(&'a str, &'a str)]>,
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

pub fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

pub fn back_off(attempt: u32) -> Duration {
    Duration::from_millis(250 << attempt)
}

impl Client {
    /// `timeout` bounds each wait for the other side, not a whole download.
    pub fn new(plain_http: bool, timeout: Duration) -> Self {
        let agent = |proxy| {
            let config = Agent::config_builder()
                .http_status_as_error(false)
                .max_redirects(0)
                .user_agent(concat!("layoutlint/", env!("CARGO_PKG_VERSION")))
                .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
                .timeout_resolve(Some(timeout))
                .timeout_connect(Some(timeout))
                .timeout_per_read(Some(timeout))
                .timeout_per_write(Some(timeout));
            config.proxy(proxy).build().new_agent()
        };
        Self { proxied: agent(Proxy::try_from_env()), direct: agent(None), plain_http }
    }

    /// Follows redirects, and returns the response with whether it came from the first URL's origin.
    pub fn get(&self, first: &Url, request: &Get) -> Result<(Response, bool)> {
        let mut url = first.clone();
        for _ in 0..MOST_REDIRECTS {
            let is_home = url.origin() == first.origin();
            let response = self.with_retries(&url, request, is_home)?;
            match header(&response, "location").filter(|_| response.status().is_redirection()) {
                Some(location) => url = url.join(location).ok().context("it redirects to something that is no URL")?,
                None => return Ok((response, is_home)),
            }
        }
        bail!("it redirects more than {MOST_REDIRECTS} times")
    }

    fn with_retries(&self, url: &Url, request: &Get, is_home: bool) -> Result<Response> {
        let host = url.host_str().unwrap_or_default();
        let is_allowed = url.scheme() == "https" || (url.scheme() == "http" && (self.plain_http || is_loopback(url)));
        ensure!(is_allowed, "it refers to {host} without TLS; --plain-http allows that");
        let mut attempt = 0;
        loop {
            let result = self.once(url, request, is_home);
            let wait = match &result {
                Ok(response) if matches!(response.status().as_u16(), 408 | 429 | 500 | 502 | 503 | 504) => {
                    Some(retry_after(response).unwrap_or(back_off(attempt)))
                }
                Err(error) if is_passing(error) => Some(back_off(attempt)),
                _ => None,
            };
            attempt += 1;
            match wait.filter(|wait| attempt < ATTEMPTS && *wait <= LONGEST_WAIT) {
                Some(wait) => std::thread::sleep(wait),
                None => return result.map_err(|error| anyhow!("cannot reach {host}: {}", describe(&error))),
            }
        }
    }

    pub fn once(&self, url: &Url, request: &Get, is_home: bool) -> Result<Response, ureq::Error> {
        let agent = if is_loopback(url) { &self.direct } else { &self.proxied };
        let authorization = request.authorization.filter(|_| is_home).map(|value| ("authorization", value));
        let headers = request.headers.iter().copied().chain(authorization);
        match request.form.filter(|_| is_home) {
            Some(form) => {
                headers.fold(agent.post(url.as_str()), |call, (k, v)| call.header(k, v)).send_form(form.iter().copied())
            }
            None => headers.fold(agent.get(url.as_str()), |call, (name, value)| call.header(name, value)).call(),
        }
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = header(response, "retry-after")?.trim();
    let until = || Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

/// Whether trying again may help.
fn is_passing(error: &ureq::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof};
    match error {
        ureq::Error::Io(error) => {
            matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof)
        }
        other => matches!(other, ureq::Error::Timeout(_)),
    }
}

pub fn describe(error: &ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::Timeout(_) => "it timed out".to_owned(),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the request is not valid".to_owned(),
        other => other.to_string(),
    }
}
