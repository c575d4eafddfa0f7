//! What is stored, but may not do what its author thinks.

use crate::desk::Desk;

fn said(desk: &Desk, lines: &str) -> String {
    desk.type_in(lines);
    desk.transcript()
}

#[tokio::test]
async fn a_kind_that_no_node_has_is_remarked_on() {
    let desk = Desk::new();
    let url = format!("sqlite://{}", desk.sandbox.path("campanile.db").display());
    let store = campanile_store_sql::SqlStore::connect(&url);
    let node = campanile::Scheduler::builder(store.await.unwrap(), ())
        .handle_kind(
            "receipt",
            campanile::Ending::Itself,
            async |(): (), _: campanile::Context| -> campanile::JobResult { Ok(()) },
        )
        .start();
    node.await.unwrap().stop().await.unwrap();
    // That node went by the real clock, and is on record for an hour.
    let said = |desk, line| said(desk, &format!("unset LD_PRELOAD; {line}"));
    for line in ["campanile enqueue reciept", "echo 1 | campanile enqueue reciept --from -"] {
        let said = said(&desk, line);
        assert!(said.contains(r#"Did you mean "receipt"?"#) && !said.contains("[exit"), "{said}");
    }
    assert!(!said(&desk, "campanile enqueue receipt").contains("2>"));
}

#[test]
fn a_json_array_is_not_taken_for_one_job() {
    let desk = Desk::new();
    for array in [r#"[{"a":1},{"a":2}]"#, r#"[\n  {"a":1}\n]"#] {
        let said = said(&desk, &format!("printf '{array}' | campanile enqueue mail --from -"));
        assert!(said.contains("jq -c '.[]'") && said.contains("[exit 2]"), "{said}");
    }
    desk.quietly(r"printf '[1,2]\n[3,4]' | campanile enqueue mail --from -");
    assert_eq!(desk.list("jobs list --origin enqueued").len(), 2);
}

#[test]
fn pausing_an_empty_group_is_remarked_on() {
    let desk = Desk::new();
    desk.quietly("campanile jobs add billing/run --kind bill; campanile enqueue mail");
    assert!(said(&desk, "campanile pause --group biling").contains("has no jobs or triggers"));
    assert!(
        !said(&desk, "campanile pause --group billing\ncampanile pause --group mail")
            .contains("2>")
    );
}

#[test]
fn numbered_weekdays_are_named_back_wherever_they_are_stored_or_checked() {
    let desk = Desk::new();
    desk.sandbox.write("jobs.toml", "jobs.a = { command = 'true', cron = '0 0 9 ? * 1-5' }");
    for line in [
        "campanile check jobs.toml --json",
        "campanile cron next '0 0 9 ? * 1-5'",
        "campanile triggers add a --kind a --cron '0 0 9 ? * 1-5' --json",
        "campanile triggers reschedule a --cron '0 0 8 ? * 1-5' --json",
        "campanile calendars set off --cron '* * * ? * 1-5' --json",
    ] {
        let said = said(&desk, line);
        assert!(said.contains("means Sunday to Thursday") && !said.contains("[exit"), "{said}");
    }
}

#[tokio::test]
async fn a_run_at_the_start_is_listed_as_such() {
    let desk = Desk::new();
    let _node = desk.node("jobs.warm = { command = 'true', at_start = true }").await;
    desk.await_count("runs list", 1).await;
    assert_eq!(desk.list("runs list")[0]["cause"], "at-start");
}
