//! Commands that end in a runtime whose code is not followed.

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::files::Files;
use crate::support::image::Image;
use crate::support::linter::{Linter, layoutlint};

fn lint(scratch: &Scratch, command: &[&str], files: &[&str]) -> Linter {
    let program = Elf::default().program();
    let mut layer = Files::new()
        .file(&command[0][1..], &program)
        .file("usr/bin/node", &program);
    for file in files {
        layer = layer.file(file, "text");
    }
    let image = Image::new(command).layer(layer.with_parents());
    layoutlint(&["image", &image.layout(scratch)])
}

#[test]
fn the_file_that_a_runtime_is_told_to_run_must_be_there() {
    require!(Compiler);
    for (command, file) in [
        (
            "/usr/bin/node --title x --max-old-space-size=9 /app/main.js",
            "app/main.js",
        ),
        ("/usr/bin/node app/main", "app/main.js"),
        ("/usr/bin/node app/main", "app/main/index.js"),
        ("/usr/bin/node app/main", "app/main/package.json"),
        ("/usr/bin/node --import tsx app/main.js", "app/main.ts"),
        ("/usr/bin/ruby3.1 -I lib -rjson app/main.rb", "app/main.rb"),
        ("/usr/bin/php8.2 -d a=b -f app/main.php", "app/main.php"),
        (
            "/usr/bin/java -cp x -jar -Xmx1g app/main.jar",
            "app/main.jar",
        ),
        (
            "/usr/bin/dotnet exec --depsfile x app/main.dll",
            "app/main.dll",
        ),
    ] {
        let scratch = Scratch::new();
        let words: Vec<&str> = command.split(' ').collect();
        let broken = lint(&scratch, &words, &[]);
        broken.run().exits(1);
        broken.report().assert_only("cannot-start", "app/main");
        lint(&scratch, &words, &[file]).report().assert_clean();
    }
}

#[test]
fn a_launcher_runs_the_assembly_of_its_name() {
    require!(Compiler);
    let scratch = Scratch::new();
    let settings = "app/Shop.runtimeconfig.json";
    lint(&scratch, &["/app/Shop"], &[settings])
        .report()
        .assert_only("cannot-start", "Shop.dll");
    lint(&scratch, &["/app/Shop"], &[settings, "app/Shop.dll"])
        .args(&["--strict"])
        .run()
        .exits(0)
        .prints(&["the .NET code", "is not followed"]);
}

#[test]
fn an_operand_that_may_name_no_file_is_not_looked_for() {
    require!(Compiler);
    for command in [
        "/usr/bin/node -e main",
        "/usr/bin/node --eval=code main",
        "/usr/bin/node --option-of-a-later-release main",
        "/usr/bin/ruby -S rake",
        "/usr/bin/php -S 0.0.0.0:80",
        "/usr/bin/java -cp lib shop.Main",
        "/usr/bin/dotnet run",
    ] {
        let words: Vec<&str> = command.split(' ').collect();
        lint(&Scratch::new(), &words, &[]).report().assert_clean();
    }
}

#[test]
fn a_mount_or_an_earlier_step_may_bring_the_file() {
    require!(Compiler);
    let scratch = Scratch::new();
    lint(&scratch, &["/usr/bin/node", "/app/main.js"], &[])
        .args(&["--mount", "/app"])
        .report()
        .assert_clean();
    for script in [
        "echo 1 > /main.js; exec node /main.js",
        "echo 1 > /main.js; node /main.js && node /build.js",
        "node /build.js && node /main.js",
    ] {
        lint(&scratch, &["/usr/bin/sh", "-ec", script], &["build.js"])
            .report()
            .assert_clean();
    }
    lint(
        &scratch,
        &["/usr/bin/sh", "-ec", "node /main.js; node /build.js"],
        &["build.js"],
    )
    .report()
    .assert_only("cannot-start", "main.js");
}
