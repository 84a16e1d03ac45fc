//! The catalog's calls, made against stand-ins for NVIDIA's libraries that work in host memory.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::probe::{Probed, image_of};
use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::layoutlint;
use crate::support::wheel::Wheel;

/// 201 is the driver's error for a call without a context, and 3 for one in a child that was forked after its start.
const DRIVER: &str = "
void *malloc(unsigned long), *memcpy(void *, const void *, unsigned long);
int getpid(void);
static int primary, is_current, started_in;
int cuInit(unsigned flags) {
    if (!started_in) started_in = getpid();
    return flags ? 1 : started_in != getpid() ? 3 : INIT;
}
int cuDeviceGet(int *device, int ordinal) { *device = ordinal + 7; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &primary; return device != 7; }
int cuCtxSetCurrent(void *context) { is_current = context == &primary; return 0; }
int cuMemAlloc_v2(void **memory, unsigned long size) { *memory = malloc(size); return is_current ? 0 : 201; }
int cuMemcpyHtoD_v2(void *to, const void *from, unsigned long size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, const void *from, unsigned long size) { memcpy(to, from, size); return 0; }
int cuCtxSynchronize(void) { return 0; }
";

const CUBLAS: &str = "
static int own;
int cublasGetProperty(int which, int *value) { *value = (int[]){12, 4, 5}[which]; return 0; }
int cublasCreate_v2(void **handle) { *handle = &own; return 0; }
int cublasSnrm2_v2(void *handle, int n, const float *x, int step, float *result) {
    float sum = 0, root = 1;
    for (int i = 0; i < n; i++) sum += x[i * step] * x[i * step];
    for (int i = 0; i < 20; i++) root = (root + sum / root) / 2;
    *result = ANSWER;
    return handle != &own;
}
";

/// The convolution takes thirteen arguments, so most travel on the stack.
const CUDNN: &str = "
void *calloc(unsigned long, unsigned long);
#define CREATE(name) int name(int **made) { *made = calloc(1, sizeof(int)); return 0; }
#define SET(name) int name(int *size, int a, int b, int n, int c, int h, int w) { *size = n * c * h * w; return a | b; }
CREATE(cudnnCreate) CREATE(cudnnCreateTensorDescriptor)
CREATE(cudnnCreateFilterDescriptor) CREATE(cudnnCreateConvolutionDescriptor)
SET(cudnnSetTensor4dDescriptor) SET(cudnnSetFilter4dDescriptor)
int cudnnSetConvolution2dDescriptor(int *mode, int a, int b, int c, int d, int e, int f, int given, int type) {
    *mode = given;
    return a | b | type | (c * d * e * f != 1);
}
int cudnnConvolutionForward(void *handle, float *alpha, int *xd, float *x, int *wd, float *w, int *mode, int algorithm,
                            void *work, unsigned long work_size, float *beta, int *yd, float *y) {
    *y = *beta;
    for (int i = 0; i < *xd; i++) *y += *alpha * x[i] * w[*mode == 1 ? i : *wd - 1 - i];
    return *yd != 1 || algorithm;
}
";

/// A program that needs the library `name`. With `init`, there is a driver whose `cuInit` returns that.
fn image(name: &str, source: &str, init: Option<u32>) -> Image {
    let built = |source: String, name| {
        Elf {
            source,
            ..Elf::default()
        }
        .library(name)
    };
    let mut files = Files::new()
        .file("app/run", Elf::needing(&[name]).program())
        .file(&format!("app/{name}"), built(source.to_owned(), name));
    if let Some(code) = init {
        files = files.file(
            "app/libcuda.so.1",
            built(DRIVER.replace("INIT", &code.to_string()), "libcuda.so.1"),
        );
    }
    let mut image = image_of(files);
    // This also puts the stand-in ahead of a real driver.
    image
        .env
        .insert("LD_LIBRARY_PATH".to_owned(), "/app".to_owned());
    image
}

fn cublas(answer: &str, init: Option<u32>) -> Image {
    image("libcublas.so.12", &CUBLAS.replace("ANSWER", answer), init)
}

#[test]
fn a_call_passes_fails_or_is_skipped_by_what_the_library_does() {
    require!(Compiler, Sandbox);
    for (source, status, words) in [
        (
            "int cudaRuntimeGetVersion(int *version) { *version = 12040; return 0; }",
            "passed",
            "12040",
        ),
        (
            "int cudaRuntimeGetVersion(int *version) { return 999; }",
            "failed",
            "cudaRuntimeGetVersion returned 999",
        ),
        (
            "int cudaRuntimeGetVersion(int *version) { return *(volatile int *)8; }",
            "failed",
            "SIGSEGV",
        ),
        ("", "skipped", "does not export cudaRuntimeGetVersion"),
    ] {
        Probed::image(&image("libcudart.so.12", source, None), &[]).has(
            "CUDA runtime version",
            status,
            words,
        );
    }
}

