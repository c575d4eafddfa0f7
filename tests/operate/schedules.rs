//! Commands on a store that no node runs.

use insta::assert_snapshot;

use crate::desk::Desk;

fn with_schedules() -> Desk {
    let desk = Desk::new();
    desk.quietly(
        "campanile calendars set holidays --holiday 2030-01-08 --zone Europe/Rome
        campanile jobs add billing/invoices --kind invoice --args '{\"net\":30}' --timeout 1h
        campanile triggers add billing/nightly --job billing/invoices --cron '0 2 * * MON-FRI' \
            --zone Europe/Rome --calendar holidays
        campanile triggers add warm-cache --kind refresh --every 10m",
    );
    desk
}

#[test]
fn schedules_are_added_shown_changed_and_deleted() {
    let desk = with_schedules();
    desk.type_in(
        "campanile triggers add launch --kind mail --at '2030-03-01 09:00' --zone Asia/Tokyo
        campanile triggers add poll --kind poll --every 2h --window 09:00-17:00 --weekdays SAT,SUN
        campanile triggers list
        campanile triggers show billing/nightly
        campanile jobs list
        campanile jobs show billing/invoices
        campanile agenda --within 3d
        campanile triggers reschedule billing/nightly --cron '30 3 * * *'
        campanile triggers reschedule billing/nightly --cron '30 3 * * *' --afresh
        campanile triggers delete launch poll
        campanile triggers delete --yes launch nothing poll
        campanile jobs delete billing/invoices
        campanile triggers list",
    );
    assert_snapshot!(desk.transcript());
}

#[test]
fn tables_fit_the_width_and_times_follow_the_zone() {
    let desk = with_schedules();
    desk.type_in(
        "COLUMNS=80 campanile triggers list
        COLUMNS=50 TZ=America/New_York campanile triggers list
        COLUMNS=50 campanile jobs show billing/invoices",
    );
    assert_snapshot!(desk.transcript());
}

#[test]
fn pauses_say_who_why_and_until_when() {
    let desk = with_schedules();
    for line in [
        "campanile triggers pause billing/nightly --reason 'ledger is being restored' --for 2h",
        "campanile pause --group billing --until 09:30",
        "campanile pause --all",
        "campanile pauses list",
        "campanile explain billing/nightly",
        "campanile resume --all",
        "campanile triggers resume billing/nightly",
        "campanile jobs resume warm-cache --json",
        "campanile pause --group billing --for 5m --reason 'a deploy'",
        "campanile pause --group billing --for 3h --reason 'an audit'",
        "campanile pause --group billing --for 5m --replace",
    ] {
        desk.pass(60);
        desk.type_in(line);
    }
    assert_snapshot!(desk.transcript());

    let actions = desk.list("actions list");
    let first = actions.iter().rfind(|action| action["verb"] == "pause").unwrap();
    assert_eq!([&first["by"], &first["note"]], ["operator", "ledger is being restored"]);
}

#[test]
fn calendars_and_limits_are_set_and_removed() {
    let desk = with_schedules();
    desk.type_in(
        "campanile calendars set closed --weekly SAT,SUN --base holidays --description 'no trading'
        campanile calendars list
        campanile calendars show closed
        campanile calendars delete holidays
        campanile calendars delete closed
        campanile limits set billing --cluster 2 --per-node 1
        campanile limits list
        campanile limits lift billing
        campanile limits list",
    );
    assert_snapshot!(desk.transcript());
}

#[test]
fn a_backfill_is_previewed_and_needs_consent() {
    let desk = with_schedules();
    desk.type_in(
        "campanile triggers backfill billing/nightly --from '5d ago' --preview
        campanile triggers backfill billing/nightly --from 2029-12-01
        campanile triggers backfill billing/nightly --from '5d ago' --yes
        campanile jobs show billing/invoices
        campanile jobs cancel billing/invoices",
    );
    assert_snapshot!(desk.transcript());
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let desk = with_schedules();
    let before = desk.quietly("campanile export");
    desk.type_in(
        "campanile triggers pause warm-cahce
        campanile explain biling/nightly
        campanile jobs run billing/invoice
        campanile runs show warm-cahce
        campanile runs show warm-cache
        campanile runs list warm-cahce
        campanile runs cancel warm-cache
        campanile calendars show holiday
        campanile nodes drain alpha
        campanile triggers add warm-cache --kind refresh --every 5m
        campanile triggers add new --kind refresh
        campanile triggers add new --kind refresh --cron '0 0 30 2 *' --calendar nope --timeout 0s
        campanile triggers pause warm-cache --until tomorrow
        campanile triggers pause warm-cache --until '1h ago'
        campanile triggers list --state pased
        campanile enqueue mail --args '{to: 1}'
        printf '{}\\n{oops\\n' | campanile enqueue mail --from -
        echo '[]' | campanile import -",
    );
    assert_snapshot!(desk.transcript());
    assert_eq!(desk.quietly("campanile export"), before);
    assert_eq!(desk.list("jobs list --origin enqueued").len(), 0);
}

campanile_tests::on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn an_export_comes_back_from_any_store_with_its_pauses(backend: campanile_tests::Backend) {
        let (desk, database) = (with_schedules(), backend.database().await);
        let there = format!("--store '{}'", database.url());
        desk.quietly(&format!(
            "campanile triggers pause warm-cache --reason moving
            campanile export | campanile import - {there}
            campanile export {there} | campanile import - --store sqlite://back.db"
        ));
        let back = desk.list("triggers list --store sqlite://back.db");
        let definitions = |triggers: &[serde_json::Value]| -> Vec<_> {
            triggers.iter().map(|it| (it["timing"].clone(), it["pause"]["reason"].clone())).collect()
        };
        assert_eq!(definitions(&back), definitions(&desk.list("triggers list")));
        assert_eq!(back[1]["pause"]["reason"], "moving");
    }
}

#[test]
fn an_import_replaces_only_when_told_to() {
    let desk = with_schedules();
    desk.quietly(
        "campanile export > saved.json; campanile triggers reschedule warm-cache --every 1h",
    );
    desk.type_in(
        "campanile import saved.json
        campanile import saved.json --replace --preview
        campanile import saved.json --replace
        campanile import saved.json --replace --yes
        campanile triggers list warm",
    );
    assert_snapshot!(desk.transcript());
}

#[test]
fn business_days_rules_and_holiday_files_are_stored() {
    let desk = Desk::new();
    desk.quietly(
        "printf '%s\\n' BEGIN:VCALENDAR BEGIN:VEVENT SUMMARY:Bank DTSTART:20300131 END:VEVENT \
            BEGIN:VEVENT SUMMARY:Other DTSTART:20300130 END:VEVENT END:VCALENDAR >feed.ics
        campanile calendars set weekends --weekly SAT,SUN
        campanile calendars set closed --ics feed.ics --matching bank --base weekends",
    );
    desk.type_in(
        "campanile triggers add moved --kind a --cron '0 0 9 L * ?' --calendar closed --if-excluded next
        campanile triggers add nth --kind a --business-day -1 --time 17:00 --calendar closed
        campanile triggers add rule --kind a --rrule 'FREQ=WEEKLY;INTERVAL=2' --start '2030-01-08 09:00'
        campanile triggers add never --kind a --rrule 'FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30'
        campanile triggers show moved
        campanile explain moved --at '2030-01-31 09:00'
        campanile agenda --within 30d
        campanile calendars show closed
        campanile status",
    );
    assert_snapshot!(desk.transcript());
}
