//! The modules that PHP's and nginx's configuration names.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, Report, Severity, layoutlint};
use crate::support::sample::{self, LIBRARY};

const SCAN: &str = "etc/php/8.2/cli/conf.d";
const EXTENSIONS: &str = "usr/lib/php/20220829";

/// A program that exports `function` and holds `strings`.
fn program(function: &str, strings: &[&str]) -> Elf {
    let mut source = "void *opener = dlopen;\n".to_owned();
    for (index, string) in strings.iter().enumerate() {
        source += &format!("const char string{index}[] = {string:?};\n");
    }
    Elf {
        defines: vec![function.to_owned()],
        flags: vec!["-rdynamic".to_owned()],
        source,
        ..Elf::default()
    }
}

fn php_with(scan: &str, extensions: &str) -> Files {
    let php = program(
        "php_load_extension",
        &[&format!("/{scan}"), &format!("/{extensions}")],
    );
    Files::new().file("usr/bin/php", php.program())
}

fn php() -> Files {
    php_with(SCAN, EXTENSIONS)
}

fn nginx() -> Files {
    let help = "  -p prefix     : set prefix path (default: /usr/share/nginx/)\n  \
                -c filename   : set configuration file (default: /etc/nginx/nginx.conf)\n";
    Files::new().file(
        "usr/bin/nginx",
        program("ngx_add_module", &[help]).program(),
    )
}

fn lint(scratch: &Scratch, command: &[&str], files: &Files) -> Linter {
    let image = Image::new(command).layer(files.clone().with_parents());
    layoutlint(&["image", &image.layout(scratch)])
}

fn report(command: &[&str], files: &Files) -> Report {
    lint(&Scratch::new(), command, files).report()
}

#[track_caller]
fn assert_error(report: &Report, rule: &str, name: &str) {
    assert_eq!(report.assert_only(rule, name).severity, Severity::Error);
}

#[test]
fn an_extension_must_load_in_each_layout_of_php() {
    require!(Compiler);
    let official = "usr/local/lib/php/extensions/no-debug-non-zts-20240924";
    for (scan, extensions) in [(SCAN, EXTENSIONS), ("usr/local/etc/php/conf.d", official)] {
        let files = php_with(scan, extensions).file(&format!("{scan}/gmp.ini"), "extension=gmp\n");
        assert_error(&report(&["php"], &files), "missing-plugin", "gmp.so");
        let gmp = Elf::needing(&[LIBRARY]).library("gmp.so");
        let files = files.file(&format!("{extensions}/gmp.so"), gmp);
        assert_error(&report(&["php"], &files), "missing-library", LIBRARY);
        lint(&Scratch::new(), &["php"], &files)
            .run()
            .prints(&["gmp.ini names it"]);
        let files = files.file(&format!("usr/lib/{LIBRARY}"), sample::library());
        report(&["php"], &files).assert_clean();
    }
}

#[test]
fn php_ini_is_read_as_php_reads_it() {
    require!(Compiler);
    let with = |text: &str| {
        let files = php()
            .file("etc/php/8.2/cli/php.ini", text)
            .file("opt/ext/a.so", sample::library());
        report(&["php"], &files)
    };
    for healthy in [
        ";extension=absent\n",
        "extension=\n",
        "extension = \"a.so\" ; why\r\nextension_dir = '/opt/ext'\n",
        "zend_extension=/opt/ext/a.so\n",
        "[PATH=/srv]\nextension=absent\n",
        // It is within the program.
        "extension=json\n",
    ] {
        with(healthy).assert_clean();
    }
    assert_error(
        &with("[PHP]\nzend_extension=absent\n"),
        "missing-plugin",
        "absent.so",
    );
    assert_error(
        &with("extension_dir=/opt/ext\nextension=b\n"),
        "missing-plugin",
        "/opt/ext/b.so",
    );
    let unknown = with("extension_dir=${HOME}/ext\nextension=b\n");
    unknown.assert_clean();
    assert_eq!(
        unknown
            .unchecked
            .iter()
            .filter(|gap| gap.to_string().contains("php.ini"))
            .count(),
        1
    );
}

#[test]
fn options_and_variables_choose_the_files_of_php() {
    require!(Compiler);
    let scratch = Scratch::new();
    let files = php()
        .file(&format!("{SCAN}/a.ini"), "extension=usual\n")
        .file("srv/other.ini", "extension=other\n")
        .file("srv/main.php", "<?php\n");
    report(&["php", "-n", "/srv/main.php"], &files).assert_clean();
    assert_error(
        &report(&["php", "/srv/main.php", "-n"], &files),
        "missing-plugin",
        "usual.so",
    );
    assert_error(
        &report(&["php", "-nc", "/srv/other.ini"], &files),
        "missing-plugin",
        "other.so",
    );
    assert_error(
        &report(&["php", "-n", "--define", "extension=x"], &files),
        "missing-plugin",
        "x.so",
    );
    let names = |folders: &str| {
        let variable = format!("--env=PHP_INI_SCAN_DIR={folders}");
        let report = lint(&scratch, &["php"], &files).args(&[variable]).report();
        report.assert_only("missing-plugin", "other.so").names.len()
    };
    assert_eq!(names("/srv"), 1);
    assert_eq!(names(":/srv"), 2);
}

