use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use campanile_tests::Backend;
use rustix::process::Signal;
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
    for entry in expected.iter_mut().chain(&mut found) {
        (entry["file"], entry["line"]) = ("".into(), 0.into());
    }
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

/// The warnings of a file that passes.
fn warnings(text: &str, options: &[&str]) -> String {
    let ended = with_crontab(text).run(&[&CHECK[..], options].concat());
    assert_eq!(ended.status, Some(0), "{text}: {}", ended.stderr);
    ended.stderr
}

fn converted(text: &str, dialect: &str) -> String {
    with_crontab(text).run(&["convert", "--crontab", "crontab", "--dialect", dialect]).stdout
}

#[tokio::test]
async fn supercronic_stays_in_its_folder_reloads_on_usr2_and_stops_on_quit() {
    let sandbox = with_crontab("HOME=/\n@reboot pwd -P >here");
    let mut run = sandbox.command(&["run", "--crontab", "crontab", "--dialect=supercronic"]);
    let mut node = sandbox.start(run.env("HOME", "/")).await;
    let here = sandbox.path("").canonicalize().unwrap();
    assert_eq!(sandbox.await_lines("here", 1).await, [here.display().to_string()]);
    node.signal(Signal::USR2);
    node.await_log("reloaded").await;
    node.signal(Signal::QUIT);
    assert_eq!(node.exit_status().await, Some(0));
}

#[test]
fn a_variable_that_is_set_twice_is_reported_where_the_last_holds_for_all() {
    for name in ["DB", "CRON_TZ"] {
        let text = format!("{name}=UTC\n@daily true\n{name}=Asia/Tokyo\n@daily false");
        assert!(
            warnings(&text, &["--dialect=supercronic"]).contains(&format!("{name} is set twice"))
        );
        assert_eq!(warnings(&text, &[]), "");
    }
}

#[test]
fn a_first_word_that_is_neither_a_user_nor_a_program_is_reported() {
    let line = "*/5 * * * * no-such-deployer /usr/bin/true";
    let said = warnings(line, &[]);
    assert!(said.contains("neither a user nor a program") && said.contains("--dialect system"));
    assert_eq!(warnings(line, &["--dialect=cron"]), "");
    for name in ["joe@example.com", r"EXAMPLE\joe"] {
        assert!(warnings(&format!("@daily {name} true"), &[]).contains("neither a user"), "{name}");
    }
    assert_eq!(
        warnings("@daily cd /tmp && ls\n@daily source x\n@daily ls /\n@daily A=b c d", &[]),
        ""
    );
}

#[test]
fn a_path_of_the_system_settles_the_dialect() {
    let sandbox = Sandbox::new();
    std::fs::create_dir_all(sandbox.path("etc/cron.d")).unwrap();
    for path in ["etc/cron.d/app", "etc/crontab"] {
        sandbox.write(path, "@daily no-such-deployer /usr/bin/true");
        for command in ["check", "convert"] {
            let said = sandbox.run(&[command, "--crontab", path]).refusal();
            assert!(said.contains("there is no user `no-such-deployer`"), "{said}");
        }
        assert_eq!(sandbox.run(&["check", "--crontab", path, "--dialect=cron"]).status, Some(0));
    }
}

#[test]
fn a_cut_at_a_percent_sign_is_reported_unless_it_is_meant() {
    let is_reported = |command: &str| {
        warnings(&format!("@daily {command}"), &["--dialect=cron"]).contains("first `%`")
    };
    for accident in [
        r#"echo $(date +"%F")"#,
        "tar czf /backup/`date +%d`.tgz /srv",
        "sleep $((RANDOM % 60)); ./run",
        "curl https://example.com/a%20b",
        "./report --name daily-%Y",
        "./report %Y%m%d",
        "./disk --warn 80% --fail 90%",
        "echo done%really",
        "grep -c 100%",
        "mysqldump -uroot -pSecr%et shop",
        "mysql --password=Secr%et shop",
        "mysql shop -e select\\ 7%2 > /tmp/out",
        "curl example.com/a%20b",
        "rsync -a /srv/My%20Docs backup:",
        "smbclient -U joe%secret //host/share",
        "lvcreate -l 100%FREE -s vg/data",
        "bash /opt/report.sh %Y-%m-%d",
        "sh /opt/disk.sh 90% > /dev/null",
        "ssh -p 22 host ./report %F",
    ] {
        assert!(is_reported(accident), "{accident}");
    }
    for meant in [
        r#"mail -s "It's late" joe%Joe,%%Go home.%"#,
        "cat >note%a%b",
        "mail joe%20 items are left in /srv",
        "psql -p5432 shop%delete from carts where age > 30",
        "bash -e >log 2>&1%cd /srv && ls -l > /tmp/list",
        "ssh -p 22 host%ls -l /srv",
        "at now%ls -l > /tmp/list",
        "./install%y%n",
        "./load%first line%second line",
        r"date +\%F",
        "./run # takes 90% of the disk",
    ] {
        assert!(!is_reported(meant), "{meant}");
    }
}

