//! Pulls an image as the OCI distribution specification says. Layers are consumed as they arrive.

use std::io::{self, Read};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use oci_spec::image::{MediaType, ToDockerV2S2};
use url::Url;

use super::auth::Login;
use super::blob::{Blob, read_small};
use super::digest::{Digest, Verified};
use super::http::{self, Client, Get, Network, Reply, Response, Retries};
use super::image::{self, Consumer, Image, Store};
use super::manifest::ImageRequest;
use super::reference::Reference;

/// Without these a registry answers with a schema 1 manifest, or with 404 for an OCI one.
static MANIFEST_TYPES: LazyLock<String> = LazyLock::new(|| {
    let oci = [MediaType::ImageIndex, MediaType::ImageManifest];
    let docker = oci.iter().flat_map(ToDockerV2S2::to_docker_v2s2);
    oci.iter()
        .map(MediaType::as_ref)
        .chain(docker)
        .collect::<Vec<_>>()
        .join(", ")
});

/// A download earns one more retry each time that it gets this much further.
const RETRY_EARNED: u64 = 16 << 20;

struct RegistrySession<'a, C> {
    client: Client<'a>,
    base: Url,
    reference: &'a Reference,
    login: OnceLock<Login>,
    authorization: Mutex<Option<String>>,
    consumer: &'a C,
}

pub fn pull<C: Consumer>(
    reference: &Reference,
    network: &Network,
    request: &ImageRequest,
    consumer: &C,
) -> Result<Image<C::Output>> {
    let client = Client::new(network);
    let base = base_url(&client, reference, network.plain_http)?;
    let registry = RegistrySession {
        client,
        base,
        reference,
        login: OnceLock::new(),
        authorization: Mutex::default(),
        consumer,
    };
    let root = registry.document("manifests", &reference.version(), reference.digest.clone())?;
    image::choose(&registry, &root, request)?.consume(&registry, consumer)
}

/// TLS, unless the user says otherwise or a registry on this machine does not speak it.
fn base_url(client: &Client, reference: &Reference, plain_http: bool) -> Result<Url> {
    let secure = api_url("https", reference)?;
    if plain_http || (http::is_loopback(&secure) && !speaks_tls(client, &secure)) {
        return api_url("http", reference);
    }
    Ok(secure)
}

fn api_url(scheme: &str, reference: &Reference) -> Result<Url> {
    Url::parse(&format!("{scheme}://{}/v2/", reference.host()))
        .context("its registry's host name is not valid")
}

/// A server whose certificate is refused speaks TLS all the same.
fn speaks_tls(client: &Client, url: &Url) -> bool {
    match client.once(url, &Get::default(), None) {
        Ok(_) => true,
        Err(error) => http::describe(&error).contains("certificate"),
    }
}

impl<C> RegistrySession<'_, C> {
    fn get(&self, kind: &str, name: &str, request: &Get) -> Result<Response> {
        let url = self
            .base
            .join(&format!("{}/{kind}/{name}", self.reference.repository()))?;
        let response = self.get_authorized(&url, request)?;
        let registry = self.reference.registry();
        match response.status().as_u16() {
            200 | 206 => Ok(response),
            401 | 403 => bail!(
                "{registry} denies access, or has no such image: {}",
                self.login().advice(registry)
            ),
            404 if kind == "manifests" => bail!("{registry} has no such image or tag"),
            404 => bail!("{registry} does not have this blob"),
            429 => bail!("{registry} is limiting requests (status 429); log in or try again later"),
            status => bail!("{registry} answers with status {status}"),
        }
    }

    /// Looked for only when it is needed, since that may run a credential helper.
    fn login(&self) -> &Login {
        self.login.get_or_init(|| Login::find(self.reference))
    }

    /// Sends the last authorization that was obtained, and answers a challenge once: tokens expire during long pulls.
    fn get_authorized(&self, url: &Url, request: &Get) -> Result<Response> {
        let known = self
            .authorization
            .lock()
            .ok()
            .and_then(|known| known.clone());
        let reply = self.client.get(
            url,
            &Get {
                authorization: known.as_deref(),
                ..*request
            },
        )?;
        let Some(fresh) = self.answer_challenge(&reply)? else {
            return Ok(reply.response);
        };
        let reply = self.client.get(
            url,
            &Get {
                authorization: Some(&fresh),
                ..*request
            },
        )?;
        if let Ok(mut known) = self.authorization.lock() {
            *known = Some(fresh);
        }
        Ok(reply.response)
    }

    fn answer_challenge(&self, reply: &Reply) -> Result<Option<String>> {
        // A challenge from a host that was redirected to gets no login.
        if reply.response.status() != 401 || !reply.is_from_first_origin {
            return Ok(None);
        }
        let Some(challenge) = http::header(&reply.response, "www-authenticate") else {
            return Ok(None);
        };
        self.login()
            .answer(&self.client, challenge, self.reference.repository())
    }

    fn document(&self, kind: &str, name: &str, digest: Option<Digest>) -> Result<Vec<u8>> {
        read_small(Verified::new(
            Download::start(self, kind, name.to_owned(), None)?,
            digest,
        ))
    }
}

