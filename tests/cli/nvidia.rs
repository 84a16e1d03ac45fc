//! The conventions of `src/catalog/data/nvidia.toml`.

use crate::folders::venv;
use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};
use crate::support::sample;
use crate::support::wheel::Wheel;

/// The cuDNN names that TensorFlow's loader asks for, with these files beside it.
fn cudnn_asked_for(files: Files) -> Vec<String> {
    const LOADER: &str = "libtensorflow_framework.so.2";
    let loader = Elf {
        defines: vec!["_ZN15stream_executor8internal9DsoLoader17GetCudnnDsoHandleEv".to_owned()],
        source:
            r#"const char *from = "platform/default/dso_loader.cc"; void *load(char *name) { return dlopen(name, 2); }"#
                .to_owned(),
        ..Elf::default()
    };
    let mut wheel = sample::package("tensorflow", &Elf::needing(&[LOADER]).runpath("$ORIGIN"));
    wheel.files = wheel
        .files
        .file(&format!("tensorflow/{LOADER}"), loader.library(LOADER));
    wheel.files.0.extend(files.0);
    let graph = layoutlint(&["graph", &wheel.write(&Scratch::new())]).graph();
    let loads = graph
        .processes
        .into_iter()
        .flat_map(|process| process.loads);
    loads
        .filter(|load| load.from.ends_with(LOADER) && load.name.starts_with("libcudnn"))
        .map(|load| load.name)
        .collect()
}

#[test]
fn the_major_of_cudnn_is_the_one_that_the_build_states_or_else_the_installed_one() {
    require!(Compiler);
    let installed = Files::new().file(
        "tensorflow/lib/libcudnn.so.9",
        Elf::default().library("libcudnn.so.9"),
    );
    let stated = installed.clone().file(
        "tensorflow/python/platform/build_info.py",
        "import collections\nbuild_info = collections.OrderedDict([('cuda_version', '11.2'), ('cudnn_version', '8')])\n",
    );
    assert_eq!(cudnn_asked_for(stated), ["libcudnn.so.8"]);
    assert_eq!(cudnn_asked_for(installed), ["libcudnn.so.9"]);
    assert_eq!(cudnn_asked_for(Files::new()), [""; 0]);
}

/// Lints an image with these variables, whose program needs `library`.
fn image_needing(library: &str, env: &[(&str, &str)], scratch: &Scratch) -> Linter {
    let files = Files::new().file("usr/bin/encode", Elf::needing(&[library]).program());
    let mut image = Image::new(&["/usr/bin/encode"]).layer(files.with_parents());
    image.env = env
        .iter()
        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
        .collect();
    layoutlint(&["image", &image.layout(scratch)])
}

#[test]
fn a_container_gets_the_driver_libraries_of_the_capabilities_that_it_asks_for() {
    require!(Compiler);
    const VARIABLE: &str = "NVIDIA_DRIVER_CAPABILITIES";
    let scratch = Scratch::new();
    let lint = |library, env: &[_]| image_needing(library, env, &scratch).report();
    lint("libcuda.so.1", &[]).assert_clean();
    lint("libnvidia-ml.so.1", &[]).assert_clean();
    lint("libnvcuvid.so.1", &[]).assert_only("missing-library", "libnvcuvid.so.1");
    lint("libnvcuvid.so.1", &[(VARIABLE, "compute,video")]).assert_clean();
    lint("libnvcuvid.so.1", &[(VARIABLE, "all")]).assert_clean();
    lint("libcuda.so.1", &[(VARIABLE, "video")]).assert_only("missing-library", "libcuda.so.1");
}

#[test]
fn the_requirement_of_a_container_is_held_against_the_driver() {
    require!(Compiler);
    let scratch = Scratch::new();
    let lint = |requirement, driver| {
        let linter = image_needing(
            "libcuda.so.1",
            &[("NVIDIA_REQUIRE_CUDA", requirement)],
            &scratch,
        );
        linter.args(&["--driver", driver]).report()
    };
    lint("cuda>=12.4", "535").assert_only("driver-too-old", "NVIDIA_REQUIRE_CUDA");
    lint("cuda>=12.4", "550").assert_clean();
    lint("cuda>=12.4 brand=tesla,driver>=535,driver<536", "535").assert_clean();
}

#[test]
fn env_takes_the_toolkits_variables_from_the_shell() {
    require!(Compiler, Python);
    let scratch = Scratch::new();
    let toolkit = scratch.folder(
        "cuda",
        &Files::new().file("lib64/libquill.so.2", sample::library()),
    );
    for (variable, is_taken) in [
        ("CUDA_HOME", true),
        ("CUDA_PATH", true),
        ("QUILL_HOME", false),
    ] {
        let source = format!(
            "import ctypes, os\nctypes.CDLL(os.environ.get('{variable}', '/nowhere') + '/lib64/libquill.so.2')\n"
        );
        let prefix = venv(
            &scratch,
            &[Wheel::new(
                "press",
                Files::new().file("press/__init__.py", source),
            )],
        );
        let graph = layoutlint(&["graph", &prefix])
            .env(variable, &toolkit)
            .graph();
        let mut loads = graph.processes.iter().flat_map(|process| &process.loads);
        let is_loaded = loads.any(|load| {
            load.resolved
                .as_ref()
                .is_some_and(|path| path.starts_with(&toolkit))
        });
        assert_eq!(is_loaded, is_taken, "{variable}: {graph:?}");
    }
}

#[test]
fn a_gpu_image_is_told_of_the_folder_where_gke_mounts_the_driver() {
    require!(Compiler);
    let scratch = Scratch::new();
    let notes = |env: &[_]| {
        image_needing("libcuda.so.1", env, &scratch)
            .report()
            .findings
            .len()
    };
    let (devices, path) = (
        ("NVIDIA_VISIBLE_DEVICES", "all"),
        ("LD_LIBRARY_PATH", "/usr/local/nvidia/lib64"),
    );
    assert_eq!(
        [notes(&[]), notes(&[devices]), notes(&[devices, path])],
        [0, 1, 0]
    );
}

#[test]
fn a_program_that_opens_the_video_encoder_needs_that_capability() {
    require!(Compiler);
    let scratch = Scratch::new();
    let lint = |capabilities: &str| {
        let program = Elf {
            dlopen: vec![vec!["libnvidia-encode.so.1".to_owned()]],
            ..Elf::default()
        }
        .program();
        let mut image = Image::new(&["/usr/bin/encode"])
            .layer(Files::new().file("usr/bin/encode", program).with_parents());
        image
            .env
            .insert("NVIDIA_VISIBLE_DEVICES".to_owned(), "all".to_owned());
        image.env.insert(
            "NVIDIA_DRIVER_CAPABILITIES".to_owned(),
            capabilities.to_owned(),
        );
        layoutlint(&["image", &image.layout(&scratch)]).report()
    };
    lint("compute").assert_only("missing-library", "libnvidia-encode.so.1");
    lint("compute,video").assert_clean();
}
