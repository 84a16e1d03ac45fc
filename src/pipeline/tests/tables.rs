//! Which test makes the entries of which table fire. A new table, or a new file of data, must be added here.

use std::collections::BTreeSet;
use std::fs;

use super::examples::{DATA, data_file};
use crate::catalog::BUILT_IN;

/// The tables of the catalog that one source file tests.
struct Tested {
    source: &'static str,
    /// Each is `FILE` for all of a file, `FILE: TABLE TABLE`, or `TABLE` for one that a project's catalog may have too.
    tables: &'static [&'static str],
}

const TESTED: &[Tested] = &[
    Tested {
        source: "tests/cli/managed.rs",
        tables: &["managed.toml: java dotnet"],
    },
    Tested {
        source: "tests/cli/modules.rs",
        tables: &["module-hosts.toml: php nginx"],
    },
    Tested {
        source: "tests/cli/addons.rs",
        tables: &["addons.toml: addons"],
    },
    Tested {
        source: "src/pipeline/tests/languages.rs",
        tables: &["languages.toml: language"],
    },
    Tested {
        source: "src/pipeline/tests/callers.rs",
        tables: &["caller"],
    },
    Tested {
        source: "src/pipeline/tests/cpus.rs",
        tables: &["cpus.toml: cpu extension"],
    },
    Tested {
        source: "src/pipeline/tests/hosts.rs",
        tables: &["host"],
    },
    Tested {
        source: "src/pipeline/tests/libraries.rs",
        tables: &["family", "runtime", "coexist", "driver", "provider", "cuda"],
    },
    Tested {
        source: "src/pipeline/tests/stacks.rs",
        tables: &["runtime-files.toml: stack"],
    },
    Tested {
        source: "src/pipeline/tests/device_code.rs",
        tables: &[
            "gpu",
            "kernels",
            "device-code.toml: ptx sass-formats zstd-driver generic off-by-default build",
        ],
    },
    Tested {
        source: "src/pipeline/tests/python.rs",
        tables: &[
            "package",
            "numpy.toml: abi package imports-api gives-up oldest message",
            "stand-ins.toml: stand-in load-helpers function-registrars",
        ],
    },
    Tested {
        source: "src/pipeline/tests/wheels.rs",
        tables: &[
            "backends.toml: backend",
            "module-folders.toml: folder",
            "platforms.toml: library manylinux named-versions",
        ],
    },
    Tested {
        source: "src/pipeline/tests/programs.rs",
        tables: &[
            "programs.toml: shells bash-like dash-mark pipefail-mark conda from-driver starter by-product",
            "programs.toml: read-only harmless accounting permitting creating removing elevating writer",
        ],
    },
    Tested {
        source: "src/catalog/gpus.rs",
        tables: &["device-code.toml: noise named-in-full qualifiers"],
    },
    Tested {
        source: "src/catalog/platform.rs",
        tables: &["libc-symbols.txt"],
    },
    Tested {
        source: "src/catalog/python_api.rs",
        tables: &["python-api.txt"],
    },
    Tested {
        source: "src/probe/driver.rs",
        tables: &["probe.toml: gpu-driver"],
    },
    Tested {
        source: "tests/cli/deployment.rs",
        tables: &["programs.toml: file-variables"],
    },
    Tested {
        source: "tests/cli/gpu_hosts.rs",
        tables: &["gpu-hosts.toml: gpu-host"],
    },
    Tested {
        source: "tests/cli/hosts.rs",
        tables: &["plugin-lists.toml: list"],
    },
    Tested {
        source: "tests/cli/nvidia.rs",
        tables: &["nvidia.toml: toolkit-variables moved driver container release major"],
    },
    Tested {
        source: "tests/cli/packaging.rs",
        tables: &["modules.toml"],
    },
    Tested {
        source: "tests/cli/probe_calls.rs",
        tables: &["call"],
    },
    Tested {
        source: "tests/cli/services.rs",
        tables: &["launchers.toml: launcher runner framework"],
    },
];

/// As `FILE`, `FILE: TABLE` or `TABLE`, one at a time.
fn listed() -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for line in TESTED.iter().flat_map(|tested| tested.tables) {
        match line.split_once(": ") {
            Some((file, tables)) => {
                all.extend(tables.split(' ').map(|table| format!("{file}: {table}")))
            }
            None => all.extend([(*line).to_owned()]),
        }
    }
    all
}

/// The tables of the data, each spelled as the list would have it.
fn present(listed: &BTreeSet<String>) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for file in fs::read_dir(DATA).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        if listed.contains(&file) || !file.ends_with(".toml") {
            all.insert(file);
            continue;
        }
        let is_common = BUILT_IN.iter().any(|(name, _)| *name == file);
        for table in data_file(&file).as_table().unwrap().keys() {
            all.insert(if is_common {
                table.clone()
            } else {
                format!("{file}: {table}")
            });
        }
    }
    all
}

#[test]
fn every_table_of_the_catalog_has_its_test() {
    let listed = listed();
    let present = present(&listed);
    let untested = Vec::from_iter(present.difference(&listed));
    assert!(
        untested.is_empty(),
        "write a test that makes each entry of {untested:?} fire, and list it in TESTED"
    );
    let gone = Vec::from_iter(listed.difference(&present));
    assert!(gone.is_empty(), "the catalog has no {gone:?}");
    for Tested { source, .. } in TESTED {
        let code = fs::read_to_string(format!("{}/{source}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(code.contains("#[test]"), "{source} has no test");
    }
}
