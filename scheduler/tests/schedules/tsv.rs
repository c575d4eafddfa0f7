//! Reads the vector files. The misfire rule's unit tests share this file.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;

pub type Row = HashMap<String, String>;

/// Checks every row of a file, and reports the failures together.
pub fn check_rows(file: &str, check: impl Fn(&Row) -> Result<(), String>) {
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schedules/vectors");
    let folder = PathBuf::from(std::env::var_os("CAMPANILE_VECTORS").unwrap_or(samples.into()));
    let text = std::fs::read_to_string(folder.join(file)).unwrap();
    let (header, rows) = text.split_once('\n').unwrap();
    let cells = |line: &str| line.split('\t').map(String::from).collect::<Vec<_>>();

    let failure = |line| {
        let row = cells(header).into_iter().zip(cells(line)).collect();
        check(&row).err().map(|why| format!("{line}\n    {why}"))
    };
    let failures: Vec<_> = rows.lines().filter_map(failure).collect();
    assert!(rows.lines().count() > 0, "{file} has no rows");
    let shown = failures[..failures.len().min(8)].join("\n");
    assert!(failures.is_empty(), "{} rows of {file} fail:\n{shown}", failures.len());
}

/// Compares fires with the row's `next` column.
pub fn expect_next(row: &Row, fires: &[Timestamp]) -> Result<(), String> {
    let listed = row["next"].split(',').filter(|cell| *cell != "-");
    let expected: Vec<Timestamp> = listed.map(|cell| cell.parse().unwrap()).collect();
    if fires == expected { Ok(()) } else { Err(format!("got {fires:?}")) }
}
