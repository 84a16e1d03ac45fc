use super::*;
use crate::gpu::Capability;

/// `sm_90a`, `compute_80` (ISA 8.8), `zsm_80` for zstd, or an AMD target.
fn image(name: &str) -> Image {
    let Some((kind, rest)) = name.split_once('_') else { return Image::Amd(Processor::parse(name).unwrap()) };
    let capability = Capability(rest.trim_end_matches(['a', 'f']).parse().unwrap());
    let suffix = [('a', Suffix::Architecture), ('f', Suffix::Family)].into_iter().find(|(own, _)| rest.ends_with(*own));
    let suffix = suffix.map_or(Suffix::None, |(_, suffix)| suffix);
    match kind {
        "compute" => Image::Ptx { capability, suffix, isa: [8, 8], zstd: false },
        _ => Image::Sass { capability, suffix, format: [1, 7], zstd: kind == "zsm" },
    }
}

fn fit(units: &[(Placement, &str)], gpu: &str, toolkit: &[u64]) -> Fit {
    let unit = |(placement, names): &(Placement, &str)| Unit {
        images: names.split(' ').map(image).collect(),
        placement: *placement,
        count: 1,
        smallest: 0..0,
    };
    let (catalog, code) =
        (Catalog::built_in().unwrap(), DeviceCode { units: units.iter().map(unit).collect(), unread: None });
    Fit::new(&catalog, &code, &catalog.gpu_named(gpu).unwrap(), toolkit, false)
}

fn plain(names: &str, gpu: &str) -> Fit {
    fit(&[(Placement::Registered, names)], gpu, &[12])
}

#[test]
fn each_kind_of_image_serves_its_own_range_of_gpus() {
    for (names, code, served, refused) in [
        ("sm_80", Code::Native, "8.0 8.6 8.9", "7.5 8.7 9.0 gfx942"),
        ("sm_86", Code::Native, "8.9", "8.0"),
        ("sm_87", Code::Native, "8.7", "8.9"),
        ("sm_90a", Code::Native, "9.0", "10.0"),
        ("sm_100f", Code::Native, "10.0 10.3", "12.0"),
        ("compute_80", Code::Jit, "8.0 8.7 12.0", "7.5"),
        ("compute_100f", Code::Jit, "10.3", "11.0 12.0"),
        ("compute_120a", Code::Jit, "12.0", "12.1"),
        ("gfx1030", Code::Native, "gfx1030", "gfx1031 8.0"),
        ("gfx90a:xnack+", Code::Native, "gfx90a:xnack+", "gfx90a gfx90a:xnack-"),
        ("gfx9-generic", Code::Native, "gfx906", "gfx908 gfx90a"),
    ] {
        served.split(' ').for_each(|gpu| assert_eq!(plain(names, gpu).code, code, "{names} on {gpu}"));
        refused.split(' ').for_each(|gpu| assert_eq!(plain(names, gpu).code, Code::None, "{names} on {gpu}"));
    }
}

#[test]
fn the_floor_is_that_of_the_image_which_the_driver_takes() {
    let floor = |names, gpu| plain(names, gpu).floors[1].clone().unwrap().reason;
    assert_eq!(floor("sm_80 compute_80", "8.6"), Reason::Cuda(12));
    assert_eq!(floor("sm_80 compute_80", "9.0"), Reason::Ptx([8, 8]));
    assert_eq!(floor("zsm_80", "8.0"), Reason::Zstd);
}

#[test]
fn a_linked_unit_is_linked_again_only_if_all_its_objects_fit() {
    let (linked, portable) = ((Placement::Registered, "sm_80"), (Placement::Relocatable, "sm_80 compute_80"));
    assert_eq!(fit(&[linked, portable], "9.0", &[]).code, Code::Jit);
    assert_eq!(fit(&[linked, portable, (Placement::Relocatable, "sm_80")], "9.0", &[]).code, Code::None);
}

#[test]
fn kernels_for_one_gpu_alone_are_no_gap() {
    let lacking =
        |second| fit(&[(Placement::Registered, "sm_75 sm_90"), (Placement::Registered, second)], "t4", &[]).lacking;
    assert_eq!([lacking("sm_90"), lacking("sm_90a")], [1, 0]);
}

#[test]
fn orin_takes_the_code_of_its_major_from_cuda_13_2_on() {
    let on = |toolkit: &[u64]| fit(&[(Placement::Registered, "sm_80")], "orin", toolkit);
    let found = [&[12, 6][..], &[13], &[13, 2]].map(|toolkit| (on(toolkit).code, on(toolkit).is_doubtful));
    assert_eq!(found, [(Code::None, false), (Code::None, true), (Code::Native, false)]);
}
