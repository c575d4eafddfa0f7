//! Numbers of bytes, as people write them.

const UNITS: [(&str, u64); 9] = [
    ("TiB", 1 << 40),
    ("TB", 1_000_000_000_000),
    ("GiB", 1 << 30),
    ("GB", 1_000_000_000),
    ("MiB", 1 << 20),
    ("MB", 1_000_000),
    ("KiB", 1 << 10),
    ("kB", 1000),
    ("B", 1),
];

pub(crate) fn parse_size(text: &str) -> Result<u64, &'static str> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = Some(unit.trim_start()).filter(|unit| !unit.is_empty()).unwrap_or("B");
    let unit = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    let bytes = unit.and_then(|(_, bytes)| number.parse::<u64>().ok()?.checked_mul(*bytes));
    bytes.ok_or("expected a size such as 500KiB, 10MiB or 2GB")
}

/// In the largest unit that gives a whole number.
pub(crate) fn format_size(bytes: u64) -> String {
    let unit = UNITS.into_iter().find(|&(_, unit)| bytes >= unit && bytes.is_multiple_of(unit));
    let (name, unit) = unit.unwrap_or(("B", 1));
    format!("{}{name}", bytes / unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_reads_back_as_it_was_written() {
        for text in ["0B", "999B", "3kB", "10MiB", "2GB"] {
            assert_eq!(parse_size(text).map(format_size).as_deref(), Ok(text));
        }
        for text in ["", "MiB", "1.5GB", "-1", "10 furlongs", "99999999999TiB"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
