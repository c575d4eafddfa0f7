//! What a command gets of the daemon's environment.

use rustix::process::Signal;

use super::sandbox::{Ended, Node, Sandbox};

const SECRETS: [(&str, &str); 4] = [
    ("BILLING_KEY", "secret-billing"),
    ("HOOK_URL", "http://127.0.0.1:1/secret-hook"),
    ("PGPASSWORD", "secret-store"),
    ("LATER", "secret-later"),
];

/// The variables that a job printed with `env; echo END`.
async fn printed(node: &Node, job: &str) -> Vec<String> {
    let mark = format!(" {job} | ");
    node.await_log(&format!("{mark}END")).await;
    let log = node.log();
    let lines = log.lines().filter_map(|line| Some(line.split_once(&mark)?.1.to_owned()));
    lines.take_while(|line| line != "END").collect()
}

fn secrets_in(variables: &[String]) -> Vec<&str> {
    let mut found: Vec<_> =
        variables.iter().map(String::as_str).filter(|line| line.contains("secret-")).collect();
    found.sort_unstable();
    found
}

#[tokio::test]
async fn a_secret_reaches_only_the_jobs_that_name_it_also_after_a_reload() {
    let sandbox = Sandbox::with_jobs(
        "[jobs]
        plain = { at_start = true, command = 'env; echo END' }
        billing = { at_start = true, command = 'env; echo END', env.KEY.env = 'BILLING_KEY' }
        dump = { at_start = true, command = 'env; echo END', env.PGPASSWORD.env = 'PGPASSWORD' }
        call = { http.url.env = 'HOOK_URL' }
        path = { command = 'true', env.PATH.env = 'PATH' }",
    );
    let node = sandbox.start(sandbox.command(&["run", "jobs.toml"]).envs(SECRETS)).await;
    node.await_log("names=BILLING_KEY,HOOK_URL,PGPASSWORD\n").await;
    let plain = printed(&node, "plain").await;
    assert_eq!(secrets_in(&plain), ["LATER=secret-later"]);
    assert!(plain.contains(&format!("PATH={}", std::env::var("PATH").unwrap())));
    let billing = printed(&node, "billing").await;
    assert_eq!(secrets_in(&billing), ["KEY=secret-billing", "LATER=secret-later"]);
    let dump = printed(&node, "dump").await;
    assert_eq!(secrets_in(&dump), ["LATER=secret-later", "PGPASSWORD=secret-store"]);

    // The secrets of the jobs that are gone are still in the daemon's environment.
    sandbox.write(
        "jobs.toml",
        "jobs.new = { every = '10ms', repeat = 0, command = 'env; echo END' }
        jobs.other = { command = 'true', env.KEY.env = 'LATER' }",
    );
    node.signal(Signal::HUP);
    node.await_log("names=LATER\n").await;
    assert_eq!(secrets_in(&printed(&node, "new").await), [""; 0]);
}

#[tokio::test]
async fn an_option_passes_a_secret_to_a_crontabs_commands() {
    let sandbox = Sandbox::new();
    sandbox.write("crontab", "# name: show\n@reboot env; echo END\n");
    let run = |names| sandbox.command(&["run", "--crontab=crontab", "--pass-env", names]);
    let node = sandbox.start(run("PGPASSWORD,UNSET").env("PGPASSWORD", "secret-store")).await;
    assert_eq!(secrets_in(&printed(&node, "show").await), ["PGPASSWORD=secret-store"]);
    node.await_log("--pass-env names $UNSET, which is not set").await;
    assert!(Ended::of(&mut run("A=b")).refusal().contains("only the variable's name"));
}

#[tokio::test]
async fn another_users_command_starts_as_under_cron_and_can_open_its_streams() {
    let sandbox = Sandbox::with_jobs(
        "dir = '/'
        [jobs.show]
        at_start = true
        user = 'nobody'
        stdin = 'END'
        command = 'env >/dev/stdout; cat /dev/stdin >/dev/stderr'",
    );
    let mut run = sandbox.command(&["run", "jobs.toml", "--pass-env=LATER"]);
    if !rustix::process::geteuid().is_root() {
        return assert!(Ended::of(&mut run).refusal().contains("only root can"));
    }
    let node = sandbox.start(run.envs(SECRETS).env("UNRELATED", "1")).await;
    let variables = printed(&node, "show").await;
    assert!(variables.contains(&"PATH=/usr/bin:/bin".into()), "{variables:?}");
    let names = variables.iter().map(|line| line.split('=').next().unwrap());
    // Some shells add the last two.
    let own = |name: &&str| name.starts_with("CAMPANILE_") || ["_", "SHLVL"].contains(name);
    let mut names: Vec<_> = names.filter(|name| !own(name)).collect();
    names.sort_unstable();
    assert_eq!(names, ["HOME", "LATER", "LOGNAME", "PATH", "PWD", "SHELL", "USER"]);
}
