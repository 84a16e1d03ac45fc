//! Java and .NET applications, on stand-ins for their runtimes.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::elf::{Bytes, Elf};
use crate::support::image::Image;
use crate::support::service::Expected::{self, Clean, Error, Warning};
use crate::support::service::{Service, Table};

const TOO_NEW: Expected = Error("abi-mismatch", "shop.Main");
const NO_ICU: Expected = Error("missing-plugin", "libicuuc");
const MANIFEST: &str = "META-INF/MANIFEST.MF";
const MAIN: &str = "shop/Main.class";
const AARCH64: u16 = 183;
const INVARIANT: &str = "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT";

fn class(release: u8) -> Vec<u8> {
    vec![0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, 44 + release, 0]
}

fn jar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, bytes) in members {
        zip.start_file(*name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A jar that starts `shop.Main`, and whose manifest names `lib/dependency.jar`.
fn application(release: u8, others: &[(&str, &[u8])]) -> Vec<u8> {
    let manifest = b"Main-Class: shop.Ma\r\n in\r\nClass-Path: lib/dependency.jar\r\n";
    let main = class(release);
    jar(&[&[(MANIFEST, &manifest[..]), (MAIN, &main)], others].concat())
}

/// A library that imports `dlopen`, and has these strings in its data.
fn holding(name: &str, strings: &[&str]) -> Bytes {
    let source = format!(
        "void *dlopen(); void *keep[] = {{dlopen, \"{}\"}};",
        strings.join("\", \"")
    );
    Elf {
        source,
        ..Elf::default()
    }
    .library(name)
}

/// Java 17, which only the bytes of its virtual machine show.
fn java(arguments: &str) -> Service {
    let machine = holding(
        "libjvm.so",
        &["VM (17.0.2+8) for linux-amd64 JRE (17.0.2+8)"],
    );
    Service::on(
        Image::new(&[""]),
        &format!("/opt/java/bin/java {arguments}"),
    )
    .file("/opt/java/bin/java", Elf::default().program())
    .file("/opt/java/lib/server/libjvm.so", machine)
}

fn java_jar(members: &[(&str, &[u8])]) -> Service {
    java("-jar app.jar").file("app.jar", application(17, members))
}

#[test]
fn the_main_class_must_not_be_newer_than_the_jvm() {
    require!(Compiler);
    let mut table = Table::default();
    for (release, expected) in [(17, Clean), (21, TOO_NEW)] {
        let app = application(release, &[]);
        let main = class(release);
        let thin = jar(&[("shop/Cart.class", &main), (MAIN, &main)]);
        let manifest = b"Main-Class: boot.Launcher\nStart-Class: shop.Main\n";
        let boot = [
            (MANIFEST, &manifest[..]),
            ("boot/Launcher.class", &class(8)),
            ("BOOT-INF/classes/shop/Main.class", &main),
        ];
        let mut unpacked = java("boot.Launcher");
        for (path, bytes) in boot {
            unpacked = unpacked.file(path, bytes);
        }
        for service in [
            java("-Xmx1g --add-opens a/b=c -jar app.jar -version").file("app.jar", &app),
            java("-jar app.jar").file("app.jar", jar(&boot)),
            java("-cp 'absent:lib/*' shop.Main").file("lib/app.jar", &thin),
            java("--class-path=app.jar shop.Main").file("app.jar", &app),
            java("shop.Main")
                .env("CLASSPATH=app.jar")
                .file("app.jar", &app),
            java("shop.Main")
                .env("JDK_JAVA_OPTIONS=-cp app.jar")
                .file("app.jar", &app),
            java("-cp @jib-classpath-file shop.Main")
                .file("jib-classpath-file", "/srv/classes:/srv/libs/*")
                .file("classes/shop/Main.class", &main),
            unpacked,
        ] {
            table.case(service, expected);
        }
    }
    table.check();
}

#[test]
fn only_a_version_that_is_known_makes_an_error() {
    require!(Compiler);
    let mut table = Table::default();
    let new = java("-jar app.jar").file("app.jar", application(21, &[]));
    let release = "/opt/java/release";
    table.case(
        new.clone().file(release, "JAVA_VERSION=\"21.0.1\"\n"),
        Clean,
    );
    table.case(
        java_jar(&[]).file(release, "JAVA_VERSION=\"1.8.0_392\"\n"),
        TOO_NEW,
    );
    table.case(new.file(release, "JAVA_VERSION=\"next\"\n"), Clean);

    let mixed = jar(&[("other/Part.class", &class(21)), (MAIN, &class(17))]);
    let mixed = java("-cp app.jar shop.Main").file("app.jar", mixed);
    table.case(mixed, Warning("abi-mismatch", "shop.Main"));
    let shadowed = java("-cp .:app.jar shop.Main").file("app.jar", application(21, &[]));
    table.case(shadowed.file(MAIN, class(17)), Clean);

    let mut preview = class(16);
    preview[4..6].fill(0xff);
    table.case(java("shop.Main").file(MAIN, preview), TOO_NEW);
    table.check();
}

#[test]
fn a_damaged_jar_is_passed_over() {
    require!(Compiler);
    let mut table = Table::default();
    let library = Elf::default().library("libstore.so");
    let whole = application(21, &[("libstore.so", &library)]);
    for length in [0, 3, 9, whole.len() / 2, whole.len() - 30] {
        table.case(
            java_jar(&[]).file("lib/dependency.jar", &whole[..length]),
            Clean,
        );
    }
    let odd = jar(&[
        ("../../libx.so", b"text"),
        ("liby.so", b""),
        (MAIN, b"\xca\xfe"),
    ]);
    table.case(java_jar(&[]).file("lib/dependency.jar", odd), Clean);
    table.check();
}

#[test]
fn the_jni_build_that_fits_must_load() {
    require!(Compiler);
    let mut table = Table::default();
    let store = Elf::needing(&["libjvm.so", "libpack.so.1"]).library("libstore.so");
    let pack = Elf::default().library("libpack.so.1");
    let lacking = Error("missing-library", "libpack.so.1");
    let may_lack = Warning("missing-library", "libpack.so.1");

    let own = java_jar(&[("libstore.so", &store)]);
    table.case(own.clone().file("/usr/lib/libpack.so.1", &pack), Clean);
    table.case(own, lacking);
    table.case(
        java_jar(&[("libstore.so", &store), ("libpack.so.1", &pack)]),
        Clean,
    );

    // A dependency may do without its library.
    let dependency = jar(&[("libstore.so", &store)]);
    table.case(
        java_jar(&[]).file("lib/dependency.jar", &dependency),
        may_lack,
    );
    table.case(java_jar(&[]).file("lib/unused.jar", &dependency), Clean);
    table.case(
        java_jar(&[("libstore.so", &store), ("org/db/Store.class", &class(8))]),
        may_lack,
    );
    let boot = jar(&[
        (MANIFEST, b"Main-Class: shop.Main\nStart-Class: shop.App\n"),
        (MAIN, &class(17)),
        ("BOOT-INF/lib/store.jar", &dependency),
    ]);
    table.case(java("-jar app.jar").file("app.jar", boot), may_lack);
    table.check();
}

#[test]
fn of_several_jni_builds_one_must_fit() {
    require!(Compiler);
    let mut table = Table::default();
    let native = Elf::default().library("libstore.so");
    let for_bsd = Elf {
        flags: vec!["-nostdlib".to_owned()],
        ..Elf::needing(&["libc.so.7"])
    };
    let for_bsd = for_bsd.library("libstore.so");
    let for_arm = Elf {
        machine: Some(AARCH64),
        ..Elf::default()
    };
    let for_arm = for_arm.library("libstore.so");
    let others = [
        ("bsd/libstore.so", &*for_bsd),
        ("libstore_aarch_64.so", &*for_arm),
    ];
    let fitting = ("libstore_x86_64.so", &*native);

    table.case(java_jar(&others), Error("wrong-platform", "libstore.so"));
    table.case(java_jar(&[others[0], others[1], fitting]), Clean);
    table.case(
        java_jar(&others).file("lib/dependency.jar", jar(&[fitting])),
        Clean,
    );
    let in_dependency = java_jar(&[]).file("lib/dependency.jar", jar(&others));
    table.case(in_dependency, Warning("wrong-platform", "libstore.so"));
    table.check();
}

/// An application on a shared runtime of this release, with these `configProperties`.
fn dotnet(release: u8, properties: &str) -> Service {
    let runtime = format!("/opt/dotnet/shared/Microsoft.NETCore.App/{release}.0.1/libcoreclr.so");
    Service::on(Image::new(&[""]), "/opt/dotnet/dotnet app.dll")
        .file("/opt/dotnet/dotnet", Elf::default().program())
        .file(&runtime, coreclr())
        .file("app.dll", "MZ")
        .file(
            "app.runtimeconfig.json",
            runtime_config(release, properties),
        )
}

fn coreclr() -> Bytes {
    holding("libcoreclr.so", &["libicuuc.so", "libicui18n.so"])
}

fn runtime_config(release: u8, properties: &str) -> String {
    format!(
        r#"{{"runtimeOptions": {{"tfm": "net{release}.0", "configProperties": {{{properties}}}}}}}"#
    )
}

fn with_library(service: Service, name: &str) -> Service {
    service.file(&format!("/usr/lib/{name}"), Elf::default().library(name))
}

#[test]
fn dotnet_needs_icu() {
    require!(Compiler);
    let mut table = Table::default();
    let self_contained = Service::on(Image::new(&[""]), "/srv/app")
        .file("app", Elf::default().program())
        .file("app.dll", "MZ")
        .file("libcoreclr.so", coreclr())
        .file("app.runtimeconfig.json", runtime_config(8, ""));
    for service in [dotnet(8, ""), self_contained] {
        table.case(service.clone(), NO_ICU);
        let half = with_library(service, "libicuuc.so.72");
        table.case(half.clone(), Error("missing-plugin", "libicui18n"));
        table.case(with_library(half, "libicui18n.so.72"), Clean);
    }
    table.check();
}

#[test]
fn dotnet_does_without_icu_where_it_is_invariant() {
    require!(Compiler);
    let mut table = Table::default();
    let on = r#""System.Globalization.Invariant": true"#;
    let off = r#""System.Globalization.Invariant": false"#;
    table.case(dotnet(8, on), Clean);
    table.case(dotnet(8, "").env(&format!("{INVARIANT}=True")), Clean);
    table.case(dotnet(8, "").env(&format!("{INVARIANT}=0")), NO_ICU);
    table.case(dotnet(8, off).env(&format!("{INVARIANT}=1")), NO_ICU);
    table.case(dotnet(9, off).env(&format!("{INVARIANT}=1")), Clean);
    table.case(dotnet(9, on).env(&format!("{INVARIANT}=false")), NO_ICU);
    table.case(
        dotnet(8, r#""System.Globalization.AppLocalIcu": "72.1""#),
        Clean,
    );
    table.check();
}
