//! A folder of jobs files, or several files, as one whole.

use rustix::process::Signal;

use super::sandbox::Sandbox;

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        std::fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        sandbox.write(name, text);
    }
    sandbox
}

#[tokio::test]
async fn files_share_their_top_and_keep_their_own_folders_and_a_reload_finds_new_ones() {
    let job = |key| format!("\n[jobs.{key}]\ncommand = 'echo $WORD >>ran'\nat_start = true");
    let sandbox = with_files(&[
        ("jobs.d/b.toml", "env.WORD = 'shared'\ncalendars.closed.weekly = 'SUN'"),
        ("jobs.d/a.toml", &job("a")),
        ("jobs.d/.a.toml", "a copy that an editor left"),
        ("jobs.d/README", "no jobs"),
        ("team/more.toml", &format!("{}\ncron = '@daily'\ncalendar = 'closed'", job("b"))),
    ]);
    let rows = sandbox.json(&["check", "jobs.d", "team/more.toml"]);
    let places =
        rows.iter().map(|row| format!("{}:{}", row["file"].as_str().unwrap(), row["line"]));
    assert_eq!(Vec::from_iter(places), ["jobs.d/a.toml:2", "team/more.toml:5", "team/more.toml:2"]);

    let node = sandbox.start(&mut sandbox.command(&["run", "jobs.d", "team/more.toml"])).await;
    for file in ["jobs.d/ran", "team/ran"] {
        assert_eq!(sandbox.await_lines(file, 1).await, ["shared"]);
    }
    sandbox.write("jobs.d/c.toml", "jobs.c.command = 'echo new'");
    node.signal(Signal::HUP);
    node.await_log("reloaded").await;
    assert_eq!(sandbox.run(&["jobs", "run", "c", "--follow"]).stdout, "new\n");
}

#[test]
fn a_mistake_names_its_file_and_a_key_that_is_defined_twice_names_both() {
    let first = ("jobs.d/a.toml", "zone = 'UTC'\n\n[jobs.backup]\ncommand = 'true'");
    for (second, said) in [
        (
            "\njobs.backup.cron = '@daily'",
            "`jobs.backup` is defined twice: at jobs.d/a.toml:3 and at jobs.d/b.toml:2",
        ),
        ("zone = 'UTC'", "`zone` is defined twice: at jobs.d/a.toml:1 and at jobs.d/b.toml:1"),
        ("[jobs.'é']\ncommand = ['true', 7]", "jobs.d/b.toml:2:20"),
        ("\n\n[jobs", "jobs.d/b.toml:3"),
    ] {
        let refusal =
            with_files(&[first, ("jobs.d/b.toml", second)]).run(&["check", "jobs.d"]).refusal();
        assert!(refusal.contains(said), "{refusal}");
    }
    let refusal = with_files(&[("jobs.d/README", "")]).run(&["check", "jobs.d"]).refusal();
    assert!(refusal.contains("holds no .toml file"), "{refusal}");
}