impl<C: Consumer> Store<C::Output> for RegistrySession<'_, C> {
    fn manifest(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.document("manifests", &digest.to_string(), Some(digest.clone()))
    }

    fn config(&self, digest: &Digest) -> Result<Vec<u8>> {
        if let Some(known) = self.consumer.known_config(digest) {
            return Ok(known);
        }
        let config = self.document("blobs", &digest.to_string(), Some(digest.clone()))?;
        self.consumer.keep_config(digest, &config);
        Ok(config)
    }

    fn layer(&self, digest: &Digest, size: u64) -> Result<C::Output> {
        let blob = Blob::once(size, Some(digest.clone()), || {
            let download = Download::start(self, "blobs", digest.to_string(), Some(size))?;
            Ok(Box::new(Verified::new(download, Some(digest.clone()))))
        });
        self.consumer.consume(blob)
    }
}

/// A body that goes on from where it broke off.
struct Download<'r, 'a, C> {
    registry: &'r RegistrySession<'a, C>,
    kind: &'r str,
    name: String,
    /// `None` for anything but a layer, and 0 for a layer whose manifest does not say.
    size: Option<u64>,
    position: u64,
    body: Box<dyn Read + Send>,
    /// Breaks since the last progress.
    breaks: u32,
    retries: Retries,
    started: Instant,
}

impl<'r, 'a, C> Download<'r, 'a, C> {
    fn start(
        registry: &'r RegistrySession<'a, C>,
        kind: &'r str,
        name: String,
        size: Option<u64>,
    ) -> Result<Self> {
        let mut download = Self {
            registry,
            kind,
            name,
            size,
            position: 0,
            body: Box::new(io::empty()),
            breaks: 0,
            retries: Retries::new(),
            started: Instant::now(),
        };
        download.connect()?;
        Ok(download)
    }

    fn connect(&mut self) -> Result<()> {
        let range = format!("bytes={}-", self.position);
        let accept = if self.kind == "manifests" {
            MANIFEST_TYPES.as_str()
        } else {
            "*/*"
        };
        let mut headers = vec![("accept", accept)];
        if self.position > 0 {
            headers.push(("range", &range));
        }
        let request = Get {
            headers: &headers,
            is_layer: self.size.is_some(),
            retries: Some(&self.retries),
            ..Get::default()
        };
        let response = self.registry.get(self.kind, &self.name, &request)?;
        let skip = self
            .position
            .checked_sub(body_start(&response))
            .context("the registry resumed at the wrong place")?;
        self.body = Box::new(response.into_body().into_reader());
        match io::copy(&mut self.body.by_ref().take(skip), &mut io::sink()) {
            Ok(skipped) if skipped == skip => {}
            short => self.body = Box::new(Broken(short.err())),
        }
        Ok(())
    }

    fn advance(&mut self, count: u64) {
        if self.position % RETRY_EARNED + count >= RETRY_EARNED {
            self.retries.grant();
        }
        self.position += count;
        self.breaks = 0;
    }

    /// Connects again after `error`, unless the time or the retries are used up.
    fn resume(&mut self, error: io::Error) -> io::Result<()> {
        if self.size.is_none() && self.started.elapsed() >= self.registry.client.network.timeout {
            return Err(error);
        }
        if self.breaks + 1 >= http::ATTEMPTS || !self.retries.take() {
            return Err(io::Error::other(anyhow!(
                "the download keeps breaking off at byte {}: {error}",
                self.position
            )));
        }
        std::thread::sleep(http::back_off(self.breaks));
        self.breaks += 1;
        self.connect()
            .map_err(|error| io::Error::other(format!("{error:#}")))
    }
}

/// The offset in the blob at which a response's body starts. A server may ignore the range and start over.
fn body_start(response: &Response) -> u64 {
    if response.status() != 206 {
        return 0;
    }
    let range = http::header(response, "content-range").unwrap_or_default();
    crate::base::text::numbers(range)
        .first()
        .copied()
        .unwrap_or(0)
}

/// A body that has already failed, or ended too soon.
struct Broken(Option<io::Error>);

impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self
            .0
            .take()
            .unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into()))
    }
}

impl<C> Read for Download<'_, '_, C> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stated_size = self.size.unwrap_or(0);
        loop {
            match self.body.read(buffer) {
                Ok(0) if !buffer.is_empty() && self.position < stated_size => {
                    self.resume(io::ErrorKind::UnexpectedEof.into())?;
                }
                Ok(count) if stated_size > 0 && self.position + count as u64 > stated_size => {
                    return Err(io::Error::other(
                        "the registry sends more than the manifest says",
                    ));
                }
                Ok(count) => {
                    self.advance(count as u64);
                    return Ok(count);
                }
                Err(error) => self.resume(error)?,
            }
        }
    }
}
