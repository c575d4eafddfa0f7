//! The whole output of runs.

use std::process::Stdio;

use campanile::store::{Access, Scan, Space};
use campanile_tests::{Backend, eventually, on_backends};

use super::sandbox::{AWAIT_GO, Sandbox};

fn numbers(last: u32) -> String {
    (1..=last).map(|number| format!("{number}\n")).collect()
}

on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn output_is_kept_up_to_the_limits_and_the_oldest_goes_first(backend: Backend) {
        let database = backend.database().await;
        let (store, url) = (database.store().await, database.url());
        let sandbox = Sandbox::with_jobs(
            r#"retention = { output_per_run = "1MB", output_total = "1MB" }
            [jobs]
            short.command = "seq 1000"
            long.command = "seq 100000"
            endless.command = "yes | head -c 3000000; echo end"
            noise.command = "head -c 900000 /dev/urandom""#,
        );
        let _node = sandbox.start(&mut sandbox.command(&["run", "jobs.toml", "--store", &url])).await;
        let ask = |words: &[&str]| sandbox.run(&[words, &["--store", &url]].concat()).stdout;
        let chunks = async || {
            let mut reader = store.begin("default", Access::Read).await.unwrap();
            reader.scan(&Scan::of(Space::OUTPUT), 1000).await.unwrap().items.len()
        };
        assert_eq!((ask(&["jobs", "run", "short", "-f"]), chunks().await), (numbers(1000), 0));
        assert!(ask(&["jobs", "run", "long", "-f"]) == numbers(100_000));
        ask(&["jobs", "run", "endless", "-f"]);
        let expected = ["y\n".repeat(500_000), "y\n".repeat(2046)];
        let expected = expected.join("\n[… 1995908 bytes left out …]\n") + "end\n";
        assert!(ask(&["runs", "output", "endless"]) == expected);
        assert!(ask(&["runs", "output", "long"]) == numbers(100_000));

        ask(&["jobs", "run", "noise", "-f"]);
        let cut = async || Some(ask(&["runs", "output", "long"])).filter(|it| it.contains("left out"));
        let cut = eventually("the oldest output to go", cut).await;
        assert!(cut.starts_with("1\n2\n") && cut.ends_with("\n100000\n"));
        assert!(!ask(&["runs", "output", "noise"]).contains("left out"));
    }
}

#[tokio::test]
async fn output_is_followed_live_and_outlasts_its_node() {
    let sandbox = Sandbox::with_jobs(&format!(
        r#"jobs.talk.command = """seq 20000; printf '\\303'; {AWAIT_GO}; printf '\\251\\n'; seq 20000""""#
    ));
    let node = sandbox.node().await;
    let seen = std::fs::File::create(sandbox.path("seen")).unwrap();
    let mut follow = sandbox.command(&["jobs", "run", "talk", "--follow"]);
    let mut follower = follow.stdout(seen).stderr(Stdio::null()).spawn().unwrap();
    sandbox.await_lines("seen", 20_000).await;
    sandbox.write("go", "");
    assert!(follower.wait().unwrap().success());
    let seen = std::fs::read_to_string(sandbox.path("seen")).unwrap();
    assert!(seen == [numbers(20_000), numbers(20_000)].join("é\n"));

    std::fs::remove_file(sandbox.path("go")).unwrap();
    sandbox.run(&["jobs", "run", "talk"]);
    let shown = || sandbox.run(&["runs", "output", "talk"]).stdout;
    eventually("the second run's output", async || shown() == numbers(20_000)).await;
    drop(node);
    let _node = sandbox.node().await;
    let ended = ["runs", "list", "--outcome", "interrupted"];
    eventually("its takeover", async || !sandbox.json(&ended).is_empty()).await;
    assert!(shown().starts_with(&numbers(20_000)));
}
