//! Requests to registries and their token services: proxies, redirects, retries and time-outs.
//!
//! No error from here holds more of a URL than its host, since redirects carry signed queries.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Body, Proxy, RequestBuilder};
use url::{Host, Url};

use super::proxy;

pub type Response = ureq::http::Response<Body>;

/// How many tries may fail in a row.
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

/// The response at the end of any redirects.
pub struct Reply {
    pub response: Response,
    /// Whether it came from the origin of the first URL.
    pub is_from_first_origin: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Get<'a> {
    /// Sent to the first URL's own origin and no other.
    pub authorization: Option<&'a str>,
    pub headers: &'a [(&'a str, &'a str)],
    /// Makes it a POST. Like `authorization`, it is not sent to another origin.
    pub form: Option<&'a [(&'a str, &'a str)]>,
    /// A layer may take any time, so long as it moves.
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

    /// Follows redirects.
    pub fn get(&self, first: &Url, request: &Get) -> Result<Reply> {
        let without_secrets = Get {
            authorization: None,
            form: None,
            ..*request
        };
        let mut url = first.clone();
        for _ in 0..MOST_REDIRECTS {
            let is_first_origin = url.origin() == first.origin();
            let request = if is_first_origin {
                request
            } else {
                &without_secrets
            };
            let response = self.with_retries(&url, request)?;
            match header(&response, "location") {
                Some(location) if response.status().is_redirection() => {
                    url = url
                        .join(location)
                        .ok()
                        .context("it redirects to something that is no URL")?;
                }
                _ => {
                    return Ok(Reply {
                        response,
                        is_from_first_origin: is_first_origin,
                    });
                }
            }
        }
        bail!("it redirects more than {MOST_REDIRECTS} times")
    }

    fn with_retries(&self, url: &Url, request: &Get) -> Result<Response> {
        let host = url.host_str().unwrap_or_default();
        let is_allowed = url.scheme() == "https"
            || (url.scheme() == "http" && (self.network.plain_http || is_loopback(url)));
        ensure!(
            is_allowed,
            "it refers to {host} without TLS; --plain-http allows that"
        );
        let proxy = if is_loopback(url) {
            None
        } else {
            proxy::for_url(url)?
        };
        let mut attempt = 0;
        loop {
            let result = self.once(url, request, proxy.clone());
            let wait = wait_before_retry(&result, attempt);
            attempt += 1;
            let wait = match wait {
                Some(wait)
                    if attempt < ATTEMPTS
                        && wait <= LONGEST_WAIT
                        && request.retries.is_none_or(Retries::take) =>
                {
                    wait
                }
                _ => {
                    return result
                        .map_err(|error| anyhow!("cannot reach {host}: {}", describe(&error)));
                }
            };
            if let Ok(response) = result
                && retry_after(&response).is_some()
                && !wait.is_zero()
            {
                let status = response.status().as_u16();
                let seconds = wait.as_secs_f32().ceil();
                (self.network.tell)(&format!(
                    "{host} answers with status {status}; waiting {seconds} s, as it asks"
                ));
            }
            std::thread::sleep(wait);
        }
    }

    /// One request, with no redirect and no retry.
    pub fn once(
        &self,
        url: &Url,
        request: &Get,
        proxy: Option<Proxy>,
    ) -> Result<Response, ureq::Error> {
        match request.form {
            Some(form) => self
                .configure(self.agent.post(url.as_str()), request, proxy)
                .send_form(form.iter().copied()),
            None => self
                .configure(self.agent.get(url.as_str()), request, proxy)
                .call(),
        }
    }

    fn configure<B>(
        &self,
        call: RequestBuilder<B>,
        request: &Get,
        proxy: Option<Proxy>,
    ) -> RequestBuilder<B> {
        let deadline = if request.is_layer {
            None
        } else {
            Some(self.network.timeout)
        };
        let mut call = call.config().proxy(proxy).timeout_global(deadline).build();
        for &(name, value) in request.headers {
            call = call.header(name, value);
        }
        if let Some(authorization) = request.authorization {
            call = call.header("authorization", authorization);
        }
        call
    }
}

/// `None` where trying again would not help.
fn wait_before_retry(result: &Result<Response, ureq::Error>, attempt: u32) -> Option<Duration> {
    match result {
        Ok(response) => match response.status().as_u16() {
            408 | 429 | 500 | 502 | 503 | 504 => {
                Some(retry_after(response).unwrap_or(back_off(attempt)))
            }
            _ => None,
        },
        Err(error) if is_transient(error) => Some(back_off(attempt)),
        Err(_) => None,
    }
}

/// The header holds either seconds or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = header(response, "retry-after")?.trim();
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let until = httpdate::parse_http_date(value).ok()?;
    Some(until.duration_since(SystemTime::now()).unwrap_or_default())
}

/// Whether trying again may help.
fn is_transient(error: &ureq::Error) -> bool {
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
