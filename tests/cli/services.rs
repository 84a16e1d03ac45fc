//! The way from an image's command into its Python application.

use serde::Deserialize;

use crate::support::Scratch;
use crate::support::elf::Elf;
use crate::support::linter::layoutlint;
use crate::support::service::Expected::{Clean, Error, Unchecked};
use crate::support::service::{MAYBE_NO_STOCK, NO_STOCK, SHOP, SITE, Service, Table};

/// Unknown keys are refused, so that none can be added to the catalog without a test.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Catalog {
    launcher: Vec<Launcher>,
    runner: Vec<Runner>,
    framework: Vec<toml::Table>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Launcher {
    names: Vec<String>,
    subcommands: Vec<String>,
    flags: Vec<String>,
    app_options: Vec<String>,
    has_no_operand: bool,
    app_variable: Option<String>,
    default_files: Vec<String>,
    default_overrides: Vec<String>,
    default_attribute: Option<String>,
    files: Option<String>,
    package_module: Option<String>,
    runs_script: bool,
    module_flags: Vec<String>,
    program_flags: Vec<String>,
    folder_options: Vec<String>,
    base_options: Vec<String>,
    chdir_options: Vec<String>,
    keeps_folder: bool,
    class_options: Vec<String>,
    class_modules: std::collections::BTreeMap<String, String>,
    config_options: Vec<String>,
    config_file: Option<String>,
    options_variable: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Runner {
    name: String,
    subcommand: String,
    flags: Vec<String>,
    module_flags: Vec<String>,
    unfollowed_options: Vec<String>,
    unfollowed_variables: Vec<String>,
    inline_mark: String,
    project_file: String,
    environment: String,
    environment_variable: String,
    no_install_flag: String,
    no_install_variable: String,
}

fn catalog() -> Catalog {
    toml::from_str(include_str!("../../src/catalog/data/launchers.toml")).unwrap()
}

/// A word that the glob matches.
fn example_of(glob: &str) -> String {
    glob.replace("[-_]", "_").replace('*', "x")
}

impl Launcher {
    /// Its script with these words.
    fn given(&self, words: &str) -> Service {
        let subcommand = self.subcommands.first().map_or("", String::as_str);
        Service::new(&format!("{} {subcommand} {words}", self.names[0]))
            .with_launcher(&self.names[0])
    }

    /// The words that name this application.
    fn naming(&self, application: &str) -> String {
        if self.has_no_operand {
            return format!("{} {application} work", self.app_options[0]);
        }
        application.to_owned()
    }

    fn naming_shop(&self) -> String {
        self.naming(if self.runs_script {
            "shop.py"
        } else {
            "shop:app"
        })
    }

    fn shop_after(&self, options: &str) -> Service {
        self.given(&format!("{options} {}", self.naming_shop()))
    }
}

#[test]
fn every_launcher_leads_into_its_application() {
    require!(Compiler);
    let mut table = Table::default();
    for launcher in catalog().launcher {
        let shop = launcher.shop_after("--port 80").file("shop.py", SHOP);
        table.twins(shop, NO_STOCK, "stock.py");
        let mut subcommands = launcher.subcommands.clone();
        subcommands.resize(subcommands.len().max(1), String::new());
        for name in &launcher.names {
            for subcommand in &subcommands {
                let command = format!("python3 -m {name} {subcommand} {}", launcher.naming_shop());
                let service = Service::new(&command).with_launcher(name);
                table.case(service.file("shop.py", SHOP), NO_STOCK);
            }
        }
        let absent = if launcher.runs_script {
            Error("missing-runtime-file", "shop.py")
        } else {
            Error("missing-module", "shop")
        };
        table.case(launcher.shop_after(""), absent);
        table.case(launcher.shop_after("--version"), Clean);
    }
    table.check();
}

#[test]
fn a_flag_of_a_launcher_takes_no_value() {
    require!(Compiler);
    let mut table = Table::default();
    for launcher in catalog().launcher {
        for flag in launcher.flags.iter().map(|glob| example_of(glob)) {
            if launcher.program_flags.contains(&flag) || launcher.module_flags.contains(&flag) {
                continue;
            }
            table.case(launcher.shop_after(&flag).file("shop.py", SHOP), NO_STOCK);
        }
        for flag in &launcher.program_flags {
            table.case(launcher.shop_after(flag).file("shop.py", SHOP), Unchecked);
        }
        for flag in &launcher.module_flags {
            let service = launcher.given(&format!("{flag} shop"));
            table.twins(service.file("shop/__main__.py", SHOP), NO_STOCK, "stock.py");
        }
    }
    table.check();
}

#[test]
fn every_way_to_name_an_application_is_read() {
    require!(Compiler);
    let mut table = Table::default();
    for launcher in catalog().launcher {
        for option in &launcher.app_options {
            let service = launcher.given(&format!("{option} shop:app"));
            table.case(service.file("shop.py", SHOP), NO_STOCK);
        }
        if let Some(variable) = &launcher.app_variable {
            let service = launcher.given("").file("shop.py", SHOP);
            table.case(
                service.clone().env(&format!("{variable}=shop:app")),
                NO_STOCK,
            );
            table.case(service, Unchecked);
        }
        for file in &launcher.default_files {
            table.case(launcher.given("").file(file, SHOP), NO_STOCK);
        }
        for file in &launcher.default_overrides {
            let service = launcher.given("").file(&launcher.default_files[0], SHOP);
            table.case(service.file(file, ""), MAYBE_NO_STOCK);
            let named = launcher.shop_after("").file("shop.py", SHOP);
            table.case(named.file(file, ""), NO_STOCK);
        }
        if let Some(name) = &launcher.default_attribute {
            let service = launcher.given("shop");
            table.case(
                service.clone().file("shop.py", format!("{name} = 1")),
                Clean,
            );
            table.case(service.file("shop.py", ""), Error("missing-name", "app"));
        }
        if let Some(inner) = &launcher.package_module {
            let package = launcher
                .given(&launcher.naming("shop"))
                .file(&format!("shop/{inner}.py"), SHOP);
            table.twins(
                package.clone().file("shop/__init__.py", ""),
                NO_STOCK,
                "stock.py",
            );
            table.case(package.file("shop/__init__.py", "app = 1"), Clean);
            let dotted = launcher.given(&launcher.naming("shop.app"));
            table.twins(dotted.file("shop.py", SHOP), NO_STOCK, "stock.py");
        }
        if !launcher.runs_script {
            check_files(&launcher, &mut table);
        }
    }
    table.check();
}

/// An application that is named by its file, within a package.
fn check_files(launcher: &Launcher, table: &mut Table) {
    let package = launcher
        .given(&launcher.naming("src/shop/web.py:app"))
        .file("src/shop/__init__.py", "")
        .file("src/shop/web.py", SHOP);
    match launcher.files.as_deref() {
        Some("in-package") => table.twins(package, NO_STOCK, "src/stock.py"),
        Some(_) => table.twins(package, NO_STOCK, "src/shop/stock.py"),
        None => table.case(package, Error("missing-module", "src/shop/web")),
    }
}

#[test]
fn the_options_of_a_launcher_move_its_search() {
    require!(Compiler);
    let mut table = Table::default();
    for launcher in catalog().launcher {
        let moving = launcher.base_options.iter().chain(&launcher.chdir_options);
        for option in moving.chain(&launcher.folder_options) {
            let service = launcher
                .shop_after(&format!("{option}=src"))
                .file("src/shop.py", SHOP);
            table.twins(service.clone(), NO_STOCK, "src/stock.py");
            let keeps_folder = launcher.keeps_folder || launcher.folder_options.contains(option);
            let expected = if keeps_folder { Clean } else { NO_STOCK };
            table.case(service.file("stock.py", ""), expected);
        }
        for option in &launcher.class_options {
            let service = launcher
                .shop_after(&format!("{option} fast.Worker"))
                .file("shop.py", "app = 1");
            table.case(service.clone().file("fast.py", "Worker = 1"), Clean);
            table.case(service, Error("missing-module", "fast"));
        }
        for (short, module) in &launcher.class_modules {
            let service = launcher
                .shop_after(&format!("{} {short}", launcher.class_options[0]))
                .file("shop.py", "app = 1");
            let absent = Error("missing-module", module.clone().leak());
            table.twins(service, absent, &format!("{SITE}/{module}.py"));
        }
    }
    table.check();
}

#[test]
fn settings_that_are_not_followed_leave_a_warning() {
    require!(Compiler);
    let mut table = Table::default();
    for launcher in catalog().launcher {
        let shop = launcher.shop_after("").file("shop.py", SHOP);
        for option in &launcher.config_options {
            let service = launcher.shop_after(&format!("{option} own.conf"));
            table.case(service.file("shop.py", SHOP), MAYBE_NO_STOCK);
        }
        if let Some(file) = &launcher.config_file {
            table.case(shop.clone().file(file, ""), MAYBE_NO_STOCK);
        }
        if let Some(variable) = &launcher.options_variable {
            table.case(shop.env(&format!("{variable}=x")), MAYBE_NO_STOCK);
        }
    }
    table.check();
}

fn launched(command: &str) -> Service {
    Service::new(command).with_launcher(command.split(' ').next().unwrap())
}

#[test]
fn command_lines_as_people_write_them() {
    require!(Compiler, PlainShell);
    let mut table = Table::default();
    for command in [
        "gunicorn -w4 -b :80 --access-logfile - 'shop:app(debug=True)'",
        "hypercorn asgi:shop:app",
        "celery -Ashop worker -Q high",
        "flask --app=shop run -h 0.0.0.0",
        "streamlit run shop.py -- --version",
        "torchrun --nproc-per-node=2 shop.py -m large --help",
    ] {
        table.twins(
            launched(command).file("shop.py", SHOP),
            NO_STOCK,
            "stock.py",
        );
    }
    let scripted = Service::new("sh -c 'exec uvicorn shop:app --port ${PORT:-80}'");
    let scripted = scripted.with_shell().with_launcher("uvicorn");
    table.twins(scripted.file("shop.py", SHOP), NO_STOCK, "stock.py");

    // A script's own folder is searched, and the working folder is not.
    let train = launched("torchrun bin/train.py").file("bin/train.py", SHOP);
    table.twins(train.file("stock.py", ""), NO_STOCK, "bin/stock.py");
    // A working folder that is a package makes the application one of its modules.
    let inner = launched("granian web:app").file("web.py", "from . import stock\napp = 1");
    table.case(inner.file("__init__.py", "").file("stock.py", ""), Clean);

    let native = launched("uvicorn shop:app").file(
        "shop.py",
        "import ctypes\napp = ctypes.CDLL('libgomp.so.1')",
    );
    let library = Elf::default().library("libgomp.so.1");
    table.case(native.clone().file("/usr/lib/libgomp.so.1", library), Clean);
    table.case(native, Error("missing-library", "libgomp.so.1"));

    table.case(launched("streamlit hello"), Clean);
    table.case(launched("gunicorn --proxy-protocol v2 shop:app"), Unchecked);
    table.case(launched("uvicorn --new-flag shop:app"), Unchecked);
    table.check();
}

#[test]
fn djangos_settings_and_its_installed_apps_are_imported() {
    require!(Compiler);
    let modules: Vec<_> = catalog()
        .framework
        .into_iter()
        .map(|entry| entry["module"].clone())
        .collect();
    assert_eq!(
        modules,
        ["django.conf".into()],
        "each framework needs its cases"
    );
    let manage = "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'shop.settings')\nimport django.conf";
    let project = Service::new("python3 manage.py runserver")
        .file(&format!("{SITE}/django/conf.py"), "")
        .file("manage.py", manage)
        .file("shop/__init__.py", "");
    let mut table = Table::default();
    table.twins(
        project.clone(),
        Error("missing-module", "shop.settings"),
        "shop/settings.py",
    );
    let project = project.file("shop/settings.py", "");
    table.twins(
        project.clone().env("DJANGO_SETTINGS_MODULE=shop.live"),
        Error("missing-module", "shop.live"),
        "shop/live.py",
    );
    for (app, file) in [
        ("stock", "stock.py"),
        ("stock.apps.StockConfig", "stock/apps.py"),
    ] {
        let settings = format!("INSTALLED_APPS = ['shop']\nINSTALLED_APPS += ['{app}']");
        table.twins(
            project.clone().file("shop/settings.py", settings),
            NO_STOCK,
            file,
        );
    }
    let database = "INSTALLED_APPS = ['django.contrib.contenttypes']
DATABASES = {'default': {'ENGINE': 'django.db.backends.stocked'}}";
    let stored = project
        .clone()
        .file("shop/settings.py", database)
        .file(&format!("{SITE}/django/contrib/contenttypes.py"), "")
        .file(&format!("{SITE}/django/db/backends/stocked/base.py"), SHOP);
    table.twins(stored, NO_STOCK, "stock.py");
    let wrapped = project
        .clone()
        .file("shop/settings.py", "MIDDLEWARE = ['stock.Count']")
        .file(&format!("{SITE}/django/core/wsgi.py"), "");
    table.case(wrapped.clone(), Clean);
    let served = wrapped.file("manage.py", format!("{manage}, django.core.wsgi"));
    table.twins(served, NO_STOCK, "stock.py");
    let without_django = project
        .file("manage.py", "")
        .env("DJANGO_SETTINGS_MODULE=gone");
    table.case(without_django, Clean);
    table.check();
}

fn with_venv(service: Service, folder: &str) -> Service {
    service
        .file(&format!("{folder}/pyvenv.cfg"), "home = /usr/bin\n")
        .link(&format!("{folder}/bin/python"), "/usr/bin/python3.11")
        .file(
            &format!("{folder}/lib/python3.11/site-packages/idle.py"),
            "",
        )
}

impl Runner {
    fn outside_project(&self, words: &str) -> Service {
        Service::new(&format!("{} {} {words}", self.name, self.subcommand))
            .file(&format!("/usr/bin/{}", self.name), Elf::default().program())
            .file("shop.py", SHOP)
    }

    fn without_environment(&self, words: &str) -> Service {
        self.outside_project(&format!("{} {words}", self.no_install_flag))
            .file(&self.project_file, "")
    }

    fn given(&self, words: &str) -> Service {
        with_venv(self.without_environment(words), &self.environment)
    }
}

#[test]
fn a_runner_starts_its_command_in_the_projects_environment() {
    require!(Compiler);
    let mut table = Table::default();
    for runner in catalog().runner {
        let stock = format!(
            "{}/lib/python3.11/site-packages/stock.py",
            runner.environment
        );
        table.twins(runner.given("shop.py"), NO_STOCK, &stock);
        table.twins(runner.given("python shop.py"), NO_STOCK, &stock);
        table.case(runner.given("serve"), Error("cannot-start", "serve"));
        for flag in &runner.flags {
            let application = if runner.module_flags.contains(flag) {
                "shop"
            } else {
                "shop.py"
            };
            table.case(
                runner.given(&format!("{} {application}", example_of(flag))),
                NO_STOCK,
            );
        }
        let elsewhere = with_venv(runner.without_environment("shop.py"), "/opt/env");
        let variable = format!("{}=/opt/env", runner.environment_variable);
        table.case(elsewhere.env(&variable), NO_STOCK);
        let active = with_venv(runner.outside_project("shop.py"), "/opt/env");
        table.case(active.env("VIRTUAL_ENV=/opt/env"), NO_STOCK);

        let installing = with_venv(runner.outside_project("shop.py"), &runner.environment)
            .file(&runner.project_file, "");
        let variable = format!("{}=1", runner.no_install_variable);
        table.case(installing.clone().env(&variable), NO_STOCK);
        table.case(installing, MAYBE_NO_STOCK);
    }
    table.check();
}

#[test]
fn an_environment_that_a_runner_makes_itself_is_a_gap() {
    require!(Compiler);
    let mut table = Table::default();
    for runner in catalog().runner {
        for option in &runner.unfollowed_options {
            table.case(
                runner.given(&format!("{}=x shop.py", example_of(option))),
                Unchecked,
            );
        }
        for variable in &runner.unfollowed_variables {
            table.case(
                runner.given("shop.py").env(&format!("{variable}=x")),
                Unchecked,
            );
        }
        let inline = format!(
            "{}\n# dependencies = ['stock']\n# ///\n{SHOP}",
            runner.inline_mark
        );
        table.case(runner.given("shop.py").file("shop.py", inline), Unchecked);
        table.case(runner.without_environment("shop.py"), Unchecked);
        table.case(runner.outside_project("shop.py"), Unchecked);
    }
    table.check();
}

#[test]
fn an_entry_is_looked_for_in_the_working_folder() {
    require!(Compiler);
    let service = Service::new("python3").file("app/main.py", SHOP);
    let mut table = Table::default();
    for (entry, stock) in [
        ("app.main", "stock.py"),
        ("app/main.py", "app/stock.py"),
        ("/srv/app/main.py", "app/stock.py"),
    ] {
        table.twins(
            service.clone().options(&["--entry", entry]),
            NO_STOCK,
            stock,
        );
    }
    let moved = ["--entry", "main", "--workdir", "/srv/app"];
    table.twins(service.clone().options(&moved), NO_STOCK, "app/stock.py");
    table.check();

    let scratch = Scratch::new();
    layoutlint(&["image", &service.layout(&scratch), "--entry", "app/gone.py"])
        .run()
        .gives_up_on("app/gone.py");
}