#[test]
fn busybox_leaves_percent_signs_alone_and_has_its_own_way_with_days() {
    let text = "5/15 0 */2 * */3 date +%F";
    let jobs = converted(text, "busybox");
    assert!(jobs.contains(r#"command = "date +%F""#) && !jobs.contains("stdin"), "{jobs}");
    assert!(jobs.contains(r#"cron = "5 0 2-31/2 * 0-6/3""#), "{jobs}");
    assert!(converted("0 0 1-31 * 1 true", "busybox").contains(r#"cron = "0 0 * * 1""#));
    assert_eq!(warnings(text, &["--dialect=busybox"]), "");
}

#[test]
fn a_star_in_the_minute_or_the_hour_follows_the_wall_clock() {
    for (schedule, option) in [
        ("*/15 0-6 * * *", Some("wall_clock = true")),
        ("30 */2 * * *", Some("wall_clock = true")),
        ("30 0-23 * * *", Some("wall_clock = false")),
        ("0,30 1 * * *", None),
        ("30 * * * *", None),
        ("@hourly", None),
    ] {
        let jobs = converted(&format!("{schedule} true"), "cron");
        assert_eq!(jobs.lines().find(|line| line.starts_with("wall_clock")), option, "{jobs}");
    }
}

#[test]
fn a_converted_line_inherits_nothing_from_another_with_its_command() {
    let text =
        "CRON_TZ=Europe/Rome\nRANDOM_DELAY=9\n*/15 2 1 1 * true\nRANDOM_DELAY=0\n0 2 1 1 * true";
    let sandbox = with_crontab(text);
    sandbox.write("jobs.toml", converted(text, "cron"));
    let schedules = column(&sandbox.json(&["check", "jobs.toml"]), "schedule");
    assert_eq!(schedules, column(&sandbox.json(&CHECK), "schedule"));
    assert!(schedules[0].contains("wall clock") && !schedules[1].contains("wall clock"));
}

#[test]
fn what_cron_would_never_run_and_steps_that_do_not_fit_are_reported() {
    let said = |schedule: &str| warnings(&format!("{schedule} true"), &[]);
    for schedule in ["0 22-2 * * *", "0 0 * nov-feb *", "0 0 L * *", "0 0 * * FRIL", "5/15 * * * *"]
    {
        assert!(said(schedule).contains("cron would never run"), "{schedule}");
    }
    for schedule in ["*/90 * * * *", "0 */36 * * *", "0 9-17/12 * * *"] {
        assert!(said(schedule).contains("does not fit"), "{schedule}");
    }
    for schedule in ["*/60 */24 * * *", "*/7 0-23/2 1,15 jan-mar mon-fri", "~ 2~5 * * 5-7"] {
        assert_eq!(said(schedule), "", "{schedule}");
    }
}

#[test]
fn a_misshapen_schedule_gets_the_spelling_that_works() {
    for (line, advice) in [
        ("*/5 * * * /usr/bin/true", r#"a field is missing; write "*/5 * * * *""#),
        ("0 9 * * php artisan", r#"write "0 9 * * *""#),
        ("0 9 * * sudo reboot", r#"write "0 9 * * *""#),
        ("0 9 * * monit reload", r#"write "0 9 * * *""#),
        ("0 9 * * python3 report.py", r#"write "0 9 * * *""#),
        ("0 9 * * mondy true", "did you mean MON"),
        ("0 18 * * ? * true", r#"in five fields "0 18 * * *""#),
        ("0 */60 * * * * true", r#"write "0 0 * * * *" (every hour)"#),
        ("'0 9 * * *' true", r#"write "0 9 * * *""#),
        ("cron(0 18 * * ? *) true", r#"in five fields "0 18 * * *""#),
        ("CRON_TZ=Asia/Tokyo 0 9 * * * true", "on a line of its own"),
        ("TZ=Asia/Tokyo 0 9 * * * true", "on a line of its own"),
    ] {
        let said = with_crontab(line).run(&CHECK).refusal();
        assert!(said.contains(advice), "{said}");
    }
}
