//! Damaged input and a failing machine end in a message that names the file and the cause.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::Scratch;
use crate::support::confined::{has_namespaces, in_shell};
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Run, layoutlint};
use crate::support::oci::{Packed, Store, blob_path, gzip, sha256, zstd};
use crate::support::sample::{self, LIBRARY};
use crate::support::wheel::Wheel;

const WHEEL: &str = "press-1.0-py3-none-any.whl";

#[track_caller]
pub fn refuses(run: Run, words: &[&str]) {
    let run = run.exits(2);
    assert!(
        run.stdout.is_empty(),
        "a refusal came with a result: {run:?}"
    );
    for word in words {
        assert!(run.stderr.contains(word), "no `{word}` in:\n{}", run.stderr);
    }
}

/// An image of this one layer, with right digests.
pub fn image_of(layer: Vec<u8>) -> Packed {
    Packed::from_tars(
        &Image {
            layers: Vec::new(),
            ..Image::new(&[""; 0])
        },
        vec![layer],
    )
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

fn noisy_files() -> Files {
    Files::new().file("press/data.bin", noise(20_000))
}

fn flipped(mut bytes: Vec<u8>, at: usize) -> Vec<u8> {
    bytes[at] ^= 0x55;
    bytes
}

#[test]
fn a_damaged_or_mislabelled_wheel_is_refused() {
    require!(Compiler);
    let (scratch, whole) = (Scratch::new(), Wheel::new("press", noisy_files()).zip());
    for (bytes, cause) in [
        (Vec::new(), "empty"),
        (whole[..whole.len() / 2].to_vec(), "cut off"),
        (whole[..whole.len() - 10].to_vec(), "cut off"),
        (flipped(whole.clone(), 9000), "press/data.bin"),
        (flipped(whole.clone(), 2), "damaged"),
        (
            b"\n<!DOCTYPE html><title>Not found</title>".to_vec(),
            "web page",
        ),
        (
            b"version https://git-lfs.github.com/spec/v1\n".to_vec(),
            "Git LFS",
        ),
        (gzip(&noisy_files().tar()), "not a zip"),
        ([&b"PK\x05\x06"[..], &[0; 18]].concat(), "METADATA"),
        (
            Wheel::new("press", Files::new().file("press/../../x.py", "")).zip(),
            "leads out of the wheel",
        ),
    ] {
        refuses(
            layoutlint(&["wheel", &scratch.file(WHEEL, &bytes)]).run(),
            &[WHEEL, cause],
        );
    }
}

#[test]
fn a_cut_off_wheel_is_not_taken_for_the_wheel_inside_it() {
    let scratch = Scratch::new();
    for project in ["press", "ink"] {
        let inner = Wheel::new(project, Files::new().file("inner.py", "")).zip();
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::STORE);
        let mut outer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, bytes) in [
            ("press/vendored.whl", &inner),
            ("press/data.bin", &noise(4000)),
        ] {
            outer.start_file(name, stored).unwrap();
            std::io::Write::write_all(&mut outer, bytes).unwrap();
        }
        let cut = &outer.finish().unwrap().into_inner()[..inner.len() + 700];
        for name in [WHEEL, "download.whl"] {
            refuses(
                layoutlint(&["wheel", &scratch.file(name, cut)]).run(),
                &[name, "cut off"],
            );
        }
    }
}

#[test]
fn a_wheels_file_name_must_be_that_of_its_project() {
    let (scratch, bytes) = (
        Scratch::new(),
        Wheel::new("Print.Kit", Files::new().file("kit.py", "")).zip(),
    );
    refuses(
        layoutlint(&["wheel", &scratch.file(WHEEL, &bytes)]).run(),
        &[WHEEL, "print-kit", "METADATA"],
    );
    for name in [
        "print_kit-1.0-py3-none-any.whl",
        "Print-Kit-1.0-py3-none-any (1).whl",
        "download.whl",
    ] {
        layoutlint(&["wheel", &scratch.file(name, &bytes)])
            .run()
            .exits(0)
            .prints(&["print-kit 1.0"]);
    }
}

