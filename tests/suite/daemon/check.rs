//! The jobs file, as `check` reads it.

use super::sandbox::{Ended, Sandbox};

fn refusal(text: &str) -> String {
    Sandbox::with_jobs(text).run(&["check", "jobs.toml"]).refusal()
}

fn next_fires(text: &str) -> Vec<String> {
    let entries = Sandbox::with_jobs(text).json(&["check", "jobs.toml"]);
    let line = |entry: &serde_json::Value| format!("{} {}", entry["key"], entry["next_fire_at"]);
    entries.iter().map(|entry| line(entry).replace('"', "")).collect()
}

#[test]
fn every_kind_of_schedule_and_calendar_is_read() {
    // 2100-01-01 is a Friday.
    let fires = next_fires(
        r#"
        zone = "Europe/Rome"
        groups.billing = { limit = 4, limit_per_node = 2 }

        [calendars]
        holiday = { holiday = [2100-01-01, "2100-01-02"] }
        annual = { annual = "01-03", base = "holiday", description = "closed" }
        monthly = { monthly = [4, 5], base = "annual" }
        weekly = { weekly = ["FRI", "SAT-SUN"] }
        daily = { daily = ["22:00", 06:00:00], zone = "UTC" }
        outside = { daily_outside = ["9:00", "17:00"] }
        cron = { cron = "* * 0-11 * * ?" }

        [jobs."billing/a"]
        command = "true"
        start = 2100-01-01T00:00:00Z
        overlap = "skip"
        timeout = "1h"
        retries = 3
        backoff = { first = "1s", longest = "1m" }
        exclusive_key = "ledger"
        rerun = true
        takeover_after = "1m"
        requires_tag = "gpu"
        must_succeed_within = "26h"
        description = "all options"
        triggers = [
          { cron = "0 9 * * *", misfire = "fire-all", horizon = "1d", priority = 7 },
          { cron = "0 9 * * *", zone = "UTC", misfire_threshold = "5m", every_node = true },
          { name = "every", every = "90s", repeat = 3, end = "2101-01-01T00:00:00Z" },
          { name = "window", every = "1h", window = { opens = "09:00", closes = "17:00", weekdays = "MON" } },
          { name = "months", calendar_interval = "3 months", description = "quarterly" },
          { name = "delay", after_run = "30s" },
          { name = "once", at = 2100-06-01T12:00:00+02:00 },
          { name = "chain", cron = "0 9 * * *", calendar = "monthly" },
          { name = "weekly", cron = "0 9 * * *", calendar = "weekly" },
          { name = "daily", cron = "@hourly", calendar = "daily" },
          { name = "outside", cron = "@hourly", calendar = "outside" },
          { name = "cron", cron = "@hourly", calendar = "cron" },
        ]

        [jobs.by-hand]
        http.url = "http://localhost/"

        [jobs.past]
        command = ["true"]
        at = 2001-01-01T00:00:00Z
        jitter = "1m"
        "#,
    );
    let expected = [
        "billing/a 2100-01-01T08:00:00Z",
        "billing/a.2 2100-01-01T09:00:00Z",
        "billing/a.every 2100-01-01T00:00:00Z",
        "billing/a.window 2100-01-04T08:00:00Z",
        "billing/a.months 2100-01-01T00:00:00Z",
        "billing/a.delay 2100-01-01T00:00:00Z",
        "billing/a.once 2100-06-01T10:00:00Z",
        "billing/a.chain 2100-01-06T08:00:00Z",
        "billing/a.weekly 2100-01-04T08:00:00Z",
        "billing/a.daily 2100-01-01T07:00:00Z",
        "billing/a.outside 2100-01-01T08:00:00Z",
        "billing/a.cron 2100-01-01T11:00:00Z",
        "by-hand null",
        "past null",
    ];
    assert_eq!(fires, expected);
}

#[test]
fn the_table_names_each_trigger_its_next_fire_and_its_schedule() {
    let sandbox = Sandbox::with_jobs(
        "[jobs.report]\ncommand = 'x'\ncron = '0 0 9 1 1 ? 2100'\nzone = 'Asia/Tokyo'\n\
         [jobs.warm]\ncommand = 'x'\nat_start = true",
    );
    assert_eq!(
        sandbox.run(&["check", "jobs.toml"]).stdout,
        r#"LINE  KEY     NEXT FIRE                    SCHEDULE
3     report  Fri 2100-01-01 09:00:00 JST  at 09:00 on day 1 of the month in January in 2100 (Asia/Tokyo)
5     warm    -                            once on each node, as it starts
"#
    );
}

