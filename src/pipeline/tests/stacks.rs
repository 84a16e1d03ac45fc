//! `[[stack]]`: each place of each file, and each bundled assembler.

use super::binary::Binary;
use super::examples::{example, examples};
use super::scene::{SYSTEM, Scene};
use crate::base::paths;
use crate::catalog::{Assembler, RuntimeFile, Stack};
use crate::fix::tests::layout::{CATALOG, PREFIX, SITE};
use crate::judge::Severity;

const PACKAGE: &str = "ember";
const IMPORT: &str = "ember/__init__.py";
const MISSING: &str = "missing-runtime-file";

/// A stack as the import of a package loads it.
struct Subject<'a> {
    stack: &'a Stack,
    library: String,
}

impl<'a> Subject<'a> {
    fn new(stack: &'a Stack, name: &str) -> Self {
        let library = format!("{SITE}/{PACKAGE}/a/b/{name}");
        Self { stack, library }
    }

    /// Without what `with` and `loads` ask for.
    fn alone(&self) -> Scene {
        let code = format!("import ctypes\nctypes.CDLL({:?})", self.library);
        let library = Binary::library(paths::file_name(&self.library));
        Scene::with_python()
            .source(IMPORT, &code)
            .binary(&self.library, library)
            .entry(PACKAGE)
    }

    fn beside(&self, installed: Option<&String>, loaded: Option<&String>) -> Scene {
        let mut scene = self.alone();
        if let Some(name) = installed {
            scene = scene.plain(name);
        }
        if let Some(name) = loaded {
            let library = Binary::library(paths::file_name(&self.library)).needing(name);
            scene = scene.plain(name).binary(&self.library, library);
        }
        scene
    }

    fn scene(&self) -> Scene {
        let installed = examples(&self.stack.with);
        self.beside(installed.first(), examples(&self.stack.loads).first())
    }

    /// What a template stands for. The variable that it names, if any, is set to lead to `value`.
    fn resolve(&self, scene: &mut Scene, template: &str, value: &str) -> String {
        if let Some(reference) = template.strip_prefix("${") {
            let reference = reference.trim_end_matches('}');
            let (name, flag) = reference.split_once(':').unwrap_or((reference, ""));
            *scene = scene.clone().env(name, &format!("{flag}{value}"));
            return value.to_owned();
        }
        let glob = template
            .replace("$ORIGIN", paths::parent(&self.library))
            .replace("{site}", SITE)
            .replace("{prefix}", PREFIX)
            .replace("{base}", PREFIX)
            .replace("{python}", "3.12")
            .replace("{gfx}", "gfx942");
        assert!(!glob.contains('{'), "{template} has an unknown variable");
        example(&glob)
    }

    fn with_file(&self, root: &str, path: &str) -> Scene {
        let mut scene = self.scene();
        let root = self.resolve(&mut scene, root, "/srv/chosen");
        let path = self.resolve(&mut scene, path, "/srv/chosen/file");
        scene.file(&paths::join(&root, &path), "")
    }

    /// A layout for each root, each path and each program that may serve.
    fn ways_to_have(&self, file: &RuntimeFile) -> Vec<Scene> {
        let mut scenes = Vec::new();
        let first_root = self.stack.roots.first().map_or("/", String::as_str);
        for path in &file.paths {
            scenes.push(self.with_file(first_root, path));
        }
        for root in &self.stack.roots {
            scenes.extend(file.paths.first().map(|path| self.with_file(root, path)));
        }
        for program in &file.programs {
            let mut scene = self.scene();
            let name = self.resolve(&mut scene, program, "chosen");
            scenes.push(scene.file(&format!("/usr/bin/{name}"), ""));
        }
        scenes
    }

    fn with_assembler(&self, template: &str, assembler: &Assembler, major: u64) -> Scene {
        let mut scene = self.scene();
        let path = self.resolve(&mut scene, template, "/srv/chosen/ptxas");
        let stamp = format!("{}{major}.3, V{major}.3.52", assembler.string);
        let version = assembler.since.as_deref().unwrap_or("1.0");
        scene
            .binary(&path, Binary::program().holding(&stamp))
            .package(PACKAGE, version, &[IMPORT, &self.library], &[])
    }
}

fn subjects() -> Vec<Subject<'static>> {
    let mut all = Vec::new();
    for stack in &CATALOG.stacks {
        for name in examples(&stack.library) {
            all.push(Subject::new(stack, &name));
        }
    }
    all
}

fn severity_of(file: &RuntimeFile) -> Severity {
    if file.aborts {
        Severity::Error
    } else {
        Severity::Warning
    }
}

