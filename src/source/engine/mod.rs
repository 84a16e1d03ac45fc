//! Reads an image from a Docker or Podman engine.

mod address;
mod transport;

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oci_spec::image::Platform;

use super::archive::read_stream;
use super::blob::read_small;
use super::config::ImageConfig;
use super::digest::Digest;
use super::image::{Consumer, Image};
use super::json;
use super::manifest::ImageRequest;
use address::Address;
use transport::HttpAnswer;

/// An engine writes out the whole image before it sends the first byte.
const EXPORT_TIMEOUT: Duration = Duration::from_secs(1800);

/// An image that an engine holds.
pub struct EngineImage {
    engine: Address,
    id: Digest,
    inspected: ImageConfig,
}

pub enum EngineAnswer {
    Found(Box<EngineImage>),
    NoImage,
    NoEngine,
}

/// Docker's containerd store has several platforms under one id. Engines that do not know the parameter ignore it.
fn query(platform: &Platform) -> Result<String> {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    Ok(format!(
        "?{}",
        query
            .append_pair("platform", &serde_json::to_string(platform)?)
            .finish()
    ))
}

fn inspect(
    engine: &Address,
    name: &str,
    request: &ImageRequest,
    timeout: Duration,
) -> Result<Option<(Digest, ImageConfig)>> {
    for query in [query(&request.wanted())?, String::new()] {
        let HttpAnswer { status, body } =
            transport::get(engine, &format!("/images/{name}/json{query}"), timeout)?;
        if status == 404 {
            continue;
        }
        ensure!(status == 200, "it answers with status {status}");
        let inspected: serde_json::Value = json::parse(&read_small(body)?)?;
        let id = inspected["Id"]
            .as_str()
            .context("its answer has no image id")?;
        let id = Digest::parse(&format!("sha256:{}", id.trim_start_matches("sha256:")))?;
        let config = ImageConfig::from_inspected(inspected)?;
        if request.check_platform(&config).is_err() {
            return Ok(None);
        }
        return Ok(Some((id, config)));
    }
    Ok(None)
}

/// Whether the error only means that no engine runs at this address.
fn is_absent(engine: &Address, error: &anyhow::Error) -> bool {
    match error.downcast_ref().map(std::io::Error::kind) {
        Some(ErrorKind::NotFound) => engine.host.expose().starts_with("unix:"),
        Some(ErrorKind::ConnectionRefused) => !engine.is_chosen,
        _ => false,
    }
}

/// Fails where no engine has the image and one could not be asked. `name` must be a valid reference or an image id.
pub fn look_up(name: &str, request: &ImageRequest, timeout: Duration) -> Result<EngineAnswer> {
    let mut result = Ok(EngineAnswer::NoEngine);
    for engine in Address::all()? {
        match inspect(&engine, name, request, timeout) {
            Ok(Some((id, inspected))) => {
                return Ok(EngineAnswer::Found(Box::new(EngineImage {
                    engine,
                    id,
                    inspected,
                })));
            }
            Ok(None) => result = result.map(|_| EngineAnswer::NoImage),
            Err(error) if is_absent(&engine, &error) => {}
            Err(error) => {
                let place = format!("the engine at {}", engine.host);
                result = result.and(Err(error.context(place)));
            }
        }
    }
    result
}

impl EngineImage {
    /// Exports the image, unless all of it is known already.
    pub fn read<C: Consumer>(
        &self,
        request: &ImageRequest,
        consumer: &C,
    ) -> Result<Image<C::Output>> {
        let Self {
            engine,
            id,
            inspected,
        } = self;
        let diff_ids: Vec<Digest> = inspected
            .diff_ids()
            .iter()
            .map(|id| Digest::parse(id))
            .collect::<Result<_>>()?;
        let query = if inspected.architecture().is_empty() {
            String::new()
        } else {
            query(&inspected.platform())?
        };
        let path = format!("/images/{id}/get{query}");
        let key = Digest::of(path.as_bytes());
        if let Some(config) = consumer
            .known_config(&key)
            .and_then(|config| ImageConfig::parse(&config).ok())
            && let Some(layers) = diff_ids.iter().map(|id| consumer.known(id)).collect()
        {
            return Ok(Image {
                digest: id.to_string(),
                config,
                layers,
                compressed_bytes: None,
            });
        }
        let HttpAnswer { status, body } = transport::get(engine, &path, EXPORT_TIMEOUT)?;
        ensure!(
            status == 200,
            "the engine cannot export it (status {status})"
        );
        let image = read_stream(body, request, consumer)?;
        if image.config.diff_ids() == inspected.diff_ids() && diff_ids.len() == image.layers.len() {
            for (id, layer) in diff_ids.iter().zip(&image.layers) {
                consumer.keep(id, layer);
            }
            consumer.keep_config(&key, &serde_json::to_vec(&image.config)?);
        }
        Ok(Image {
            digest: id.to_string(),
            // The cache does not keep it, and a report must not depend on the cache.
            compressed_bytes: None,
            ..image
        })
    }
}