#[test]
fn all_mistakes_are_shown_with_their_lines_and_carets() {
    let text = "[jobs.a]\ncomand = 'true'\ncron = '0 25 * * *'\noverlap = 'skipp'\n";
    assert_eq!(
        refusal(text),
        r#"error: unknown key `comand`
 --> jobs.toml:2:1
  |
2 | comand = 'true'
  | ^^^^^^
  |
  = help: did you mean `command`?

error: bad cron expression "0 25 * * *": hour "25": it must be from 0 to 23
 --> jobs.toml:3:11
  |
3 | cron = '0 25 * * *'
  |           ^^

error: unknown value `skipp`
 --> jobs.toml:4:11
  |
4 | overlap = 'skipp'
  |           ^^^^^^^
  |
  = help: did you mean `skip`?
"#
    );
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    for (keys, message) in [
        ("cron = '@daily'\nevery = '1h'", "`every` cannot be set beside `cron`"),
        ("cron = '@daily'\nrepeat = 2", "`repeat` goes with `every`"),
        ("zone = 'UTC'", "`zone` has no effect, as the job has no schedule"),
        ("every = 90", r#"expected a duration such as "90s""#),
        ("every = '1 month'", "use `calendar_interval`"),
        ("every = '0s'", "the interval is 0s"),
        ("at = 2100-01-01T00:00:00", "write a date, a time and an offset"),
        ("cron = '@daily'\nzone = 'Europe/Rom'", "Europe/Rome"),
        ("cron = '@daily'\ncalendar = 'nope'", "nope"),
        ("cron = '0 0 30 2 *'", "never fire"),
        ("triggers = [{ zone = 'UTC' }]", "this trigger has no schedule"),
        ("triggers = [{ name = 'x', every = '1h' }, { name = 'x', every = '2h' }]", "a.x"),
        ("takeover_after = '14s'", "at least one lease, which is 15s"),
        ("retries = -1", "number out of range"),
        ("args = { a = 1 }", "arguments cannot change a command"),
        ("http.url = 'http://localhost'", "`http` cannot be set beside `command`"),
        ("user = 'no-such-user'", "there is no user `no-such-user`"),
        ("env.'A=B' = 'c'", "cannot be empty or hold `=`"),
        ("on_failure = 'https://localhost/x'", "this is a URL, not a command"),
    ] {
        let said = refusal(&format!("[jobs.a]\ncommand = 'true'\n{keys}"));
        assert!(said.contains(message), "{keys}: {said}");
    }
    assert!(refusal("[jobs.a]\nevery = '1h'").contains("add `command` or `http`"));
    assert!(refusal("0 2 * * * backup").contains("use --crontab"));
    assert!(refusal(&format!("jobs.{}.command = 'x'", "k".repeat(201))).contains("200"));
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let said = refusal("[jobs.a]\ncommand = 'x'\n\"\\u001b[2J\u{9b}\" = 1");
    assert!(said.contains(r"unknown key `\u{1b}[2J\u{9b}`") && !said.contains(['\x1b', '\u{9b}']));
}

#[test]
fn windows_line_ends_a_byte_order_mark_and_accents_change_nothing() {
    let text = "\u{feff}# café\r\n[jobs.'é']\r\ncommand = 'x'\r\nat = 2100-01-01T00:00:00Z";
    assert_eq!(next_fires(text), ["é 2100-01-01T00:00:00Z"]);
}

#[test]
fn an_endless_file_is_refused_at_the_limit() {
    let said = Sandbox::new().run(&["check", "/dev/zero"]).refusal();
    assert_eq!(said, "error: /dev/zero is larger than the limit of 8 MiB\n");
}

#[test]
fn nothing_is_created_for_a_file_that_is_refused() {
    let sandbox = Sandbox::with_jobs("[jobs.a]\ncommand = 'x'\ncron = '0 0 30 2 *'");
    sandbox.run(&["run", "jobs.toml"]).refusal();
    assert!(!sandbox.path("campanile.db").exists());
}

#[test]
fn an_unreachable_store_is_one_line_without_its_password() {
    let (sandbox, port) = (
        Sandbox::with_jobs("jobs.a = { command = 'x', every = '1h' }"),
        campanile_tests::Port::reserve(),
    );
    let url = format!("postgres://ops:hunter2@127.0.0.1:{}/db", port.number());
    let ended = sandbox.run(&["run", "jobs.toml", "--store", &url]);
    assert_eq!((ended.status, ended.stderr.lines().count()), (Some(1), 1), "{}", ended.stderr);
    let help = Ended::of(sandbox.command(&["run", "--help"]).env("CAMPANILE_STORE", &url));
    assert!(!(ended.stderr + &help.stdout).contains("hunter2"));
}

#[test]
fn an_unknown_calendar_is_underlined_where_it_is_named() {
    let job = "[jobs.a]\ncommand = 'true'\ncron = '@daily'\n";
    let said = refusal(&format!("{job}calendar = 'holiday'\n[calendars.holidays]\nmonthly = 1"));
    assert!(said.contains("jobs.toml:4:12") && said.contains(r#"mean "holidays"?"#), "{said}");
    let said = refusal(&format!("{job}[calendars.own]\nmonthly = 1\nbase = 'gone'"));
    assert!(said.contains("jobs.toml:6:8"), "{said}");
}

#[test]
fn a_key_that_would_be_refused_is_never_suggested() {
    for key in ["zzz", "argz"] {
        let said = refusal(&format!("[jobs.a]\ncommand = 'true'\ncron = '@daily'\n{key} = 1"));
        assert!(said.contains("help: ") && !said.contains("args"), "{said}");
    }
}

const HOLIDAYS: &str = "BEGIN:VCALENDAR\r\n\
    BEGIN:VEVENT\r\nSUMMARY:Bank holiday\r\nDTSTART;VALUE=DATE:20270531\r\nEND:VEVENT\r\n\
    BEGIN:VEVENT\r\nSUMMARY:Observance\r\nDTSTART;VALUE=DATE:20270630\r\nEND:VEVENT\r\n\
    END:VCALENDAR\r\n";

#[test]
fn fires_are_previewed_for_business_days_and_rules() {
    let sandbox = Sandbox::with_jobs(
        r#"
        zone = "Europe/Rome"
        calendars.weekends = { weekly = "SAT,SUN" }
        calendars.closed = { ics = "holidays.ics", matching = "bank", base = "weekends" }
        jobs.by-hand.command = "true"
        [jobs.report]
        command = "true"
        calendar = "closed"
        triggers = [
          { cron = "0 0 9 LW * ?", if_excluded = "next" },
          { business_day = { nth = -1, of = "quarter", time = "17:00" } },
          { rrule = "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", start = 2027-01-01T08:00:00Z },
        ]
        "#,
    );
    let check = ["check", "jobs.toml", "--after=2027-05-01T00:00:00Z", "--count=2"];
    assert!(sandbox.run(&check).refusal().contains("holidays.ics"));
    sandbox.write("holidays.ics", HOLIDAYS);
    let entries = sandbox.json(&check);
    assert_eq!(
        serde_json::Value::from_iter(entries.iter().map(|entry| entry["fires"].clone())),
        serde_json::json!([
            [],
            ["2027-06-01T07:00:00Z", "2027-06-30T07:00:00Z"],
            ["2027-06-30T15:00:00Z", "2027-09-30T15:00:00Z"],
            ["2027-06-30T07:00:00Z", "2027-07-30T07:00:00Z"],
        ])
    );
    assert!(sandbox.run(&check).stdout.contains("(moved from 2027-05-31T07:00:00Z)"));
}

#[test]
fn rules_and_moves_that_cannot_work_are_refused() {
    let cases = [
        ("rrule = 'FREQ=DAILY;BYEASTER=0'", "unknown part"),
        ("rrule = 'FREQ=WEEKLY'", "needs a start"),
        ("rrule = 'FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30'", "never fire"),
        ("cron = '@daily'\nif_excluded = 'next'", "there is no calendar"),
        ("business_day = { nth = 1, time = '09:00' }", "need a calendar"),
    ];
    for (lines, why) in cases {
        let said = refusal(&format!("[jobs.a]\ncommand = 'true'\n{lines}"));
        assert!(said.contains(why), "{said}");
    }
}