#[test]
fn without_a_gpu_its_calls_are_skipped_and_require_gpu_exits_with_2() {
    require!(Compiler, Sandbox);
    // Where there is a real GPU, the probe would bring its driver in.
    let has_gpu = ["/dev/nvidiactl", "/dev/dxg"]
        .iter()
        .any(|device| std::fs::exists(device).unwrap());
    let no_device = Some(100);
    for init in [no_device, None]
        .into_iter()
        .filter(|init| init.is_some() || !has_gpu)
    {
        let (image, scratch) = (cublas("root", init), Scratch::new());
        let probed = Probed::image(&image, &[]);
        probed
            .has("cuBLAS version", "passed", "12.4.5")
            .has("cuBLAS norm", "skipped", "no GPU");
        assert!(!probed.gpu && probed.failures() == 0);
        let (old, new) = (scratch.file("old.json", b"{}"), scratch.path("new.txt"));
        let linter = layoutlint(&[
            "probe",
            &image.layout(&scratch),
            "--require-gpu",
            "-o",
            &new,
        ]);
        linter
            .args(&[format!("--also=json={old}")])
            .run()
            .gives_up_on("--require-gpu");
        assert_eq!(std::fs::read_to_string(old).unwrap(), "{}");
        assert!(std::fs::read_to_string(new).unwrap().contains("no GPU"));
    }
    let old_runtime = image(
        "libcudart.so.11.0",
        "int cudaRuntimeGetVersion(int *version) { return 35; }",
        None,
    );
    Probed::image(&old_runtime, &[]).has(
        "CUDA runtime version",
        if has_gpu { "failed" } else { "skipped" },
        "",
    );
}

#[test]
fn a_gpu_call_is_held_to_its_answer() {
    require!(Compiler, Sandbox);
    let right = Probed::image(&cublas("root", Some(0)), &["--require-gpu"]);
    assert!(
        right
            .has("initialise the GPU driver", "passed", "")
            .has("cuBLAS norm", "passed", "")
            .gpu
    );
    Probed::image(&cublas("sum", Some(0)), &[]).has(
        "cuBLAS norm",
        "failed",
        "norm is [25.0], and should be [5.0]",
    );
    Probed::image(&cublas("0.0 / 0", Some(0)), &[]).has("cuBLAS norm", "failed", "NaN");
}

/// A package that starts the driver while it is imported, and then runs `rest`.
fn starting_cuda(answer: &str, rest: &str) -> Wheel {
    let built = |source: String, name| {
        Elf {
            source,
            ..Elf::default()
        }
        .library(name)
    };
    let start = "import ctypes, os\nassert ctypes.CDLL(__path__[0] + '/libcuda.so.1').cuInit(0) == 0\n\
        ctypes.CDLL(__path__[0] + '/libcublas.so.12')\n";
    let files = Files::new()
        .file("press/__init__.py", format!("{start}{rest}"))
        .file(
            "press/libcuda.so.1",
            built(DRIVER.replace("INIT", "0"), "libcuda.so.1"),
        )
        .file(
            "press/libcublas.so.12",
            built(CUBLAS.replace("ANSWER", answer), "libcublas.so.12"),
        );
    Wheel::new("press", files)
}

#[test]
fn a_package_that_starts_cuda_on_import_passes_the_gpu_checks() {
    require!(Compiler, Python);
    for rest in ["", "os.environ.clear()"] {
        let probed = Probed::wheel(&starting_cuda("root", rest), &["--require-gpu"]);
        probed
            .has("initialise the GPU driver", "passed", "")
            .has("cuBLAS norm", "passed", "");
        assert!(probed.has("cuBLAS version", "passed", "12.4.5").gpu && probed.failures() == 0);
    }
    Probed::wheel(&starting_cuda("root", "1 / 0"), &[]).has("cuBLAS norm", "passed", "");
}

#[test]
fn a_gpu_check_in_a_process_of_its_own_still_fails_alone() {
    require!(Compiler, Python);
    for (answer, words) in [
        ("sum", "[25.0]"),
        ("*(volatile int *)8", "SIGSEGV"),
        ("({ for (;;) {} 0; })", "timed out"),
    ] {
        let probed = Probed::wheel(&starting_cuda(answer, ""), &["--timeout", "5"]);
        assert_eq!(probed.has("cuBLAS norm", "failed", words).failures(), 1);
    }
}

