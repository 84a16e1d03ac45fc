//! Holds the reading of device code to NVIDIA's own tool.

use std::collections::BTreeSet;

use crate::store;
use crate::support::linter::layoutlint;
use crate::support::{Scratch, host};

#[test]
#[ignore = "needs a package index"]
fn the_images_of_published_wheels_are_those_that_cuobjdump_lists() {
    let scratch = Scratch::new();
    let unpack = |wheel: &str| {
        let folder = scratch.path("wheel");
        host::succeed(host::command(host::python()).args(["-m", "zipfile", "-e", wheel, &folder]));
        folder
    };
    let tool =
        unpack(&store::wheel("nvidia-cuda-cuobjdump==13.4.92")) + "/nvidia/cu13/bin/cuobjdump";
    host::succeed(host::command("chmod").args(["+x", &tool]));
    for (pin, library) in [
        (
            "nvidia-nvjpeg-cu12==12.4.0.76",
            "nvidia/nvjpeg/lib/libnvjpeg.so.12",
        ),
        (
            "nvidia-nvjpeg==13.2.3.58",
            "nvidia/cu13/lib/libnvjpeg.so.13",
        ),
    ] {
        let wheel = store::wheel(pin);
        let dump = host::command(&tool)
            .args(["-all", &format!("{}/{library}", unpack(&wheel))])
            .output()
            .unwrap();
        let (mut listed, mut kind) = (BTreeSet::new(), "");
        for line in String::from_utf8(dump.stdout).unwrap().lines() {
            match line.strip_prefix("arch = sm") {
                Some(capability) => drop(listed.insert(format!("{kind}{capability}"))),
                None if line.starts_with("Fatbin") => {
                    kind = if line.contains("ptx") {
                        "compute"
                    } else {
                        "sm"
                    }
                }
                None => {}
            }
        }
        // No release has code for a K80, so the finding says what the library holds.
        let text = layoutlint(&["wheel", &wheel, "--gpu", "sm_37"])
            .run()
            .exits(1)
            .stdout;
        let held = text
            .lines()
            .find_map(|line| line.trim().strip_prefix("holds"))
            .unwrap();
        assert_eq!(
            held.split_whitespace()
                .map(str::to_owned)
                .collect::<BTreeSet<_>>(),
            listed,
            "{pin}"
        );
    }
}
