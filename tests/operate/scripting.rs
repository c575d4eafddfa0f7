//! What scripts rely on.

use std::collections::HashSet;

use insta::assert_snapshot;

use crate::desk::Desk;

#[test]
fn only_migrate_and_import_create_a_store() {
    let desk = Desk::bare();
    desk.type_in(
        "campanile status
        campanile doctor
        campanile triggers list --json
        campanile triggers pause backup
        campanile enqueue mail
        campanile export
        campanile import missing.json
        campanile runs list --store memory:
        campanile migrate --sql | grep -c 'CREATE TABLE campanile_records'",
    );
    assert!(!desk.sandbox.path("campanile.db").exists());
    desk.type_in("campanile migrate");
    assert!(desk.sandbox.path("campanile.db").exists());
    assert_snapshot!(desk.transcript());
}

#[test]
fn every_empty_listing_is_an_empty_array() {
    let desk = Desk::new();
    for noun in "triggers jobs runs dead nodes calendars limits queues actions pauses".split(' ') {
        assert_eq!(desk.quietly(&format!("campanile {noun} list --json")), "[]\n", "{noun}");
    }
    assert_eq!(desk.quietly("campanile agenda --json"), "[]\n");
}

#[test]
fn json_lists_every_page_and_a_table_the_first() {
    let desk = Desk::new();
    desk.quietly("seq 2500 | campanile enqueue count --from -");
    let numbers = |jobs: Vec<serde_json::Value>| -> HashSet<_> {
        jobs.iter().map(|job| job["args"].as_u64().unwrap()).collect()
    };
    assert_eq!(numbers(desk.list("jobs list")), (1..=2500).collect());
    assert_eq!(numbers(desk.list("jobs list --limit 1200")), (1..=1200).collect());
    assert_eq!(desk.quietly("campanile jobs list").lines().count(), 1 + 50);
    assert_eq!(desk.quietly("campanile jobs list --all").lines().count(), 1 + 2500);

    // Far more than a pipe holds, so the writer does meet the closed end.
    assert_eq!(desk.quietly("{ campanile jobs list --json | head -n 1; } 2>&1"), "[\n");
}

#[test]
fn completions_and_man_pages_cover_the_verbs() {
    let desk = Desk::bare();
    let offered = desk.quietly(
        "source <(campanile completions bash)
        COMP_WORDS=(campanile triggers re) COMP_CWORD=2
        _campanile campanile re triggers
        echo ${COMPREPLY[@]}",
    );
    assert_eq!(offered, "resume reschedule\n");
    let page = desk.quietly("campanile man --dir pages; cat pages/campanile-triggers-pause.1");
    assert!(page.contains(r"\-\-reason"), "{page}");
}

#[test]
fn no_help_shows_the_password_of_the_store() {
    let desk = Desk::bare();
    let said = desk.quietly(
        "export CAMPANILE_STORE=postgres://app:sesame@127.0.0.1/app
        campanile status --help; campanile man; campanile completions zsh",
    );
    assert!(said.contains("CAMPANILE_STORE") && !said.contains("sesame"));
}

#[test]
fn a_suggested_command_reaches_the_same_store_and_namespace() {
    let there = "--store 'sqlite://my own.db' --namespace shop";
    let said = Desk::bare().quietly(&format!(
        "campanile migrate {there}
        campanile triggers add sync --kind sync --every 1h {there}
        campanile triggers pause sync {there}
        campanile explain sync {there} 2>&1"
    ));
    assert!(said.ends_with(&format!("Resume: campanile triggers resume sync {there}\n")), "{said}");
}

#[test]
fn an_unknown_calendar_is_reported_beside_a_triggers_other_faults() {
    let desk = Desk::bare();
    desk.sandbox.write("jobs.toml", "jobs.a = { command = 'true', every = '0s', calendar = 'x' }");
    let said = desk.sandbox.run(&["check", "jobs.toml"]).refusal();
    assert!(said.contains("the interval is 0s") && said.contains("unknown calendar"), "{said}");
}

#[test]
fn no_job_of_a_commands_kind_can_be_stored() {
    let desk = Desk::new();
    for verb in ["enqueue", "jobs add a --kind", "triggers add a --every 1h --kind"] {
        let said = desk.quietly(&format!("! campanile {verb} campanile.command 2>&1"));
        assert!(said.contains("is reserved for jobs that a node declares"), "{said}");
    }
    assert!(desk.list("jobs list").is_empty());
}

#[test]
fn a_mistyped_namespace_does_not_pass_for_a_healthy_one() {
    let desk = Desk::new();
    desk.quietly("campanile jobs add a --kind mail --namespace billing");
    desk.type_in(
        "campanile status --namespace biling | sed -n 1,2p
        campanile doctor --namespace biling --json | grep kind
        campanile runs list --failed --json --namespace biling
        campanile jobs show a --namespace biling
        campanile runs list --failed --json --namespace billing",
    );
    assert_snapshot!(desk.transcript());
}

#[tokio::test]
async fn unreadable_settings_are_named_and_can_be_reset() {
    let desk = Desk::new();
    desk.quietly("campanile jobs add a --kind mail; campanile limits set g --cluster 1");
    desk.type_in("campanile reset-settings");
    let url = format!("sqlite://{}", desk.sandbox.path("campanile.db").display());
    let pool = sqlx::SqlitePool::connect(&url).await.unwrap();
    let damage =
        "UPDATE campanile_records SET spec = x'7b' WHERE CAST(id AS TEXT) = 'default:z:settings'";
    assert_eq!(sqlx::query(damage).execute(&pool).await.unwrap().rows_affected(), 1);
    pool.close().await;
    desk.type_in(
        "campanile status
        campanile reset-settings
        campanile reset-settings --yes
        campanile resume --all
        campanile limits list",
    );
    assert_snapshot!(desk.transcript());
}
