//! Reads an image from the local Docker or Podman engine, through its API socket.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::archive::read_stream;
use super::blob::{Stream, read_small};
use super::config::Config;
use super::digest::Digest;
use super::image::{Consumer, Image};
use super::json;
use super::manifest::Request;
use crate::text::from_path;

/// An engine writes out the whole image before it sends the first byte.
const EXPORT_TIMEOUT: Duration = Duration::from_secs(1800);

pub struct Engine {
    address: String,
    timeout: Duration,
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(from_path)
}

/// The address of the context that the `docker` command would use, unless it is the default one.
fn context_address() -> Option<String> {
    let folder =
        variable("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")))?;
    let json = |path: &str| serde_json::from_slice::<serde_json::Value>(&std::fs::read(folder.join(path)).ok()?).ok();
    let name =
        variable("DOCKER_CONTEXT").or_else(|| Some(json("config.json")?["currentContext"].as_str()?.to_owned()))?;
    let meta = json(&format!("contexts/meta/{}/meta.json", Digest::of(name.as_bytes()).hex()))?;
    meta["Endpoints"]["docker"]["Host"].as_str().map(str::to_owned)
}

impl Engine {
    /// The engine that the user has chosen, or else all whose sockets exist.
    pub fn candidates(timeout: Duration) -> Vec<Self> {
        let chosen = variable("DOCKER_HOST").or_else(|| variable("CONTAINER_HOST")).or_else(context_address);
        let own = variable("XDG_RUNTIME_DIR")
            .into_iter()
            .flat_map(|dir| ["docker.sock", "podman/podman.sock"].map(|name| format!("{dir}/{name}")));
        let usual =
            ["/var/run/docker.sock".to_owned()].into_iter().chain(own).chain(["/run/podman/podman.sock".to_owned()]);
        let usual = usual.filter(|socket| Path::new(socket).exists()).map(|socket| format!("unix://{socket}"));
        let addresses: Vec<String> = chosen.map_or_else(|| usual.collect(), |address| vec![address]);
        addresses.into_iter().map(|address| Self { address, timeout }).collect()
    }

    /// HTTP/1.0 makes the engine send a plain body that ends with the connection.
    fn get(&self, path: &str, timeout: Duration) -> Result<(u16, Stream<'static>)> {
        fn ask(mut socket: impl Read + Write + Send + 'static, path: &str) -> io::Result<BufReader<Stream<'static>>> {
            write!(socket, "GET {path} HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
            Ok(BufReader::new(Box::new(socket)))
        }
        let mut answer = match self.address.split_once("://") {
            Some(("unix", socket)) => {
                UnixStream::connect(socket).and_then(|s| s.set_read_timeout(Some(timeout)).and(ask(s, path)))?
            }
            Some(("tcp" | "http", host)) if variable("DOCKER_TLS_VERIFY").is_none() => {
                TcpStream::connect(host.trim_end_matches('/'))
                    .and_then(|s| s.set_read_timeout(Some(timeout)).and(ask(s, path)))?
            }
            _ => bail!(
                "only unix:// and plain tcp:// engines are supported; `docker save NAME | layoutlint image -` works with any"
            ),
        };
        let mut lines = answer.by_ref().take(1 << 16).lines();
        let first = lines.next().context("it closed the connection")??;
        let status = first.split(' ').nth(1).and_then(|code| code.parse().ok()).context("it does not speak HTTP")?;
        while !lines.next().context("it closed the connection")??.is_empty() {}
        Ok((status, Box::new(answer)))
    }

    /// `None` where the engine has no such image. `name` must be a valid reference or an image id.
    pub fn find(&self, name: &str, request: &Request) -> Result<Option<(Digest, Config)>> {
        let inspect = || {
            let (status, body) = self.get(&format!("/images/{name}/json"), self.timeout)?;
            if status == 404 {
                return Ok(None);
            }
            ensure!(status == 200, "it answers with status {status}");
            let inspected: serde_json::Value = json::parse(&read_small(body)?)?;
            let id = inspected["Id"].as_str().context("its answer has no image id")?;
            let id = Digest::parse(&format!("sha256:{}", id.trim_start_matches("sha256:")))?;
            let config = Config::from_inspected(inspected)?;
            Ok(request.check_platform(&config).is_ok().then_some((id, config)))
        };
        inspect().with_context(|| format!("the engine at {}", self.address.rsplit('@').next().unwrap_or_default()))
    }

    /// Exports the image, unless all of it is known already.
    pub fn read<C: Consumer>(
        &self,
        (id, inspected): (Digest, Config),
        request: &Request,
        consumer: &C,
    ) -> Result<Image<C::Output>> {
        let diff_ids: Vec<Digest> = inspected.diff_ids().iter().map(|id| Digest::parse(id)).collect::<Result<_>>()?;
        if let Some(config) = consumer.known_config(&id).and_then(|config| Config::parse(&config).ok())
            && let Some(layers) = diff_ids.iter().map(|id| consumer.known(id)).collect()
        {
            return Ok(Image { digest: id.to_string(), config, layers });
        }
        let (status, body) = self.get(&format!("/images/{id}/get"), EXPORT_TIMEOUT)?;
        ensure!(status == 200, "the engine cannot export it (status {status})");
        let image = read_stream(body, request, consumer)?;
        if image.config.diff_ids() == inspected.diff_ids() && diff_ids.len() == image.layers.len() {
            diff_ids.iter().zip(&image.layers).for_each(|(id, layer)| consumer.keep(id, layer));
            consumer.keep_config(&id, &serde_json::to_vec(&image.config)?);
        }
        Ok(Image { digest: id.to_string(), ..image })
    }
}
