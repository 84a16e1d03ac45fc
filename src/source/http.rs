//! Requests to registries and their token services: proxies, redirects, retries and time-outs.
//!
//! No error from here holds more of a URL than its host, since redirects carry signed queries.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body, Proxy};
use url::{Host, Url};

use super::proxy;

pub type Response = ureq::http::Response<Body>;

/// In a row.
pub const ATTEMPTS: u32 = 5;
const MOST_REDIRECTS: usize = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub struct Network {
    pub plain_http: bool,
    /// For each wait for the other side, and for the whole of anything but a layer.
    pub timeout: Duration,
    /// Tells the user why nothing moves.
    pub tell: Box<dyn Fn(&str) + Send + Sync>,
}

pub struct Client<'a> {
    agent: Agent,
    pub network: &'a Network,
}

/// How many more tries one download has, whatever goes wrong with it.
pub struct Retries(AtomicU32);

impl Retries {
    pub fn new() -> Self {
        Self(10.into())
    }

    pub fn take(&self) -> bool {
        self.0
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1))
            .is_ok()
    }

    pub fn grant(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

#[derive(Default)]
pub struct Get<'a> {
    /// Sent to the first URL's own origin and no other.
    pub authorization: Option<&'a str>,
    pub headers: &'a [(&'a str, &'a str)],
    /// Makes it a POST.
    pub form: Option<&'a [(&'a str, &'a str)]>,
    pub is_layer: bool,
    pub retries: Option<&'a Retries>,
}

/// With no proxy, no redirects, and `timeout` for each wait.
pub fn settings(timeout: Duration) -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .user_agent(concat!("layoutlint/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(timeout))
        .timeout_connect(Some(timeout))
        .timeout_per_read(Some(timeout))
        .timeout_per_write(Some(timeout))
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

impl<'a> Client<'a> {
    pub fn new(network: &'a Network) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .build();
        Self {
            agent: settings(network.timeout)
                .tls_config(tls)
                .build()
                .new_agent(),
            network,
        }
    }

    /// Follows redirects, and returns the response with whether it came from the first URL's origin.
    pub fn get(&self, first: &Url, request: &Get) -> Result<(Response, bool)> {
        let mut url = first.clone();
        for _ in 0..MOST_REDIRECTS {
            let is_home = url.origin() == first.origin();
            let response = self.with_retries(&url, request, is_home)?;
            match header(&response, "location").filter(|_| response.status().is_redirection()) {
                Some(location) => {
                    url = url
                        .join(location)
                        .ok()
                        .context("it redirects to something that is no URL")?
                }
                None => return Ok((response, is_home)),
            }
        }
        bail!("it redirects more than {MOST_REDIRECTS} times")
    }

    fn with_retries(&self, url: &Url, request: &Get, is_home: bool) -> Result<Response> {
        let host = url.host_str().unwrap_or_default();
        let is_allowed = url.scheme() == "https"
            || (url.scheme() == "http" && (self.network.plain_http || is_loopback(url)));
        ensure!(
            is_allowed,
            "it refers to {host} without TLS; --plain-http allows that"
        );
        let (proxy, mut attempt) = (
            if is_loopback(url) {
                None
            } else {
                proxy::for_url(url)?
            },
            0,
        );
        loop {
            let result = self.once(url, request, is_home, proxy.clone());
            let wait = match &result {
                Ok(response)
                    if matches!(
                        response.status().as_u16(),
                        408 | 429 | 500 | 502 | 503 | 504
                    ) =>
                {
                    Some(retry_after(response).unwrap_or(back_off(attempt)))
                }
                Err(error) if is_passing(error) => Some(back_off(attempt)),
                _ => None,
            };
            attempt += 1;
            let may_wait = |wait: &Duration| attempt < ATTEMPTS && *wait <= LONGEST_WAIT;
            let Some(wait) =
                wait.filter(|wait| may_wait(wait) && request.retries.is_none_or(Retries::take))
            else {
                return result
                    .map_err(|error| anyhow!("cannot reach {host}: {}", describe(&error)));
            };
            if let Some(response) = result
                .ok()
                .filter(|own| retry_after(own).is_some() && !wait.is_zero())
            {
                let (status, seconds) = (response.status().as_u16(), wait.as_secs_f32().ceil());
                (self.network.tell)(&format!(
                    "{host} answers with status {status}; waiting {seconds} s, as it asks"
                ));
            }
            std::thread::sleep(wait);
        }
    }

    pub fn once(
        &self,
        url: &Url,
        request: &Get,
        is_home: bool,
        proxy: Option<Proxy>,
    ) -> Result<Response, ureq::Error> {
        let (agent, deadline) = (
            &self.agent,
            (!request.is_layer).then_some(self.network.timeout),
        );
        let authorization = request
            .authorization
            .filter(|_| is_home)
            .map(|value| ("authorization", value));
        let headers = request.headers.iter().copied().chain(authorization);
        match request.form.filter(|_| is_home) {
            Some(form) => {
                let call = agent
                    .post(url.as_str())
                    .config()
                    .proxy(proxy)
                    .timeout_global(deadline)
                    .build();
                headers
                    .fold(call, |call, (name, value)| call.header(name, value))
                    .send_form(form.iter().copied())
            }
            None => {
                let call = agent
                    .get(url.as_str())
                    .config()
                    .proxy(proxy)
                    .timeout_global(deadline)
                    .build();
                headers
                    .fold(call, |call, (name, value)| call.header(name, value))
                    .call()
            }
        }
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let value = header(response, "retry-after")?.trim();
    let until = || {
        Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    value.parse().ok().map(Duration::from_secs).or_else(until)
}

/// Whether trying again may help.
fn is_passing(error: &ureq::Error) -> bool {
    use std::io::ErrorKind::{
        BrokenPipe, ConnectionAborted, ConnectionReset, TimedOut, UnexpectedEof,
    };
    match error {
        ureq::Error::Io(error) => {
            matches!(
                error.kind(),
                BrokenPipe | ConnectionAborted | ConnectionReset | TimedOut | UnexpectedEof
            )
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