#[test]
fn a_runtime_that_is_not_the_command_gets_a_warning() {
    require!(Compiler);
    let files = php()
        .file(&format!("{SCAN}/a.ini"), "extension=absent\n")
        .file("usr/bin/other", Elf::default().program());
    let report = report(&["other"], &files);
    assert_eq!(
        report.assert_only("missing-plugin", "absent.so").severity,
        Severity::Warning
    );
}

#[test]
fn a_configuration_that_the_command_rewrites_gets_a_warning() {
    require!(Compiler);
    let files = nginx()
        .file("etc/nginx/nginx.conf", "load_module absent.so;")
        .file("bin/sh", Elf::default().program());
    let severity = |script: &str| {
        let report = report(&["/bin/sh", "-c", script], &files);
        report.assert_only("missing-plugin", "absent.so").severity
    };
    assert_eq!(severity("exec nginx"), Severity::Error);
    assert_eq!(
        severity("echo \"$CONF\" > /etc/nginx/nginx.conf; exec nginx"),
        Severity::Warning
    );
}

#[test]
fn nginx_loads_its_modules_in_order() {
    require!(Compiler);
    let stream = Elf {
        defines: vec!["ngx_stream".to_owned()],
        ..Elf::default()
    };
    let geoip = Elf {
        source: "void ngx_stream(void); void use(void) { ngx_stream(); }".to_owned(),
        ..Elf::default()
    };
    let with = |first: &str, second: &str| {
        let files = nginx()
            .file(
                "etc/nginx/nginx.conf",
                "# load_module no.so;\ninclude on/*.conf;\nevents {}\n",
            )
            .file(
                "etc/nginx/on/1.conf",
                format!("load_module modules/{first}.so;"),
            )
            .symlink("etc/nginx/on/2.conf", "/usr/share/nginx/2.conf")
            .file(
                "usr/share/nginx/2.conf",
                format!("load_module\n  \"modules/{second}.so\";"),
            )
            .file(
                "usr/share/nginx/modules/stream.so",
                stream.library("stream.so"),
            )
            .file(
                "usr/share/nginx/modules/geoip.so",
                geoip.library("geoip.so"),
            );
        report(&["nginx", "-g", "daemon off;"], &files)
    };
    with("stream", "geoip").assert_clean();
    assert_error(&with("geoip", "stream"), "undefined-symbol", "ngx_stream");
    assert_error(&with("stream", "absent"), "missing-plugin", "absent.so");
}

#[test]
fn options_choose_the_configuration_of_nginx() {
    require!(Compiler);
    let files = nginx()
        .file("etc/nginx/nginx.conf", "load_module a.so;")
        .file(
            "etc/nginx/ring.conf",
            "include ring.conf; include ring.conf;",
        )
        .file("srv/nginx.conf", "events {}")
        .file("srv/a.so", sample::library());
    let usual = report(&["nginx"], &files);
    assert_eq!(usual.problems()[0].names, ["/usr/share/nginx/a.so"]);
    report(&["nginx", "-p", "/srv"], &files).assert_clean();
    report(&["nginx", "-c/srv/nginx.conf"], &files).assert_clean();
    report(&["nginx", "-v"], &files).assert_clean();
    let global = report(&["nginx", "-p/srv", "-g", "load_module b.so;"], &files);
    assert_error(&global, "missing-plugin", "/srv/b.so");
    for unknown in ["/etc/nginx/ring.conf", "/mounted/nginx.conf"] {
        let report = report(&["nginx", "-c", unknown], &files);
        report.assert_clean();
        assert_eq!(report.unchecked.len(), 1);
    }
}

#[test]
fn a_script_does_not_take_the_kept_lines_for_the_whole_file() {
    require!(Compiler);
    for (path, status) in [
        ("app/paths.ini", 0),
        ("app/nginx.conf", 0),
        ("app/paths.env", 1),
    ] {
        let files = Files::new()
            .file("bin/sh", Elf::default().program())
            .file(path, "START=/app/absent\n");
        let command = format!("START=/app/gone; . /{path}; exec $START");
        let scratch = Scratch::new();
        let linter = lint(&scratch, &["/bin/sh", "-c", &command], &files);
        linter.run().exits(status);
    }
}
