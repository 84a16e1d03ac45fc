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

pub struct HttpAnswer {
    pub status: u16,
    pub body: Stream<'static>,
}

/// `timeout` bounds each wait for the engine.
pub fn get(address: &Address, path: &str, timeout: Duration) -> Result<HttpAnswer> {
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
fn ask(mut socket: UnixStream, path: &str, timeout: Duration) -> Result<HttpAnswer> {
    socket.set_read_timeout(Some(timeout))?;
    socket.write_all(format!("GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
    let mut answer = BufReader::new(socket);
    let mut lines = answer.by_ref().take(1 << 16).lines();
    let status = next_line(&mut lines)?
        .split(' ')
        .nth(1)
        .and_then(|code| code.parse().ok())
        .context("it does not speak HTTP")?;
    // None of the headers is needed.
    while !next_line(&mut lines)?.is_empty() {}
    Ok(HttpAnswer {
        status,
        body: Box::new(answer),
    })
}

fn next_line(lines: &mut io::Lines<impl BufRead>) -> Result<String> {
    match lines.next().context("it closed the connection")? {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => bail!("it timed out"),
        line => Ok(line?),
    }
}

fn read_if_present(file: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).with_context(|| from_path(file)),
    }
}

fn certificates_in(pem: &[u8]) -> Vec<Certificate<'static>> {
    let mut certificates = Vec::new();
    for item in parse_pem(pem).map_while(Result::ok) {
        if let PemItem::Certificate(certificate) = item {
            certificates.push(certificate);
        }
    }
    certificates
}

fn tls(folder: &Path) -> Result<TlsConfig> {
    let roots = match read_if_present(&folder.join("ca.pem"))? {
        Some(pem) => certificates_in(&pem).into(),
        None => RootCerts::PlatformVerifier,
    };
    let mut config = TlsConfig::builder().root_certs(roots);
    let chain = read_if_present(&folder.join("cert.pem"))?;
    let key_file = folder.join("key.pem");
    if let Some((chain, key)) = chain.zip(read_if_present(&key_file)?) {
        let key = PrivateKey::from_pem(&key).with_context(|| from_path(&key_file))?;
        config = config.client_cert(Some(ClientCert::new_with_certs(
            &certificates_in(&chain),
            key,
        )));
    }
    Ok(config.build())
}

fn over_tcp(
    host: &str,
    certificates: Option<&Path>,
    path: &str,
    timeout: Duration,
) -> Result<HttpAnswer> {
    let (scheme, usual_port) = if certificates.is_some() {
        ("https", 2376)
    } else {
        ("http", 2375)
    };
    let url = Url::parse(&format!("tcp://{host}")).context("its address is not valid")?;
    let host = url.host_str().unwrap_or("localhost");
    let port = url.port().unwrap_or(usual_port);
    let tls = certificates.map(tls).transpose()?.unwrap_or_default();
    let agent = http::settings(timeout).tls_config(tls).build().new_agent();
    let response = agent.get(format!("{scheme}://{host}:{port}{path}")).call();
    let response = response.map_err(|error| anyhow!(http::describe(&error)))?;
    Ok(HttpAnswer {
        status: response.status().as_u16(),
        body: Box::new(response.into_body().into_reader()),
    })
}

/// An answer that comes through ssh, which is ended with it.
struct Tunnel {
    body: Stream<'static>,
    ssh: Child,
}

impl Read for Tunnel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer)
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        let _ = self.ssh.kill().and_then(|()| self.ssh.wait());
    }
}

/// As the `docker` command does it, with the `docker` command at the far end.
fn ssh_command(url: &Url) -> Result<Command> {
    let host = url.host_str().context("its address has no host")?;
    let mut ssh = Command::new("ssh");
    ssh.arg("-T");
    if !url.username().is_empty() {
        ssh.args(["-l", url.username()]);
    }
    if let Some(port) = url.port() {
        ssh.arg("-p").arg(port.to_string());
    }
    ssh.args(["--", host.trim_matches(['[', ']']), "docker"]);
    let socket = url.path();
    if socket.len() > 1 {
        ssh.arg(text::shell_quote(&format!("--host=unix://{socket}")));
    }
    ssh.args(["system", "dial-stdio"]);
    Ok(ssh)
}

fn over_ssh(url: &Url, path: &str, timeout: Duration) -> Result<HttpAnswer> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut stderr = tempfile::tempfile()?;
    // The `Command` is dropped with this statement. It holds the far end, which would otherwise never close.
    let ssh = ssh_command(url)?
        .stderr(stderr.try_clone()?)
        .stdin(OwnedFd::from(theirs.try_clone()?))
        .stdout(OwnedFd::from(theirs))
        .spawn()
        .context("cannot run ssh")?;
    let mut tunnel = Tunnel {
        body: Box::new(io::empty()),
        ssh,
    };
    match ask(ours, path, timeout) {
        Ok(HttpAnswer { status, body }) => {
            tunnel.body = body;
            Ok(HttpAnswer {
                status,
                body: Box::new(tunnel),
            })
        }
        Err(error) => {
            // The last line that ssh has printed says more than a closed connection does.
            stderr.rewind()?;
            let printed = io::read_to_string(stderr.take(1 << 12)).unwrap_or_default();
            match printed.trim().lines().last() {
                Some(line) => bail!("{line}"),
                None => Err(error),
            }
        }
    }
}
