//! The machine's zone, and its zone data.

use campanile_tests::eventually;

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

/// Makes `zoneinfo` a release in which Tokyo has the clocks of Kolkata.
fn install_release(sandbox: &Sandbox, version: &str) {
    std::fs::create_dir_all(sandbox.path("zoneinfo/Asia")).unwrap();
    std::fs::copy(format!("{HOST}/Asia/Kolkata"), sandbox.path("zoneinfo/Asia/Tokyo")).unwrap();
    sandbox.write("zoneinfo/new", format!("# version {version}\nL Asia/Tokyo Japan\n"));
    std::fs::rename(sandbox.path("zoneinfo/new"), sandbox.path("zoneinfo/tzdata.zi")).unwrap();
}

#[test]
fn a_folder_of_zone_data_is_used_if_it_is_newer_and_refused_if_it_is_none() {
    let sandbox = Sandbox::new();
    let noon = |zone| {
        let after = "--after=2030-01-01T00:00:00Z";
        let mut next = sandbox.command(&["cron", "next", "0 12 * * *", after, "--count=1", zone]);
        Ended::of(next.env("CAMPANILE_ZONE_DATA", "zoneinfo"))
    };
    assert!(noon("--zone=Asia/Tokyo").refusal().contains("CAMPANILE_ZONE_DATA"));
    install_release(&sandbox, "2001a");
    assert_eq!(noon("--zone=Asia/Tokyo").stdout, "2030-01-01T03:00:00Z\n");
    install_release(&sandbox, "2999a");
    assert_eq!(noon("--zone=asia/tokyo").stdout, "2030-01-01T06:30:00Z\n");
    assert_eq!(noon("--zone=Japan").stdout, "2030-01-01T06:30:00Z\n");
    assert_eq!(noon("--zone=Asia/Seoul").stdout, "2030-01-01T03:00:00Z\n");
}

#[tokio::test]
async fn newer_data_on_a_host_fails_the_verdict_until_the_nodes_take_it() {
    let sandbox = Sandbox::with_jobs(
        "jobs.moved = { command = 'true', cron = '0 12 1 * *', zone = 'Asia/Tokyo' }
         jobs.even = { command = 'true', cron = '*/30 * * * *', zone = 'Asia/Tokyo' }
         jobs.elsewhere = { command = 'true', cron = '0 12 1 * *', zone = 'Asia/Seoul' }",
    );
    let run = || sandbox.command(&["run", "jobs.toml", "--check-in=1s"]);
    let mut node = sandbox.start(run().env("TZDIR", sandbox.path("zoneinfo"))).await;
    assert_eq!(sandbox.run(&["status"]).status, Some(0));

    install_release(&sandbox, "2999a");
    eventually("the verdict to fail", async || sandbox.run(&["status"]).status == Some(1)).await;
    let doctor = sandbox.run(&["doctor"]);
    let said = doctor.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        r#"1 trigger would fire at other times by zone data 2999a"#,
        r#""moved""#,
        "CAMPANILE_ZONE_DATA",
    ] {
        assert!(doctor.status == Some(1) && said.contains(part), "{said}");
    }

    node.stop().await;
    let variables = ["TZDIR", "CAMPANILE_ZONE_DATA"].map(|name| (name, sandbox.path("zoneinfo")));
    let _node = sandbox.start(run().envs(variables)).await;
    eventually("the stored fire to move", async || {
        let triggers = sandbox.json(&["triggers", "list", "moved"]);
        triggers[0]["next_fire_at"].as_str().unwrap().ends_with("T06:30:00Z")
    })
    .await;
    assert_eq!(sandbox.run(&["status"]).status, Some(0));
}
