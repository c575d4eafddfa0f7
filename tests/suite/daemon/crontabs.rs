use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use campanile_tests::Backend;
use serde_json::Value;

use super::sandbox::{AWAIT_GO, Ended, Sandbox};

const CHECK: [&str; 3] = ["check", "--crontab", "crontab"];

fn with_crontab(text: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("crontab", text);
    sandbox
}

fn column(entries: &[Value], name: &str) -> Vec<String> {
    entries.iter().map(|entry| entry[name].as_str().unwrap_or("-").into()).collect()
}

fn keys(text: impl AsRef<[u8]>) -> Vec<String> {
    column(&with_crontab(text).json(&CHECK), "key")
}

#[test]
fn a_key_survives_a_new_hour_and_new_lines_and_shows_no_arguments() {
    let before = keys("0 2 * * * /opt/backup.sh --password hunter2\n");
    let after =
        keys("A=b\n@hourly /opt/backup.sh -q\n30\t04 * * *\t/opt/backup.sh --password hunter2");
    assert_eq!(before[0], after[1]);
    assert_ne!(after[0], after[1]);
    assert!(before[0].starts_with("backup.sh-") && !before[0].contains("hunter2"));
}

#[test]
fn lines_with_one_command_are_one_job_unless_their_variables_differ() {
    let line = "# name: sync\n@daily ./sync\n";
    let entries =
        with_crontab(format!("{line}CRON_TZ=Asia/Tokyo\n{line}DB=b\n{line}")).json(&CHECK);
    assert_eq!(column(&entries, "key"), ["sync", "sync.2", "sync-2"]);
    assert_eq!(column(&entries, "job"), ["sync", "sync", "sync-2"]);
    assert_eq!(column(&entries, "zone"), ["UTC", "Asia/Tokyo", "Asia/Tokyo"]);
}

#[test]
fn a_name_does_not_slide_past_a_line_that_is_commented_out() {
    assert_eq!(keys("# name: old\n#@daily old\n@daily new"), keys("@daily new"));
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let plain = keys("A=1\n@daily echo é\n");
    assert_eq!(keys("\u{feff}A=1\r\n@daily echo é \r\n"), plain);
    assert_eq!(keys([b"# caf\xe9\n", "A=1\n@daily echo é".as_bytes()].concat()), plain);
    assert!(with_crontab(b"@daily echo \xe9").run(&CHECK).refusal().contains("not UTF-8"));
}

#[test]
fn schedules_follow_the_machines_zone_and_a_day_that_never_comes_is_switched_off() {
    let sandbox = with_crontab("09,39 */30 * jan-Mar SUN a\n0 0 30 2 * b\n@reboot c");
    let ended = Ended::of(sandbox.command(&CHECK).arg("--json").env("TZ", "Asia/Tokyo"));
    let entries: Vec<Value> = serde_json::from_str(&ended.stdout).unwrap();
    assert_eq!(column(&entries, "zone"), ["Asia/Tokyo", "-", "-"]);
    assert_eq!(column(&entries, "schedule")[1], "switched off: the schedule can never fire");
    assert_eq!(column(&entries, "next_fire_at")[1..], ["-", "-"]);
}

#[test]
fn a_line_with_two_readings_is_refused_until_a_dialect_decides() {
    let sandbox = with_crontab("*/5 * * * * * cmd");
    assert_eq!(
        sandbox.run(&CHECK).refusal(),
        r#"error: this line can be read in more than one way
 --> crontab:1:13
  |
1 | */5 * * * * * cmd
  |             ^
  |
  = help: to cron: every 5 minutes, with a command that starts with `*`
  = help: with --dialect supercronic: every 5 minutes
  = help: in a jobs file, seconds first: every 5 seconds
"#
    );
    let entries = sandbox.json(&[&CHECK[..], &["--dialect=supercronic"]].concat());
    assert_eq!(column(&entries, "schedule"), ["every 5 minutes (UTC)"]);
    // Cron itself refuses a command that starts with `*`.
    sandbox.run(&[&CHECK[..], &["--dialect=cron"]].concat()).refusal();

    let said = with_crontab("PATH=/nowhere\n0 4 * * * root /bin/true").run(&CHECK).refusal();
    assert!(said.contains("--dialect system") && said.contains("--dialect cron"), "{said}");
}

#[test]
fn what_has_no_effect_is_reported() {
    let ended = with_crontab("MAILTO=ops\nMAILTO=\"\"\nLOGNAME=x\n-@daily -n date +%F").run(&CHECK);
    let warnings: Vec<_> =
        ended.stderr.lines().filter(|line| line.starts_with("warning")).collect();
    let expected = [
        "warning: MAILTO has no effect: no mail is sent, and output goes to the log and to history",
        "warning: LOGNAME is ignored: a variable does not change who runs a command",
        "warning: cronie's `-` has no effect: every run is logged",
        "warning: cronie's `-n` has no effect: no mail is sent",
        "warning: the command ends at the first `%`, and the rest is its input",
    ];
    assert_eq!((ended.status, warnings), (Some(0), expected.to_vec()));
}