#[test]
fn a_damaged_or_mislabelled_archive_is_refused_from_a_file_and_from_stdin() {
    require!(Compiler);
    let (scratch, image) = (Scratch::new(), image_of(noisy_files().tar()));
    let (oci, docker) = (
        Store::holding(&image).tar(),
        image.old_docker_archive().tar(),
    );
    let packed = gzip(&oci);
    for (bytes, cause) in [
        (Vec::new(), "empty"),
        (oci[..12_000].to_vec(), "cut off"),
        (docker[..12_000].to_vec(), "cut off"),
        (packed[..12_000].to_vec(), "cut off"),
        (zstd(&oci)[..12_000].to_vec(), "cut off"),
        (flipped(packed.clone(), packed.len() - 6), "checksum"),
        (flipped(oci.clone(), 12_000), "wrong digest"),
        (flipped(docker.clone(), 12_000), "wrong digest"),
        (flipped(oci.clone(), 520), "damaged"),
        (b"<html>Sign in</html>".to_vec(), "not a tar"),
        (b"\xfd7zXZ\0 and so on".to_vec(), "xz"),
        (noisy_files().tar(), "neither index.json nor manifest.json"),
        (
            Files::new().file("manifest.json", "[{").tar(),
            "manifest.json",
        ),
        (
            Files::new().symlink("index.json", "index.json").tar(),
            "leads nowhere",
        ),
    ] {
        refuses(
            layoutlint(&["image", &scratch.file("app.tar", &bytes)]).run(),
            &["app.tar", cause],
        );
        refuses(layoutlint(&["image", "-"]).stdin(bytes).run(), &[cause]);
    }
}

#[test]
fn every_blob_of_a_layout_must_be_there_and_match_its_digest() {
    require!(Compiler);
    let (scratch, image) = (Scratch::new(), image_of(gzip(&noisy_files().tar())));
    let layout = image.layout(&scratch);
    for blob in fs::read_dir(format!("{layout}/blobs/sha256"))
        .unwrap()
        .map(Result::unwrap)
    {
        let (name, whole) = (
            blob.file_name().into_string().unwrap(),
            fs::read(blob.path()).unwrap(),
        );
        for bytes in [
            Vec::new(),
            whole[..whole.len() / 2].to_vec(),
            flipped(whole.clone(), 40),
        ] {
            fs::write(blob.path(), bytes).unwrap();
            refuses(
                layoutlint(&["image", &layout]).run(),
                &[&layout, &name, "wrong digest"],
            );
        }
        fs::remove_file(blob.path()).unwrap();
        refuses(
            layoutlint(&["image", &layout]).run(),
            &[&layout, &name, "No such file"],
        );
        fs::write(blob.path(), whole).unwrap();
    }
}

#[test]
fn a_layer_that_an_archive_lacks_is_named() {
    require!(Compiler);
    let layer = noisy_files().tar();
    let mut files = Store::holding(&image_of(layer.clone()));
    files.0.retain(|(path, _)| *path != blob_path(&layer));
    refuses(
        layoutlint(&["image", "-"]).stdin(files.tar()).run(),
        &["has no", &sha256(&layer)],
    );
}

#[test]
fn a_damaged_layer_is_refused_though_its_digest_is_right() {
    require!(Compiler);
    let (scratch, tar) = (Scratch::new(), noisy_files().tar());
    for (layer, cause) in [
        (tar[..9000].to_vec(), "cut off"),
        (gzip(&tar)[..9000].to_vec(), "cut off"),
        (noise(2000), "not a tar"),
    ] {
        refuses(
            layoutlint(&["image", &image_of(layer).layout(&scratch)]).run(),
            &["layer 1", cause],
        );
    }
}

