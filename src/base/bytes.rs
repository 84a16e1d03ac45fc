//! Numbers of bytes as people write and read them.

const UNITS: [(&str, u64); 9] = [
    ("kib", 1 << 10),
    ("mib", 1 << 20),
    ("gib", 1 << 30),
    ("kb", 1_000),
    ("mb", 1_000_000),
    ("gb", 1_000_000_000),
    ("b", 1),
    ("bytes", 1),
    ("", 1),
];

/// `500MB`, `1.5 GiB` or a plain number. `500M` could be either, and is refused.
pub fn parse(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected a size such as 100MB, 400MiB or 1.5GB";
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = UNITS
        .iter()
        .find(|(name, _)| *name == &text[number.len()..]);
    let (_, factor) = unit.ok_or(EXPECTED)?;
    let bytes = number.trim().parse::<f64>().or(Err(EXPECTED))? * *factor as f64;
    if !(1.0..1e18).contains(&bytes) {
        return Err(EXPECTED);
    }
    Ok(bytes.round() as u64)
}

/// In powers of ten, as pip and Docker show them.
pub fn shown(bytes: u64) -> String {
    let number = bytes as f64;
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..999_950 => format!("{:.1} kB", number / 1e3),
        999_950..999_950_000 => format!("{:.1} MB", number / 1e6),
        _ => format!("{:.2} GB", number / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_with_their_unit_and_shown_in_one() {
        assert_eq!(parse("15MB"), Ok(15_000_000));
        assert_eq!(parse(" 1.5 GiB"), Ok(3 << 29));
        assert_eq!(parse("700"), Ok(700));
        for wrong in ["", "MB", "500M", "-1MB", "0", "1,5GB", "nan", "1e30"] {
            assert!(parse(wrong).is_err(), "{wrong}");
        }
        assert_eq!(
            [999, 1_500, 999_999, 2_340_000_000].map(shown),
            ["999 B", "1.5 kB", "1.0 MB", "2.34 GB"]
        );
    }
}
