//! One request to an engine's API: over a socket, TCP, TLS or ssh.

use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use ureq::tls::{Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig, parse_pem};
use url::Url;

use super::address::Address;
use crate::base::text::{self, from_path};
use crate::source::blob::Stream;
use crate::source::http;

/// The status and the body.
type Answer = (u16, Stream<'static>);

/// `timeout` bounds each wait for the engine.
pub fn get(address: &Address, path: &str, timeout: Duration) -> Result<Answer> {
    let endpoint = address.host.expose();
    match endpoint.split_once("://") {
        Some(("unix", socket)) => ask(UnixStream::connect(text::to_path(socket))?, path, timeout),
        Some(("ssh", _)) => over_ssh(
            &endpoint.parse().context("its address is not valid")?,
            path,
            timeout,
        ),
        Some(("tcp" | "http" | "https", host)) => {
            over_tcp(host, address.certificates.as_deref(), path, timeout)
        }
        None => over_tcp(endpoint, address.certificates.as_deref(), path, timeout),
        Some((scheme, _)) => {
            bail!(
                "{scheme}:// is not supported; `docker save NAME | layoutlint image -` works with any"
            )
        }
    }
}

/// HTTP/1.0 makes the engine send a plain body that ends with the connection.
fn ask(mut socket: UnixStream, path: &str, timeout: Duration) -> Result<Answer> {
    socket.set_read_timeout(Some(timeout))?;
    socket.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
    let mut answer = BufReader::new(socket);
    let mut lines = answer.by_ref().take(1 << 16).lines();
    let mut next = || match lines.next().context("it closed the connection")? {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => bail!("it timed out"),
        line => anyhow::Ok(line?),
    };
    let status = next()?
        .split(' ')
        .nth(1)
        .and_then(|code| code.parse().ok())
        .context("it does not speak HTTP")?;
    while !next()?.is_empty() {}
    Ok((status, Box::new(answer)))
}

fn tls(folder: &Path) -> Result<TlsConfig> {
    let read = |name: &str| match std::fs::read(folder.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes
            .map(Some)
            .with_context(|| from_path(folder.join(name))),
    };
    let certificates = |pem: Vec<u8>| -> Vec<Certificate<'static>> {
        let items = parse_pem(&pem).map_while(Result::ok);
        items
            .filter_map(|item| {
                if let PemItem::Certificate(own) = item {
                    Some(own)
                } else {
                    None
                }
            })
            .collect()
    };
    let roots = read("ca.pem")?.map_or(RootCerts::PlatformVerifier, |pem| certificates(pem).into());
    let mut config = TlsConfig::builder().root_certs(roots);
    if let Some((chain, key)) = read("cert.pem")?.zip(read("key.pem")?) {
        let key = PrivateKey::from_pem(&key).with_context(|| from_path(folder.join("key.pem")))?;
        config = config.client_cert(Some(ClientCert::new_with_certs(&certificates(chain), key)));
    }
    Ok(config.build())
}

fn over_tcp(
    host: &str,
    certificates: Option<&Path>,
    path: &str,
    timeout: Duration,
) -> Result<Answer> {
    let (scheme, port) = if certificates.is_some() {
        ("https", 2376)
    } else {
        ("http", 2375)
    };
    let url = Url::parse(&format!("tcp://{host}")).context("its address is not valid")?;
    let (host, port) = (
        url.host_str().unwrap_or("localhost"),
        url.port().unwrap_or(port),
    );
    let tls = certificates.map(tls).transpose()?.unwrap_or_default();
    let agent = http::settings(timeout).tls_config(tls).build().new_agent();
    let response = agent.get(format!("{scheme}://{host}:{port}{path}")).call();
    let response = response.map_err(|error| anyhow!(http::describe(&error)))?;
    Ok((
        response.status().as_u16(),
        Box::new(response.into_body().into_reader()),
    ))
}

/// An answer that comes through ssh, which is ended with it.
struct Tunnel(Stream<'static>, Child);

impl Read for Tunnel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        let _ = self.1.kill().and_then(|()| self.1.wait());
    }
}

/// As the `docker` command does it, with the `docker` command at the far end.
fn over_ssh(url: &Url, path: &str, timeout: Duration) -> Result<Answer> {
    let ((ours, theirs), mut complaints) = (UnixStream::pair()?, tempfile::tempfile()?);
    let mut ssh = Command::new("ssh");
    ssh.arg("-T").args(
        Some(url.username())
            .filter(|user| !user.is_empty())
            .into_iter()
            .flat_map(|user| ["-l", user]),
    );
    ssh.args(
        url.port()
            .into_iter()
            .flat_map(|port| ["-p".to_owned(), port.to_string()]),
    );
    ssh.args([
        "--",
        url.host_str()
            .context("its address has no host")?
            .trim_matches(['[', ']']),
        "docker",
    ]);
    let socket = Some(url.path()).filter(|socket| socket.len() > 1);
    ssh.args(
        socket.map(|socket| text::shell_quote(&format!("--host=unix://{socket}")).to_string()),
    );
    ssh.args(["system", "dial-stdio"])
        .stderr(complaints.try_clone()?);
    let child = ssh
        .stdin(OwnedFd::from(theirs.try_clone()?))
        .stdout(OwnedFd::from(theirs))
        .spawn();
    // It holds the far end, which would never close.
    drop(ssh);
    let mut tunnel = Tunnel(Box::new(io::empty()), child.context("cannot run ssh")?);
    match ask(ours, path, timeout) {
        Ok((status, body)) => {
            tunnel.0 = body;
            Ok((status, Box::new(tunnel)))
        }
        Err(error) => {
            complaints.rewind()?;
            let said = io::read_to_string(complaints.take(1 << 12)).unwrap_or_default();
            Err(said
                .trim()
                .lines()
                .last()
                .map_or(error, |line| anyhow!("{line}")))
        }
    }
}