fn locked_out_of(path: &str, args: &[&str]) -> Run {
    fs::set_permissions(path, fs::Permissions::from_mode(0o000)).unwrap();
    // Without a mapping for its user, not even root may pass over a file's mode.
    let run = in_shell(&["unshare", "-U"], r#""$@""#, args);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    run
}

#[test]
fn what_cannot_be_read_is_named() {
    require!(Compiler);
    if !has_namespaces() {
        return;
    }
    let scratch = Scratch::new();
    let (wheel, root) = (
        sample::library_wheel().write(&scratch),
        sample::healthy_image().root(&scratch),
    );
    let archive = scratch.file("app.tar", &Store::holding(&image_of(Vec::new())).tar());
    for (command, target, locked, name) in [
        ("wheel", &wheel, wheel.clone(), "quill-1.0"),
        ("image", &archive, archive.clone(), "app.tar"),
        (
            "rootfs",
            &root,
            format!("{root}{}", sample::LIBRARY_PATH),
            LIBRARY,
        ),
        ("rootfs", &root, format!("{root}/opt/press"), "/opt/press"),
    ] {
        let run = locked_out_of(&locked, &[command, target]);
        refuses(run, &[name, "Permission denied"]);
    }
}

#[test]
fn a_private_folder_of_a_system_is_unchecked() {
    require!(Compiler);
    if !has_namespaces() {
        return;
    }
    let scratch = Scratch::new();
    let root = sample::healthy_image().root(&scratch);
    let home = format!("{root}/root");
    fs::create_dir_all(&home).unwrap();
    let text = locked_out_of(&home, &["rootfs", &root]).exits(0).stdout;
    assert!(
        text.contains("could not be read: /root (Permission denied"),
        "{text}"
    );
}

#[test]
fn a_full_disk_for_the_report_is_an_error() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = sample::library_wheel().write(&scratch);
    refuses(
        layoutlint(&["wheel", &wheel, "--output", "/dev/full"]).run(),
        &["/dev/full", "No space"],
    );
    refuses(
        in_shell(&[], r#""$@" >/dev/full"#, &["wheel", &wheel]),
        &["stdout", "No space"],
    );
}

#[test]
fn a_full_temp_folder_is_an_error_and_a_full_cache_is_none() {
    require!(Compiler);
    if !has_namespaces() {
        return;
    }
    let mut large = [&sample::library()[..], &noise(1 << 20)].concat();
    large.resize(41 << 20, 0);
    let archive = Store::holding(&image_of(zstd(
        &Files::new().file("liblarge.so", large).tar(),
    )))
    .tar();
    let scratch = Scratch::new();
    let (archive, wheel) = (
        scratch.file("app.tar", &archive),
        sample::library_wheel().write(&scratch),
    );
    let full = "mkdir tiny && mount -t tmpfs -o size=4k none tiny && echo >tiny/full &&";
    let run = |rest: String, args| in_shell(&["unshare", "-rm"], &format!("{full} {rest}"), args);
    let stream = run(
        format!(r#"TMPDIR=$PWD/tiny "$@" <'{archive}'"#),
        &["image", "-"][..],
    );
    refuses(stream, &["liblarge.so", "temp folder", "No space"]);
    run(
        r#"LAYOUTLINT_CACHE_DIR=$PWD/tiny "$@""#.to_owned(),
        &["wheel", &wheel],
    )
    .exits(0);
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_status_of_the_findings() {
    require!(Compiler);
    let scratch = Scratch::new();
    let wheel = sample::importing_wheel().write(&scratch);
    // The pipe's one reader is gone before the linter starts.
    let script = r#"mkfifo pipe && exec 3<>pipe 4>pipe 3<&- && "$@" >&4"#;
    for (args, status) in [
        (&["wheel", &wheel][..], 1),
        (&["explain"], 0),
        (&["completions", "bash"], 0),
    ] {
        assert_eq!(in_shell(&[], script, args).exits(status).stderr, "");
    }
}

#[test]
fn a_malformed_binary_is_reported_and_the_rest_is_linted() {
    require!(Compiler);
    let (scratch, whole) = (Scratch::new(), sample::library());
    for bytes in [
        whole[..4].to_vec(),
        whole[..100].to_vec(),
        whole[..5000].to_vec(),
        flipped(whole.to_vec(), 39),
    ] {
        let mut wheel = sample::importing_wheel();
        wheel.files = wheel.files.file("press/libtorn.so", bytes);
        let report = layoutlint(&["wheel", &wheel.write(&scratch)]).report();
        let says = |rule: &str, name| {
            report
                .findings
                .iter()
                .any(|found| found.rule == rule && found.concerns(name))
        };
        assert!(
            says("broken-library", "libtorn.so") && says("missing-library", LIBRARY),
            "{}",
            report.summary()
        );
    }
}

#[test]
fn a_malformed_python_file_is_reported_and_the_rest_is_linted() {
    require!(Compiler);
    let scratch = Scratch::new();
    let mut native = sample::package("press", &Elf::needing(&[LIBRARY]));
    native.files = native
        .files
        .file("press/__init__.py", "from . import old, _core")
        .file("press/old.py", "print 'x'");
    let pure = Wheel::new("ink", Files::new().file("ink/__init__.py", b"def (\xff\0"));
    let report = layoutlint(&["wheel", &native.write(&scratch), &pure.write(&scratch)]).report();
    assert_eq!(
        report.rules_and_paths(),
        [
            "missing-library press/_core.abi3.so",
            "unsupported-python press/old.py"
        ]
    );
    let unchecked = format!("{:?}", report.unchecked);
    assert!(unchecked.contains("ink/__init__.py"), "{unchecked}");
}

#[test]
fn a_link_loop_is_a_finding() {
    require!(Compiler);
    let loops = Files::new()
        .symlink(&sample::LIBRARY_PATH[1..], "again")
        .symlink("opt/press/lib/again", LIBRARY)
        .symlink("opt/press/lib/up", "..")
        .symlink("etc/ld.so.conf.d/self.conf", "self.conf");
    let (scratch, image) = (
        Scratch::new(),
        sample::broken_image().layer(loops.with_parents()),
    );
    for args in [
        ["image", &image.layout(&scratch)],
        ["rootfs", &image.root(&scratch)],
    ] {
        layoutlint(&args)
            .report()
            .assert_only("dangling-symlink", LIBRARY);
    }
}

#[test]
fn dot_dot_in_a_layer_stops_at_the_root() {
    require!(Compiler);
    let layer = Files::new()
        .file(
            &format!("../../x/..{}", sample::LIBRARY_PATH),
            sample::library(),
        )
        .folder("../");
    layoutlint(&[
        "image",
        &sample::broken_image().layer(layer).layout(&Scratch::new()),
    ])
    .report()
    .assert_clean();
}
