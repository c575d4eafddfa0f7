use std::io::Read;
use std::process::Stdio;

use super::sandbox::Sandbox;

const AFTER: &str = "--after=2027-01-01T00:00:00Z";

#[test]
fn fires_are_listed_in_utc_and_end_with_the_schedule() {
    let sandbox = Sandbox::new();
    let rome =
        sandbox.run(&["cron", "next", "0 9 * * 1", "--zone=Europe/Rome", "--count=2", AFTER]);
    assert_eq!(rome.stdout, "2027-01-04T08:00:00Z\n2027-01-11T08:00:00Z\n");
    let once = sandbox.json(&["cron", "next", "0 0 0 1 1 ? 2028", AFTER]);
    assert_eq!(once, ["2028-01-01T00:00:00Z"]);
    assert!(sandbox.json(&["cron", "next", "0 0 30 2 *", AFTER]).is_empty());
}

#[test]
fn a_bad_field_is_underlined() {
    assert_eq!(
        Sandbox::new().run(&["cron", "next", "0 25 * * *"]).refusal(),
        r#"error: bad cron expression "0 25 * * *": hour "25": it must be from 0 to 23
 |
 | 0 25 * * *
 |   ^^
"#
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&["cron", "next", "* * * * * ?", "--count=1000000000"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &[][..]));
}

#[test]
fn another_tools_expression_is_printed_one_a_line_and_never_without_its_zone() {
    let sandbox = Sandbox::new();
    let convert = |tool, source| sandbox.run(&["cron", "convert", "--from", tool, source]);
    assert_eq!(convert("spring", "0 0 9 * * 1L,5L").stdout, "0 0 9 ? * MONL\n0 0 9 ? * FRIL\n");
    assert!(convert("kubernetes", "@every 1h").refusal().contains("every = "));
    let zoned = "CRON_TZ=Asia/Tokyo 0 9 * * 1";
    let said = convert("kubernetes", zoned).refusal();
    assert!(said.contains(r#""0 9 * * MON""#) && said.contains("Asia/Tokyo"), "{said}");
    let json = sandbox.run(&["cron", "convert", "--from=kubernetes", "--json", zoned]).stdout;
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&json).unwrap(),
        serde_json::json!({"expressions": ["0 9 * * MON"], "zone": "Asia/Tokyo", "notes": []})
    );
}
