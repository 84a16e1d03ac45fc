//! `[[gpu]]`, `[[kernels]]` and the tables of `device-code.toml`.

use super::binary::Binary;
use super::examples::{data_file, entries, example, examples, examples_in, text};
use super::scene::{SYSTEM, Scene};
use crate::base::paths;
use crate::base::text::numbers;
use crate::catalog::GpuArch;
use crate::fix::tests::layout::CATALOG;
use crate::gpu::{Capability, CodeImage, DeviceCode, Embedding, Processor, Suffix, Unit};
use crate::judge::Severity;

const LIBRARY: &str = "libkernels.so";
const UNSUPPORTED: &str = "unsupported-gpu";

fn sass_of_format(capability: u32, format: [u16; 2], zstd: bool) -> CodeImage {
    CodeImage::Sass {
        capability: Capability(capability),
        suffix: Suffix::None,
        format,
        zstd,
    }
}

fn sass(capability: u32) -> CodeImage {
    sass_of_format(capability, [1, 7], false)
}

fn amd(processor: &str) -> CodeImage {
    CodeImage::Amd(Processor::parse(processor).unwrap())
}

/// Installs a library that has one fat binary for each image.
fn with_code(mut scene: Scene, name: &str, binary: Binary, images: &[CodeImage]) -> Scene {
    let mut code = DeviceCode::default();
    for image in images {
        code.units.push(Unit {
            images: vec![image.clone()],
            placement: Embedding::Registered,
            count: 1,
            smallest: 0..0,
        });
    }
    let mut elf = binary.scanned();
    elf.device_code = Some(Box::new(code));
    scene.layout.elf(&paths::join(SYSTEM, name), elf);
    scene
}

fn loading(name: &str, images: &[CodeImage]) -> Scene {
    // Tensile's data is not what is asked here.
    let scene = Scene::image().file(&format!("{SYSTEM}/library/TensileLibrary.dat"), "");
    with_code(scene.linking(&[name]), name, Binary::library(name), images)
}

fn running(image: CodeImage) -> Scene {
    loading(LIBRARY, &[image])
}

fn pair(value: &toml::Value) -> [u16; 2] {
    [0, 1].map(|index| value[index].as_integer().unwrap() as u16)
}

#[test]
fn every_gpu_runs_its_own_code_and_no_other() {
    for gpu in &CATALOG.gpus {
        let name = gpu.arch.to_string();
        let (own, other) = match &gpu.arch {
            GpuArch::Nvidia(capability) => (sass(capability.0), sass(capability.0 + 10)),
            GpuArch::Amd(_) => (amd(&name), amd("gfx700")),
        };
        running(own).gpu(&name).lint(&name).is_clean();
        let unfit = running(other).gpu(&name).lint(&name);
        unfit.has(Severity::Error, &[UNSUPPORTED, &name]);
    }
}

#[test]
fn every_library_of_kernels_is_judged_by_its_use() {
    let mixed = [sass(75), sass(90)];
    let unlisted = loading(LIBRARY, &mixed).gpu("sm_90").lint(LIBRARY);
    unlisted.has(Severity::Warning, &[UNSUPPORTED]);
    for kernels in entries(&data_file("kernels.toml")["kernels"]) {
        let usage = text(&kernels["use"]);
        for name in examples_in(&kernels["library"]) {
            loading(&name, &mixed).gpu("sm_90").lint(&name).is_clean();
            let unfit = loading(&name, &mixed).gpu("sm_120");
            let beside_fit = unfit.clone().linking(&[&name, LIBRARY]);
            let beside_fit = with_code(beside_fit, LIBRARY, Binary::library(LIBRARY), &[sass(120)]);
            match usage {
                "never" => unfit.lint(&name).is_clean(),
                _ => unfit
                    .lint(&name)
                    .has(Severity::Error, &[UNSUPPORTED, &name]),
            }
            match usage {
                "picked" => beside_fit
                    .lint(&name)
                    .has(Severity::Warning, &[UNSUPPORTED, &name]),
                _ => beside_fit.lint(&name).is_clean(),
            }
        }
    }
}

fn check_floor(image: CodeImage, driver: &str) {
    let case = format!("{image:?}");
    let scene = running(image).gpu("sm_70");
    // The first release of a major may have come with a driver that is older than the major's floor.
    let floors = CATALOG
        .cuda_releases
        .iter()
        .map(|cuda| cuda.driver.as_str());
    let series = floors.filter(|floor| numbers(floor)[0] == numbers(driver)[0]);
    let enough = series.chain([driver]).max_by_key(|floor| numbers(floor));
    scene
        .clone()
        .driver(enough.unwrap())
        .lint(&case)
        .lacks("driver-too-old");
    let too_old = scene.driver_before(driver).lint(&case);
    too_old.has(Severity::Error, &["driver-too-old"]);
}

#[test]
fn every_format_of_device_code_needs_its_driver() {
    let data = data_file("device-code.toml");
    for ptx in entries(&data["ptx"]) {
        let image = CodeImage::Ptx {
            capability: Capability(70),
            suffix: Suffix::None,
            isa: pair(&ptx["isa"]),
            zstd: false,
        };
        check_floor(image, text(&ptx["driver"]));
    }
    for known in entries(&data["sass-formats"]) {
        let cuda = CATALOG.cuda(numbers(text(&known["cuda"]))[0]).unwrap();
        check_floor(
            sass_of_format(70, pair(&known["format"]), false),
            &cuda.driver,
        );
    }
    check_floor(sass_of_format(70, [1, 7], true), text(&data["zstd-driver"]));
}

#[test]
fn every_generic_target_serves_its_processors() {
    for (generic, members) in &CATALOG.device_code.generic {
        for member in examples(members) {
            running(amd(generic)).gpu(&member).lint(generic).is_clean();
        }
        let unfit = running(amd(generic)).gpu("gfx803").lint(generic);
        unfit.has(Severity::Error, &[UNSUPPORTED]);
    }
}

#[test]
fn code_for_a_feature_that_is_off_by_default_does_not_run() {
    for feature in &CATALOG.device_code.off_by_default {
        let off = running(amd(&format!("gfx90a:{feature}-")));
        off.gpu("gfx90a").lint(feature).is_clean();
        let on = running(amd(&format!("gfx90a:{feature}+"))).gpu("gfx90a");
        on.lint(feature).has(Severity::Error, &[UNSUPPORTED]);
    }
}

#[test]
fn every_build_is_told_its_own_variable() {
    for build in &CATALOG.device_code.builds {
        for glob in build.links.iter() {
            let framework = example(glob.as_str());
            let scene = Scene::image().plain(&framework).linking(&[LIBRARY]);
            let binary = Binary::library(LIBRARY).needing(&framework);
            for (image, gpu, variable) in [
                (sass(75), "sm_90", &build.nvidia),
                (amd("gfx90a"), "gfx942", &build.amd),
            ] {
                let scene = with_code(scene.clone(), LIBRARY, binary.clone(), &[image]);
                let outcome = scene.gpu(gpu).lint(&framework);
                outcome.has(Severity::Error, &[UNSUPPORTED, variable]);
            }
        }
    }
}
