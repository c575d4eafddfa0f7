//! Input far past a limit is refused by name, within a cap on memory.

use super::sandbox::{BINARY, Ended, Sandbox};

const MIB: usize = 1 << 20;

/// What the program says to `script`, in which it is `$0`, with `text` in the file `input`.
#[track_caller]
fn refusal(script: &str, text: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("input", text);
    let script = format!("ulimit -v {}; ulimit -t 120; {script}", 1 << 20);
    let said = Ended::of(sandbox.program("sh").args(["-c", &script, BINARY])).refusal();
    assert!(said.len() < 20_000, "{said:.1000}");
    said
}

#[track_caller]
fn of_jobs_file(text: &str) -> String {
    refusal(r#""$0" check input"#, text)
}

#[track_caller]
fn of_crontab(text: &str) -> String {
    refusal(r#""$0" check --crontab input"#, text)
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[track_caller]
fn assert_says(said: &str, part: &str) {
    assert!(said.contains(part), "{said}");
}

#[test]
fn the_search_for_mistakes_ends_at_a_hundred() {
    let job = |keys: &str| lines(2000, |n| format!("jobs.j{n} = {{ command = 'x', {keys} }}"));
    let triggers = lines(2000, |_| "{ every = '1h', zone = 'Rom' },".into());
    for said in [
        of_crontab(&lines(100_000, |n| format!("0 {} * * * run", n + 24))),
        of_jobs_file(&job("cron = '0 25 * * *'")),
        of_jobs_file(&job("every = '1h', calendar = 'unknown'")),
        of_jobs_file(&lines(2000, |n| format!("unknown{n} = 1"))),
        of_jobs_file(&format!("jobs.a.command = 'x'\njobs.a.triggers = [{triggers}]")),
    ] {
        assert!(said.ends_with("and 80 more\n\nThe search for mistakes stops at 100.\n"), "{said}");
    }
}

#[test]
fn a_huge_line_is_pointed_to_and_not_repeated() {
    let said = of_jobs_file(&format!("\n  {} = 1", "k".repeat(MIB)));
    assert_says(&said, "k…k");
    assert_says(&said, "--> input:2:3");
}

#[test]
fn what_every_job_would_copy_has_a_limit() {
    let (huge, path) = ("x".repeat(MIB), "is 1048576 bytes long, and the limit is 1024");
    let commands = lines(2000, |n| format!("@daily run{n}"));
    let jobs = lines(2000, |n| format!("jobs.j{n}.command = 'x'"));
    for (variable, key) in [("SHELL", "shell"), ("HOME", "dir")] {
        assert_says(&of_crontab(&format!("{variable}={huge}\n{commands}")), path);
        assert_says(&of_jobs_file(&format!("{key} = '{huge}'\n{jobs}")), path);
    }
    let triggers = "{ every = '1h' },".repeat(2000);
    let said = of_jobs_file(&format!("[jobs.{huge}]\ncommand = 'x'\ntriggers = [{triggers}]"));
    assert_says(&said, "the limit is 200");
}

#[test]
fn reading_stops_at_the_most_jobs_and_triggers() {
    let said = of_crontab(&"@daily ./a\n".repeat(700_000));
    assert_says(&said, "passes the limit of 200000 jobs and triggers");
    assert_says(&said, "--> input:200000:1");
}

#[test]
fn deep_nesting_is_refused() {
    for opening in ["[", "{a="] {
        assert_says(&of_jobs_file(&format!("a = {}", opening.repeat(50_000))), "depth");
    }
}

#[test]
fn a_secret_is_tried_once_however_often_it_is_named() {
    let sandbox = Sandbox::with_jobs(&format!(
        "jobs.a.command = 'x'\n{}",
        lines(3, |n| format!("env.A{n}.file = '/dev/zero'"))
    ));
    let said = sandbox.run(&["check", "jobs.toml"]).stderr;
    assert_eq!(said.matches("larger than 1 MiB").count(), 1, "{said}");
}

#[test]
fn an_import_is_refused_before_it_is_all_read() {
    assert_says(&refusal(r#""$0" import /dev/zero"#, ""), "/dev/zero is no export");
    let said = refusal(r#"truncate -s 2G input; "$0" import input"#, "");
    assert_says(&said, "larger than the limit of 1024 MiB");
    let endless = r#"(cat input; yes '{"key":"","kind":""},' 2>&-) | "$0" import -"#;
    assert_says(&refusal(endless, r#"{"jobs":["#), "the limit is 200000 jobs and triggers");
}

#[test]
fn an_endless_list_of_jobs_to_enqueue_is_refused() {
    let store = r#"echo '{"format":1}' | "$0" import - >/dev/null"#;
    let said = refusal(&format!(r#"{store}; yes 1 2>&- | "$0" enqueue a --from -"#), "");
    assert_says(&said, "line 200001 of standard input: the limit is 200000 jobs at once");
    let said = refusal(&format!(r#"{store}; "$0" enqueue a --from /dev/zero"#), "");
    assert_says(&said, "larger than the limit of 64 MiB");
}
