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
use super::http::{self, Client, Get, Network, Response, Retries};
use super::image::{self, Consumer, Image, Store};
use super::manifest::Request;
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

struct Registry<'a, C> {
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
    request: &Request,
    consumer: &C,
) -> Result<Image<C::Output>> {
    let client = Client::new(network);
    let base = base_url(&client, reference, network.plain_http)?;
    let registry = Registry {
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
    let with = |scheme| {
        Url::parse(&format!("{scheme}://{}/v2/", reference.host()))
            .context("its registry's host name is not valid")
    };
    let secure = with("https")?;
    let speaks_tls = || match client.once(&secure, &Get::default(), true, None) {
        Ok(_) => true,
        Err(error) => http::describe(&error).contains("certificate"),
    };
    if plain_http || (http::is_loopback(&secure) && !speaks_tls()) {
        with("http")
    } else {
        Ok(secure)
    }
}

impl<C> Registry<'_, C> {
    fn get(&self, kind: &str, name: &str, request: &Get) -> Result<Response> {
        let url = self
            .base
            .join(&format!("{}/{kind}/{name}", self.reference.repository()))?;
        let send = |authorization: Option<&str>| {
            self.client.get(
                &url,
                &Get {
                    authorization,
                    ..*request
                },
            )
        };
        let known = self
            .authorization
            .lock()
            .ok()
            .and_then(|known| known.clone());
        let (mut response, is_home) = send(known.as_deref())?;
        let login = || self.login.get_or_init(|| Login::find(self.reference));
        // Tokens expire during long pulls. A challenge from a host that was redirected to gets no login.
        if let Some(challenge) = http::header(&response, "www-authenticate")
            .filter(|_| response.status() == 401 && is_home)
            && let Some(fresh) =
                login().answer(&self.client, challenge, self.reference.repository())?
        {
            response = send(Some(&fresh))?.0;
            if let Ok(mut known) = self.authorization.lock() {
                *known = Some(fresh);
            }
        }
        let registry = self.reference.registry();
        match response.status().as_u16() {
            200 | 206 => Ok(response),
            401 | 403 => bail!(
                "{registry} denies access, or has no such image: {}",
                login().advice(registry)
            ),
            404 if kind == "manifests" => bail!("{registry} has no such image or tag"),
            404 => bail!("{registry} does not have this blob"),
            429 => bail!("{registry} is limiting requests (status 429); log in or try again later"),
            status => bail!("{registry} answers with status {status}"),
        }
    }

    fn document(&self, kind: &str, name: &str, digest: Option<Digest>) -> Result<Vec<u8>> {
        read_small(Verified::new(
            Download::start(self, kind, name.to_owned(), None)?,
            digest,
        ))
    }
}

impl<C: Consumer> Store<C::Output> for Registry<'_, C> {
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
        let open = || {
            let download = Download::start(self, "blobs", digest.to_string(), Some(size))?;
            Ok(Box::new(Verified::new(download, Some(digest.clone()))) as _)
        };
        self.consumer
            .consume(Blob::once(size, Some(digest.clone()), open))
    }
}

/// A body that goes on from where it broke off.
struct Download<'r, 'a, C> {
    registry: &'r Registry<'a, C>,
    kind: &'r str,
    name: String,
    /// A layer's, which is 0 where its manifest does not say.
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
        registry: &'r Registry<'a, C>,
        kind: &'r str,
        name: String,
        size: Option<u64>,
    ) -> Result<Self> {
        let (body, retries) = (Box::new(io::empty()), Retries::new());
        let mut download = Self {
            registry,
            kind,
            name,
            size,
            position: 0,
            body,
            breaks: 0,
            retries,
            started: Instant::now(),
        };
        download.connect()?;
        Ok(download)
    }

    fn connect(&mut self) -> Result<()> {
        let range = format!("bytes={}-", self.position);
        let mut headers = vec![(
            "accept",
            if self.kind == "manifests" {
                MANIFEST_TYPES.as_str()
            } else {
                "*/*"
            },
        )];
        headers.extend((self.position > 0).then_some(("range", range.as_str())));
        let (is_layer, retries) = (self.size.is_some(), Some(&self.retries));
        let request = Get {
            headers: &headers,
            is_layer,
            retries,
            ..Get::default()
        };
        let response = self.registry.get(self.kind, &self.name, &request)?;
        // A server may ignore the range and start over.
        let stated = http::header(&response, "content-range")
            .and_then(|range| crate::base::text::numbers(range).first().copied());
        let start = stated.filter(|_| response.status() == 206).unwrap_or(0);
        let skip = self
            .position
            .checked_sub(start)
            .context("the registry resumed at the wrong place")?;
        self.body = Box::new(response.into_body().into_reader());
        match io::copy(&mut self.body.by_ref().take(skip), &mut io::sink()) {
            Ok(skipped) if skipped == skip => {}
            short => self.body = Box::new(Broken(short.err())),
        }
        Ok(())
    }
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
        loop {
            let error = match self.body.read(buffer) {
                Ok(0)
                    if !buffer.is_empty() && self.size.is_some_and(|size| self.position < size) =>
                {
                    io::ErrorKind::UnexpectedEof.into()
                }
                Ok(count)
                    if self
                        .size
                        .is_some_and(|size| size > 0 && self.position + count as u64 > size) =>
                {
                    return Err(io::Error::other(
                        "the registry sends more than the manifest says",
                    ));
                }
                Ok(count) => {
                    if self.position % RETRY_EARNED + count as u64 >= RETRY_EARNED {
                        self.retries.grant();
                    }
                    (self.position, self.breaks) = (self.position + count as u64, 0);
                    return Ok(count);
                }
                Err(error) => error,
            };
            if self.size.is_none() && self.started.elapsed() >= self.registry.client.network.timeout
            {
                return Err(error);
            } else if self.breaks + 1 >= http::ATTEMPTS || !self.retries.take() {
                return Err(io::Error::other(anyhow!(
                    "the download keeps breaking off at byte {}: {error}",
                    self.position
                )));
            }
            std::thread::sleep(http::back_off(self.breaks));
            self.breaks += 1;
            self.connect()
                .map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
    }
}