#[test]
fn a_converted_crontab_has_the_same_keys_and_schedules() {
    let sandbox = with_crontab(
        "RANDOM_DELAY=10\nA='x \"y\"'\n0 2 1 1 * echo 'a\\%b' \"é\"%in\n@reboot warm\n\
         0 0 30 2 * ./a.sh\nCRON_TZ=Asia/Tokyo\n~ 3 1 1 * ./a.sh\n",
    );
    let converted = sandbox.run(&["convert", "--crontab", "crontab"]).stdout;
    assert!(converted.contains(r#"command = "echo 'a%b' \"é\"""#), "{converted}");
    assert!(converted.contains("stdin = \"in\\n\"\n") && converted.contains(r#"env.A = 'x "y"'"#));
    sandbox.write("jobs.toml", converted);
    let (mut expected, mut found) = (sandbox.json(&CHECK), sandbox.json(&["check", "jobs.toml"]));
    expected.remove(2);
    expected.iter_mut().chain(&mut found).for_each(|entry| entry["line"] = 0.into());
    assert_eq!(found, expected);
}

#[tokio::test]
async fn commands_get_the_variables_above_them_their_input_and_their_home() {
    let sandbox = with_crontab(
        "A = ' one '\n@reboot echo \"[$A$B]\" '\\%d' $PWD >first\nB=two\nSHELL=/bin/bash\n\
         @reboot { echo $B ${BASH_VERSION:+bash}; cat; } >second%a%b\n",
    );
    let home = sandbox.path("home");
    std::fs::create_dir(&home).unwrap();
    let mut run = sandbox.command(&["run", "--crontab", "crontab"]);
    let _node = sandbox.start(run.env("HOME", &home)).await;
    assert_eq!(
        sandbox.await_lines("home/first", 1).await,
        [format!("[ one ] %d {}", home.display())]
    );
    assert_eq!(sandbox.await_lines("home/second", 3).await, ["two bash", "a", "b"]);
}

#[tokio::test]
async fn supercronic_has_seconds_and_leaves_percent_signs_alone() {
    let sandbox = with_crontab("* * * * * * * echo %d $BELOW >>out\nBELOW=seen");
    let mut run = sandbox.command(&["run", "--crontab", "crontab", "--dialect=supercronic"]);
    let _node = sandbox.start(&mut run).await;
    assert_eq!(sandbox.await_lines("out", 2).await[..2], ["%d seen"; 2]);
}

#[tokio::test]
async fn a_system_line_runs_as_its_user_or_not_at_all() {
    let sandbox =
        with_crontab("PATH=\"/usr/bin:/bin\"\n@reboot nobody echo is $(id -un) $USER $PATH");
    let run = ["run", "--crontab", "crontab", "--dialect=system", "--store=memory:"];
    let mut unprivileged = sandbox.command(&run);
    if rustix::process::geteuid().is_root() {
        let node = sandbox.start(&mut sandbox.command(&run)).await;
        node.await_log("| is nobody nobody /usr/bin:/bin\n").await;

        std::fs::set_permissions(sandbox.path(""), PermissionsExt::from_mode(0o755)).unwrap();
        // The build folder may be closed to other users. Another process does the copying, as a
        // file that this one held open could not be run while other tests fork.
        Ended::of(sandbox.program("cp").args([super::sandbox::BINARY, "campanile"]));
        unprivileged = sandbox.program("./campanile");
        unprivileged.args(run).uid(1).gid(1);
    }
    let said = Ended::of(&mut unprivileged).refusal();
    assert!(said.contains("only root can run a command as `nobody`"), "{said}");
}

#[tokio::test]
async fn a_node_in_another_zone_than_its_peer_refuses_to_start() {
    let sandbox = with_crontab("@daily true");
    let run = ["run", "--crontab", "crontab"];
    let _node = sandbox.start(&mut sandbox.command(&run)).await;
    let ended = Ended::of(sandbox.command(&run).env("TZ", "Asia/Tokyo"));
    assert!(ended.status != Some(0) && ended.stderr.contains("CRON_TZ"), "{ended:?}");
}

#[tokio::test]
async fn three_nodes_run_each_occurrence_once_and_each_its_own_reboot_line() {
    let database = Backend::Postgres.database().await;
    let sandbox = with_crontab(format!(
        "@reboot echo $CAMPANILE_NODE >>boots; {AWAIT_GO}\n\
         * * * * * * * echo $CAMPANILE_SCHEDULED_AT >>ticks"
    ));
    let mut nodes = Vec::new();
    for name in ["a", "b", "c"] {
        let mut run = sandbox.command(&["run", "--crontab", "crontab", "--dialect=supercronic"]);
        nodes.push(sandbox.start(run.args(["--node", name, "--store", &database.url()])).await);
    }
    let mut boots = sandbox.await_lines("boots", 3).await;
    boots.sort();
    assert_eq!(boots, ["a", "b", "c"]);
    let ticks = sandbox.await_lines("ticks", sandbox.lines("ticks").len() + 3).await;
    assert!(ticks.is_sorted_by(|earlier, later| earlier < later), "{ticks:?}");
}
