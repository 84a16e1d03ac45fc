//! Reads an image from wherever its name leads.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail, ensure};

use super::input::{ImageSource, Registry};
use crate::base::text::from_path;
use crate::source::{self, Consumer, EngineAnswer, Image, Network, Request, Slice};

impl ImageSource {
    /// Returns the image with a label that says which source and digest were used.
    pub fn read<C: Consumer>(
        &self,
        request: Request,
        network: &Network,
        consumer: &C,
    ) -> Result<(String, Image<C::Output>)> {
        let tag = if let Self::Layout(_, tag) | Self::Archive(_, tag) = self {
            tag.as_deref()
        } else {
            None
        };
        let request = Request { tag, ..request };
        let (name, kind, image) = match self {
            Self::Layout(folder, _) => (
                from_path(folder),
                "OCI layout",
                source::read_layout(folder, &request, consumer),
            ),
            Self::Archive(path, _) => {
                let read = || match path.is_file() {
                    true => source::read_archive(Slice::open(path)?, &request, consumer),
                    false => source::read_stream(std::fs::File::open(path)?, &request, consumer),
                };
                (from_path(path), "archive", read())
            }
            Self::Stdin => {
                ensure!(
                    !std::io::stdin().is_terminal(),
                    "stdin is a terminal; pipe an archive in"
                );
                (
                    "stdin".to_owned(),
                    "archive",
                    source::read_stream(std::io::stdin(), &request, consumer),
                )
            }
            Self::Named {
                name,
                reference,
                engine,
                registry,
            } => {
                let local = engine.then(|| source::look_up(name, &request, network.timeout));
                let obstacle = match &local {
                    Some(Err(error)) => format!("{error:#}"),
                    Some(Ok(EngineAnswer::NoEngine)) => {
                        "no Docker or Podman engine was found".to_owned()
                    }
                    _ => "the local engine has no such image".to_owned(),
                };
                match (local, registry) {
                    (Some(Ok(EngineAnswer::Found(held))), _) => {
                        (name.clone(), "local engine", held.read(&request, consumer))
                    }
                    (_, Registry::Forbidden) => bail!("{name}: {obstacle}"),
                    (_, Registry::Mistyped) => {
                        bail!(
                            "{name}: no such file or folder; docker://{name} would name an image in a registry"
                        )
                    }
                    // The registry's tag may be another image than the one just built; a digest cannot be.
                    (Some(Err(_)), _) if reference.digest.is_none() => {
                        bail!(
                            "{name}: {obstacle}; docker://{name} would take the registry's image instead"
                        )
                    }
                    (_, Registry::Allowed) => {
                        let pulled = source::pull(reference, network, &request, consumer);
                        let explain = |error| {
                            if *engine {
                                anyhow::anyhow!("{error:#} (and {obstacle})")
                            } else {
                                error
                            }
                        };
                        (reference.to_string(), "registry", pulled.map_err(explain))
                    }
                }
            }
        };
        let image = image.with_context(|| name.clone())?;
        Ok((format!("{name} ({kind}, {})", image.digest), image))
    }
}
