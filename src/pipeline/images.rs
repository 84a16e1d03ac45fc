//! Reads an image from wherever its name leads.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::input::{ImageSource, Registry};
use crate::base::text::from_path;
use crate::source::{self, Consumer, EngineAnswer, Image, ImageRequest, Network, Reference, Slice};

impl ImageSource {
    /// Returns the image with a label that says which source and digest were used.
    pub fn read<C: Consumer>(
        &self,
        request: ImageRequest,
        network: &Network,
        consumer: &C,
    ) -> Result<(String, Image<C::Output>)> {
        let tag = match self {
            Self::Layout(_, tag) | Self::Archive(_, tag) => tag.as_deref(),
            Self::Stdin | Self::Named { .. } => None,
        };
        let request = ImageRequest { tag, ..request };
        match self {
            Self::Layout(folder, _) => labelled(
                &from_path(folder),
                "OCI layout",
                source::read_layout(folder, &request, consumer),
            ),
            Self::Archive(path, _) => labelled(
                &from_path(path),
                "archive",
                read_archive(path, &request, consumer),
            ),
            Self::Stdin => {
                ensure!(
                    !std::io::stdin().is_terminal(),
                    "stdin is a terminal; pipe an archive in"
                );
                labelled(
                    "stdin",
                    "archive",
                    source::read_stream(std::io::stdin(), &request, consumer),
                )
            }
            Self::Named {
                reference,
                engine: false,
                ..
            } => labelled(
                &reference.to_string(),
                "registry",
                source::pull(reference, network, &request, consumer),
            ),
            Self::Named {
                name,
                reference,
                registry,
                ..
            } => read_named(name, reference, registry, &request, network, consumer),
        }
    }
}

fn labelled<T>(name: &str, kind: &str, image: Result<Image<T>>) -> Result<(String, Image<T>)> {
    let image = image.with_context(|| name.to_owned())?;
    Ok((format!("{name} ({kind}, {})", image.digest), image))
}

/// What is not a regular file, such as a pipe, can be read only once and in order.
fn read_archive<C: Consumer>(
    path: &Path,
    request: &ImageRequest,
    consumer: &C,
) -> Result<Image<C::Output>> {
    if path.is_file() {
        source::read_archive(Slice::open(path)?, request, consumer)
    } else {
        source::read_stream(std::fs::File::open(path)?, request, consumer)
    }
}

/// Takes the image from the local engine, or else from its registry if that is allowed.
fn read_named<C: Consumer>(
    name: &str,
    reference: &Reference,
    registry: &Registry,
    request: &ImageRequest,
    network: &Network,
    consumer: &C,
) -> Result<(String, Image<C::Output>)> {
    let answer = source::look_up(name, request, network.timeout);
    let engine_failed = answer.is_err();
    let obstacle = match answer {
        Ok(EngineAnswer::Found(held)) => {
            return labelled(name, "local engine", held.read(request, consumer));
        }
        Ok(EngineAnswer::NoEngine) => "no Docker or Podman engine was found".to_owned(),
        Ok(_) => "the local engine has no such image".to_owned(),
        Err(error) => format!("{error:#}"),
    };
    match registry {
        Registry::Forbidden => bail!("{name}: {obstacle}"),
        Registry::Mistyped => bail!(
            "{name}: no such file or folder; docker://{name} would name an image in a registry"
        ),
        // The registry's tag may be another image than the one just built; a digest cannot be.
        Registry::Allowed if engine_failed && reference.digest.is_none() => {
            bail!("{name}: {obstacle}; docker://{name} would take the registry's image instead")
        }
        Registry::Allowed => {
            let pulled = source::pull(reference, network, request, consumer)
                .map_err(|error| anyhow::anyhow!("{error:#} (and {obstacle})"));
            labelled(&reference.to_string(), "registry", pulled)
        }
    }
}
