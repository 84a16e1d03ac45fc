//! `[[host]]`: each mark of a plugin, in each host.

use super::binary::Binary;
use super::examples::examples;
use super::scene::{SYSTEM, Scene};
use crate::base::paths;
use crate::catalog::PluginHost;
use crate::fix::tests::layout::CATALOG;
use crate::judge::Severity;

const ROOT: &str = "/opt";
/// Every plugin needs this library, which is on no search path of its own.
const PRIVATE: &str = "libprivate.so";
const PRIVATE_FOLDER: &str = "/srv/private";
const LENT: &str = "liblent.so";

#[derive(Clone)]
struct Plugin {
    path: String,
    binary: Binary,
    /// A library that it is linked with, and counts on its host to have loaded.
    needs: Option<String>,
}

fn plugins_of(known: &PluginHost) -> Vec<Plugin> {
    let anywhere = Plugin {
        path: format!("{ROOT}/extras/plugin.so"),
        binary: Binary::default().needing(PRIVATE),
        needs: None,
    };
    let mut plugins = Vec::new();
    for path in examples(&known.plugins) {
        plugins.push(Plugin {
            path: paths::join(ROOT, &path),
            ..anywhere.clone()
        });
    }
    for symbol in &known.exports {
        plugins.push(Plugin {
            binary: anywhere.binary.clone().exporting(symbol),
            ..anywhere.clone()
        });
    }
    for library in examples(&known.needs) {
        plugins.push(Plugin {
            binary: anywhere.binary.clone().needing(&library),
            needs: Some(library),
            ..anywhere.clone()
        });
    }
    plugins
}

fn place_of(host: &str, plugin: &Plugin) -> String {
    let path = host
        .replace("$ORIGIN", paths::parent(&plugin.path))
        .replace("*/", "/opt/host/");
    paths::join(SYSTEM, &path)
}

/// The host is linked with `libraries`, and with what marks the plugin.
fn scene(plugin: &Plugin, host_path: &str, libraries: &[&str]) -> Scene {
    let name = paths::file_name(host_path);
    let mut scene = Scene::image()
        .binary(&plugin.path, plugin.binary.clone())
        .binary(
            &paths::join(PRIVATE_FOLDER, PRIVATE),
            Binary::library(PRIVATE),
        );
    let mut host = match paths::split_library(name) {
        Some(_) => Binary::library(name),
        None => Binary::program(),
    };
    if let Some(library) = &plugin.needs
        && library != name
    {
        host = host.needing(library);
        scene = scene.binary(
            &paths::join(PRIVATE_FOLDER, library),
            Binary::library(library),
        );
    }
    for library in libraries {
        host = host.needing(library);
    }
    scene.binary(host_path, host.searching(PRIVATE_FOLDER))
}

#[test]
fn every_plugin_finds_loaded_what_each_of_its_hosts_has_loaded() {
    for known in &CATALOG.hosts {
        for plugin in plugins_of(known) {
            for host in &known.host {
                let path = place_of(host, &plugin);
                let case = format!("{} in {path}", plugin.path);
                scene(&plugin, &path, &[PRIVATE]).lint(&case).is_clean();
                let broken = scene(&plugin, &path, &[]).lint(&case);
                broken.has_problem(&["unreachable-library", PRIVATE]);
            }
        }
    }
}

#[test]
fn a_host_lends_the_libraries_of_its_folders() {
    for known in &CATALOG.hosts {
        for folder in &known.lends {
            let mut plugin = plugins_of(known).remove(0);
            plugin.binary = plugin.binary.needing(LENT);
            let host = place_of(&known.host[0], &plugin);
            let case = format!("{host} lends {folder}");
            let scene = scene(&plugin, &host, &[PRIVATE]);
            let lent = format!("{}/{folder}/{LENT}", paths::parent(&host));
            let healthy = scene.clone().binary(&lent, Binary::library(LENT));
            healthy.lint(&case).is_clean();
            let broken = scene.binary(&format!("/srv/{LENT}"), Binary::library(LENT));
            broken.lint(&case).has(Severity::Warning, &[LENT]);
        }
    }
}
