//! Where a requirements file or a lock lies: on disk, or on a server.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::base::secret::Redacted;
use crate::base::text::{from_path, to_path};
use crate::source::blob::{decode_text, read_small};
use crate::source::http::{self, Client, Get, Network, Reply};

#[derive(Clone, PartialEq, Eq)]
pub enum ListingPlace {
    Disk(PathBuf),
    Server(Redacted),
}

/// pip takes these three for addresses, and all else for paths.
fn is_address(text: &str) -> bool {
    text.split_once(':')
        .is_some_and(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https" | "file"))
}

impl ListingPlace {
    /// A relative path starts at the working folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::Disk(PathBuf::new()).join(text)
    }

    /// What `text` means where this file says it.
    pub fn join(&self, text: &str) -> Result<Self> {
        let url = match self {
            Self::Server(base) => Url::parse(base.expose()).and_then(|base| base.join(text)),
            Self::Disk(_) if is_address(text) => Url::parse(text),
            Self::Disk(file) => return Ok(Self::Disk(file.with_file_name("").join(to_path(text)))),
        };
        let url = url.map_err(|error| anyhow!("{}: it is no URL: {error}", Redacted::new(text)))?;
        if url.scheme() != "file" {
            return Ok(Self::Server(Redacted::new(url)));
        }
        ensure!(
            matches!(self, Self::Disk(_)),
            "a file on a server cannot name one on this machine"
        );
        // A URL parser reads `file:a.txt` as `/a.txt`, and pip as `a.txt`.
        if let Some((_, relative)) = text
            .split_once(':')
            .filter(|(_, path)| !path.starts_with('/'))
        {
            return Ok(Self::Disk(to_path(relative)));
        }
        url.to_file_path()
            .map(Self::Disk)
            .map_err(|()| anyhow!("{}: it is on another machine", Redacted::new(text)))
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Disk(path) => Some(path),
            Self::Server(_) => None,
        }
    }

    pub fn url(&self) -> Option<Url> {
        match self {
            Self::Disk(path) => super::file_url(path),
            Self::Server(address) => address.expose().parse().ok(),
        }
    }

    pub fn file_name(&self) -> String {
        self.url()
            .map(|url| super::file_name(&url))
            .unwrap_or_default()
    }

    pub fn read(&self, network: &Network) -> Result<String> {
        match self {
            Self::Disk(path) => crate::source::read_text(path),
            Self::Server(address) => download(address, network).with_context(|| address.clone()),
        }
    }
}

impl fmt::Display for ListingPlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk(path) => formatter.write_str(&from_path(path)),
            Self::Server(address) => address.fmt(formatter),
        }
    }
}

fn download(address: &Redacted, network: &Network) -> Result<String> {
    let mut url = Url::parse(address.expose())?;
    let authorization = take_login(&mut url);
    let request = Get {
        authorization: authorization.as_deref(),
        ..Get::default()
    };
    let Reply { response, .. } = Client::new(network).get(&url, &request)?;
    match response.status().as_u16() {
        200 => {}
        status @ (401 | 403) => {
            bail!("the server denies access (status {status}); a login goes into the URL")
        }
        status => bail!("the server answers with status {status}"),
    }
    let is_labelled_page =
        http::header(&response, "content-type").is_some_and(|kind| kind.starts_with("text/html"));
    let text = decode_text(&read_small(response.into_body().into_reader())?)?;
    ensure!(
        !(is_labelled_page && text.trim_start().starts_with('<')),
        "it is a web page; name the raw file"
    );
    Ok(text)
}

/// Moves the URL's login into an `Authorization` header, which no redirect takes to another host.
fn take_login(url: &mut Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_password(None).and(url.set_username("")).ok()?;
    let login: Vec<u8> = percent_decode_str(&login).collect();
    Some(format!(
        "Basic {}",
        base64::engine::general_purpose::STANDARD.encode(login)
    ))
}
