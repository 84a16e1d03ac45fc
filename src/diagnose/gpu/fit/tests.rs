use super::*;

/// `sm_90a`, `compute_80` (ISA 8.8), `zsm_80` for zstd, or an AMD target.
fn image(name: &str) -> CodeImage {
    let Some((kind, rest)) = name.split_once('_') else {
        return CodeImage::Amd(Processor::parse(name).unwrap());
    };
    let capability = Capability(rest.trim_end_matches(['a', 'f']).parse().unwrap());
    let suffix = [('a', Suffix::Architecture), ('f', Suffix::Family)]
        .into_iter()
        .find(|(letter, _)| rest.ends_with(*letter));
    let suffix = suffix.map_or(Suffix::None, |(_, suffix)| suffix);
    match kind {
        "compute" => CodeImage::Ptx {
            capability,
            suffix,
            isa: [8, 8],
            zstd: false,
        },
        _ => CodeImage::Sass {
            capability,
            suffix,
            format: [1, 7],
            zstd: kind == "zsm",
        },
    }
}

fn fit(units: &[(Embedding, &str)], gpu: &str, toolkit: &[u64]) -> Fit {
    let unit = |(placement, names): &(Embedding, &str)| Unit {
        images: names.split(' ').map(image).collect(),
        placement: *placement,
        count: 1,
        smallest: 0..0,
    };
    let catalog = Catalog::built_in().unwrap();
    let code = DeviceCode {
        units: units.iter().map(unit).collect(),
        ..DeviceCode::default()
    };
    Fit::new(
        &catalog,
        &code,
        &catalog.gpu_named(gpu).unwrap(),
        toolkit,
        false,
    )
}

fn plain(names: &str, gpu: &str) -> Fit {
    fit(&[(Embedding::Registered, names)], gpu, &[12])
}

#[test]
fn each_kind_of_image_serves_its_own_range_of_gpus() {
    for (names, code, served, refused) in [
        (
            "sm_80",
            GpuCode::Native,
            "8.0 8.6 8.9",
            "7.5 8.7 9.0 gfx942",
        ),
        ("sm_86", GpuCode::Native, "8.9", "8.0"),
        ("sm_87", GpuCode::Native, "8.7", "8.9"),
        ("sm_90a", GpuCode::Native, "9.0", "10.0"),
        ("sm_100f", GpuCode::Native, "10.0 10.3", "12.0"),
        ("compute_80", GpuCode::Jit, "8.0 8.7 12.0", "7.5"),
        ("compute_100f", GpuCode::Jit, "10.3", "11.0 12.0"),
        ("compute_120a", GpuCode::Jit, "12.0", "12.1"),
        ("gfx1030", GpuCode::Native, "gfx1030", "gfx1031 8.0"),
        (
            "gfx90a:xnack+",
            GpuCode::Native,
            "gfx90a:xnack+",
            "gfx90a gfx90a:xnack-",
        ),
        ("gfx9-generic", GpuCode::Native, "gfx906", "gfx908 gfx90a"),
        (
            "gfx11-generic",
            GpuCode::Native,
            "gfx1100 gfx1154",
            "gfx1170",
        ),
        (
            "gfx11-7-generic",
            GpuCode::Native,
            "gfx1170 gfx1171 gfx1172",
            "gfx1100 gfx1151",
        ),
        ("gfx12-generic", GpuCode::Native, "gfx1201", "gfx1250"),
        (
            "gfx12-5-generic",
            GpuCode::Native,
            "gfx1250 gfx1251",
            "gfx1200",
        ),
    ] {
        served
            .split(' ')
            .for_each(|gpu| assert_eq!(plain(names, gpu).code, code, "{names} on {gpu}"));
        refused
            .split(' ')
            .for_each(|gpu| assert_eq!(plain(names, gpu).code, GpuCode::None, "{names} on {gpu}"));
    }
}

#[test]
fn the_floor_is_that_of_the_image_which_the_driver_takes() {
    let floor = |names, gpu| plain(names, gpu).floor_for_all.clone().unwrap().reason;
    assert_eq!(floor("sm_80 compute_80", "8.6"), FloorReason::Cuda(12));
    assert_eq!(floor("sm_80 compute_80", "9.0"), FloorReason::Ptx([8, 8]));
    assert_eq!(floor("zsm_80", "8.0"), FloorReason::Zstd);
}

#[test]
fn a_linked_unit_is_linked_again_only_if_all_its_objects_fit() {
    let linked = (Embedding::Registered, "sm_80");
    let portable = (Embedding::Relocatable, "sm_80 compute_80");
    assert_eq!(fit(&[linked, portable], "9.0", &[]).code, GpuCode::Jit);
    assert_eq!(
        fit(
            &[linked, portable, (Embedding::Relocatable, "sm_80")],
            "9.0",
            &[]
        )
        .code,
        GpuCode::None
    );
}

#[test]
fn kernels_for_one_gpu_alone_are_no_gap() {
    let lacking = |second| {
        fit(
            &[
                (Embedding::Registered, "sm_75 sm_90"),
                (Embedding::Registered, second),
            ],
            "t4",
            &[],
        )
        .lacking
    };
    assert_eq!([lacking("sm_90"), lacking("sm_90a")], [1, 0]);
}

#[test]
fn orin_takes_the_code_of_its_major_from_cuda_13_2_on() {
    let on = |toolkit: &[u64]| fit(&[(Embedding::Registered, "sm_80")], "orin", toolkit);
    let found =
        [&[12, 6][..], &[13], &[13, 2]].map(|toolkit| (on(toolkit).code, on(toolkit).is_doubtful));
    assert_eq!(
        found,
        [
            (GpuCode::None, false),
            (GpuCode::None, true),
            (GpuCode::Native, false)
        ]
    );
}