#[test]
fn a_program_whose_constructor_starts_cuda_passes_the_gpu_checks() {
    require!(Compiler, Sandbox);
    let start = r#"void *dlsym(void *, const char *);
        ON_LOAD(start) { ((int (*)(unsigned))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"))(0); }"#;
    let source = CUBLAS.replace("ANSWER", "root") + start;
    let probed = Probed::image(
        &image("libcublas.so.12", &source, Some(0)),
        &["--require-gpu"],
    );
    assert_eq!(probed.has("cuBLAS norm", "passed", "").failures(), 0);
}

#[test]
fn every_argument_of_a_long_call_arrives() {
    require!(Compiler, Sandbox);
    Probed::image(&image("libcudnn.so.9", CUDNN, Some(0)), &[]).has(
        "cuDNN convolution",
        "passed",
        "",
    );
}

#[test]
fn a_version_query_that_may_need_a_driver_fails_only_beside_a_gpu() {
    require!(Compiler, Sandbox);
    let cupti = |body: &str| {
        image(
            "libcupti.so.13",
            &format!("int cuptiGetVersion(int *it) {{ {body} }}"),
            None,
        )
    };
    let status = if std::path::Path::new("/dev/nvidiactl").exists() {
        "failed"
    } else {
        "skipped"
    };
    Probed::image(&cupti("return 999;"), &[]).has("CUPTI version", status, "returned 999");
    Probed::image(&cupti("*it = 22; return 0;"), &[]).has("CUPTI version", "passed", "22");
}

#[derive(Deserialize)]
struct Calls {
    call: Vec<Call>,
}

#[derive(Deserialize)]
struct Call {
    name: String,
    library: Vec<String>,
    #[serde(default)]
    driver: bool,
    steps: Vec<String>,
}

impl Call {
    /// Of each step's alternatives the first, without the C library's `snprintf`.
    fn functions(&self) -> impl Iterator<Item = &str> {
        let heads = self.steps.iter().filter_map(|step| step.split_once('('));
        let names = heads.filter_map(|(head, _)| head.rsplit(' ').next()?.split('|').next());
        names.filter(|name| *name != "snprintf" && !name.is_empty())
    }
}

/// An image with a library for every call. Each of their functions has this body.
fn answering_every_call(calls: &[Call], body: &str) -> Image {
    let functions: BTreeSet<&str> = calls.iter().flat_map(Call::functions).collect();
    let mut source = String::new();
    let mut driver = DRIVER.replace("INIT", "0");
    for function in functions {
        let is_drivers =
            function.starts_with("cu") && function[2..].starts_with(char::is_uppercase);
        if !is_drivers {
            source += &format!("int {function}(void) {{ {body} }}\n");
        } else if !driver.contains(&format!(" {function}(")) {
            driver += &format!("int {function}(void) {{ return 0; }}\n");
        }
    }
    let globs = calls.iter().flat_map(|call| &call.library);
    let names: BTreeSet<&str> = globs.map(|glob| glob.trim_end_matches('*')).collect();
    let names = Vec::from_iter(names);
    let library = Elf {
        source,
        ..Elf::default()
    };
    let driver = Elf {
        source: driver,
        ..Elf::default()
    };
    let mut files = Files::new()
        .file("app/run", Elf::needing(&names).program())
        .file("app/libcuda.so.1", driver.library("libcuda.so.1"));
    for name in names {
        files = files.file(&format!("app/{name}"), library.library(name));
    }
    let mut image = image_of(files);
    image
        .env
        .insert("LD_LIBRARY_PATH".to_owned(), "/app".to_owned());
    image
}

#[test]
fn every_call_of_the_catalog_is_made() {
    require!(Compiler, Sandbox);
    let calls: Calls = toml::from_str(include_str!("../../src/catalog/data/calls.toml")).unwrap();
    let idle = Probed::image(&answering_every_call(&calls.call, "return 0;"), &[]);
    let crashing = Probed::image(&answering_every_call(&calls.call, "__builtin_trap();"), &[]);
    for call in &calls.call {
        let is_excused = call.driver && !std::path::Path::new("/dev/nvidiactl").exists();
        let status = if is_excused { "skipped" } else { "failed" };
        crashing.has(&call.name, status, "SIGILL");
        if call.steps.iter().any(|step| step.starts_with("expect ")) {
            idle.has(&call.name, "failed", "and should be");
        } else {
            idle.has(&call.name, "passed", "");
        }
    }
}
