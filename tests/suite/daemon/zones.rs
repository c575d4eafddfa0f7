//! The machine's zone.

use super::sandbox::{Ended, Sandbox};

const HOST: &str = "/usr/share/zoneinfo";

/// The zone that a crontab gets with these variables, or why it gets none.
fn implied_zone(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Result<String, String> {
    sandbox.write("crontab", "@daily true");
    let mut check = sandbox.command(&["check", "--crontab", "crontab", "--json"]);
    let ended = Ended::of(check.envs(variables.iter().copied()));
    let entries = serde_json::from_str::<serde_json::Value>(&ended.stdout);
    entries.map(|it| it[0]["zone"].as_str().unwrap().into()).map_err(|_| ended.refusal())
}

#[test]
fn a_zone_file_with_the_rules_of_another_zone_is_refused() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("zoneinfo/Etc")).unwrap();
    let file = sandbox.path("zoneinfo/Etc/UTC");
    let with = |rules: &str| {
        std::fs::copy(format!("{HOST}/{rules}"), &file).unwrap();
        implied_zone(&sandbox, &[("TZ", &format!(":{}", file.display()))])
    };
    assert_eq!(with("Etc/UTC").unwrap(), "UTC");
    // For half of the year, London's clocks agree with UTC.
    for rules in ["Asia/Tokyo", "Europe/London"] {
        let said = with(rules).unwrap_err();
        assert!(said.contains("named UTC") && said.contains("`date` gives"), "{said}");
    }
}

#[test]
fn a_misspelt_tz_is_quoted() {
    let sandbox = Sandbox::new();
    let said = implied_zone(&sandbox, &[("TZ", "Europe/Roma")]).unwrap_err();
    assert!(said.contains(r#"TZ="Europe/Roma""#) && said.contains("mean Europe/Rome?"), "{said}");
    // The C library finds no such file, and takes UTC.
    assert!(implied_zone(&sandbox, &[("TZ", "europe/rome")]).unwrap_err().contains("`date`"));
    let without_files = [("TZ", "Europe/Rome"), ("TZDIR", "/nowhere")];
    assert_eq!(implied_zone(&sandbox, &without_files).unwrap(), "Europe/Rome");
}