#[test]
fn every_runtime_file_is_missed_and_is_found_in_each_of_its_places() {
    for subject in subjects() {
        for file in &subject.stack.files {
            let case = format!("{} of {}", file.name, subject.library);
            let broken = subject.scene().gpu("gfx942").lint(&case);
            broken.has(severity_of(file), &[MISSING, &file.then]);
            for (index, scene) in subject.ways_to_have(file).into_iter().enumerate() {
                let healthy = scene.gpu("gfx942").lint(&format!("{case}, way {index}"));
                healthy.lacks(&file.then);
            }
        }
    }
}

#[test]
fn a_stack_counts_only_beside_what_it_works_with() {
    for subject in subjects() {
        let installed = examples(&subject.stack.with);
        let loaded = examples(&subject.stack.loads);
        let file = &subject.stack.files[0];
        let mut scenes = Vec::new();
        for name in &installed {
            scenes.push(subject.beside(Some(name), loaded.first()));
        }
        for name in &loaded {
            scenes.push(subject.beside(installed.first(), Some(name)));
            let unused = Binary::library(name);
            let unused = subject.alone().binary(&paths::join(SYSTEM, name), unused);
            unused.lint(name).is_clean();
        }
        for scene in scenes {
            let outcome = scene.lint(&subject.library);
            outcome.has(severity_of(file), &[MISSING, &file.then]);
            subject.alone().lint(&subject.library).is_clean();
        }
    }
}

#[test]
fn a_stack_that_came_with_another_package_is_a_note() {
    for subject in subjects() {
        for user in examples(&subject.stack.comes_with) {
            let scene = subject.scene();
            let scene = scene.package(PACKAGE, "1.0", &[IMPORT, &subject.library], &[]);
            let outcome = scene.package(&user, "1.0", &[], &[PACKAGE]).lint(&user);
            outcome.has(Severity::Note, &[MISSING]);
        }
    }
}

#[test]
fn a_file_for_some_gpus_is_not_asked_of_others() {
    for subject in subjects() {
        for file in &subject.stack.files {
            for gpu in examples(&file.gpus) {
                let served = subject.scene().gpu(&gpu).lint(&gpu);
                served.has(severity_of(file), &[&file.then, &gpu]);
                subject.scene().gpu("gfx803").lint(&gpu).lacks(&file.then);
            }
        }
    }
}

#[test]
fn every_assembler_needs_the_driver_of_its_release() {
    let cuda = CATALOG.cuda(13).unwrap();
    for subject in subjects() {
        for assembler in &subject.stack.assemblers {
            let gpu = format!("sm_{}", assembler.from_gpu.max(80));
            for path in &assembler.paths {
                let scene = subject
                    .with_assembler(path, assembler, cuda.major)
                    .gpu(&gpu);
                let healthy = scene.clone().driver(&cuda.driver).lint(path);
                healthy.lacks("driver-too-old");
                let broken = scene.driver_before(&cuda.driver).lint(path);
                broken.has(Severity::Warning, &["driver-too-old", &cuda.driver]);
            }
        }
    }
}

#[test]
fn triton_takes_the_assembler_of_the_gpu_and_of_its_own_release() {
    let mut subjects = subjects().into_iter();
    let triton = subjects
        .find(|subject| subject.stack.name == "Triton")
        .unwrap();
    let folder = format!("{}/../backends/nvidia/bin", paths::parent(&triton.library));
    let mut scene = triton.scene().driver("570.26");
    for (name, release) in [("ptxas", "12.9"), ("ptxas-blackwell", "13.4")] {
        let stamp = format!("Cuda compilation tools, release {release}, V{release}.1");
        // The real ones hold the format of that line too.
        let program = Binary::program().holding("Cuda compilation tools, release %d.%d,");
        scene = scene.binary(&format!("{folder}/{name}"), program.holding(&stamp));
    }
    for (version, gpu, is_too_new) in [
        ("3.9.0", Some("sm_80"), false),
        ("3.9.0", Some("sm_90"), true),
        ("3.9.0", Some("gfx942"), false),
        ("3.9.0", None, false),
        ("3.6.0", Some("sm_90"), false),
        ("3.6.0", Some("sm_100"), true),
    ] {
        let files = [IMPORT, &triton.library];
        let mut scene = scene.clone().package(PACKAGE, version, &files, &[]);
        if let Some(gpu) = gpu {
            scene = scene.gpu(gpu);
        }
        let outcome = scene.lint(&format!("{version} on {gpu:?}"));
        if is_too_new {
            outcome.has(Severity::Warning, &["driver-too-old", "ptxas-blackwell"]);
        } else {
            outcome.lacks("driver-too-old");
        }
    }
    let on_any_gpu = scene.driver("470").lint("no GPU is named");
    on_any_gpu.has(Severity::Warning, &["driver-too-old", "CUDA 12.9"]);
}
