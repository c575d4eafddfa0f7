//! Other tools' expressions.

use campanile::schedule::{Cron, CronTool, Zone};

use crate::tsv::{check_rows, expect_next};
use crate::{at, cron_fires};

fn converted(tool: CronTool, source: &str) -> String {
    let expressions = tool.convert(source).unwrap().expressions;
    expressions.iter().map(Cron::as_str).collect::<Vec<_>>().join(" | ")
}

#[test]
fn each_tool_keeps_its_own_meaning() {
    use CronTool::*;
    for (tool, source, ours) in [
        (Spring, "0 0 9 ? * 1-5", "0 0 9 ? * MON-FRI"),
        (Spring, "0 0 9 * * 0,6", "0 0 9 ? * SAT,SUN"),
        (Spring, "0 0 9 * * FRI-SUN", "0 0 9 ? * FRI-SUN"),
        (Spring, "0 0 9 * * */2", "0 0 9 ? * SUN,MON,WED,FRI"),
        (Spring, "0 0 9 * * SUN/2", "0 0 9 ? * SUN"),
        (Spring, "0 0 8 1-7 * SAT", "0 0 8 1-7 * +SAT"),
        (Spring, "0 */60 * * * *", "0 0 * * * ?"),
        (Spring, "0 0 0 ? * 4#1,4#3", "0 0 0 ? * THU#1,THU#3"),
        (Spring, "0 0 0 * * 2,1L,5L", "0 0 0 ? * TUE | 0 0 0 ? * MONL | 0 0 0 ? * FRIL"),
        (Spring, "@weekly", "0 0 0 ? * SUN"),
        (Hangfire, "0 0 13 * 5", "0 0 13 * +FRI"),
        (Hangfire, "30 0 9 * * 1", "30 0 9 ? * MON"),
        (Hangfire, "0 9 * * */2", "0 9 * * TUE,THU,SAT,SUN"),
        (Hangfire, "? 23-3/2 L-3W * ?", "* 1,3,23 L-3W * *"),
        (Hangfire, "@EVERY_SECOND", "* * * * * ?"),
        (Kubernetes, "0 0 */2 * MON", "0 0 1-31/2 * MON"),
        (Kubernetes, "0 0 */1 * 1", "0 0 * * MON"),
        (Kubernetes, "0 0 1-31 * 1", "0 0 * * *"),
        (Kubernetes, "5/15 * ? * 1/2", "5-50/15 * * * MON,WED,FRI"),
        (Aws, "cron(0 18 * * ? *)", "0 0 18 * * ?"),
        (Aws, "0/15 9 ? * 2-6 2030", "0 */15 9 ? * MON-FRI 2030"),
        (Aws, "cron(0 9 ? * 6L *)", "0 0 9 ? * FRIL"),
        (Systemd, "weekly", "0 0 0 ? * MON"),
        (Systemd, "OnCalendar=Mon..Fri 9:30", "0 30 9 ? * MON-FRI"),
        (Systemd, "*-02~03", "0 0 0 L-2 2 ?"),
        (Systemd, "Fri *-*-13 00:00:00.000", "0 0 0 13 * +FRI"),
    ] {
        assert_eq!(converted(tool, source), ours, "{tool}: {source}");
    }
}

#[test]
fn what_cannot_be_carried_over_is_named() {
    use CronTool::*;
    for (tool, source, piece, why) in [
        (Spring, "0 9 * * 1-5", "0 9 * * 1-5", "expected 6 fields"),
        (Spring, "0 0 22-2 * * *", "22-2", "runs backwards"),
        (Spring, "0 0 0 * * 5L,5#4", "0 0 0 * * 5L,5#4", "would fire twice"),
        (Hangfire, "H 9 * * *", "H", "differs from tool to tool"),
        (Hangfire, "0 25 * * *", "25", "from 0 to 23"),
        (Kubernetes, "@every 1h", "@every 1h", r#"use every = "1h""#),
        (Kubernetes, "0 0 * * 7", "7", "from 0 to 6"),
        (Kubernetes, "0 0 L * *", "L", "day of month"),
        (Kubernetes, "TZ=PST 0 0 * * *", "PST", "America/Los_Angeles"),
        (Aws, "rate(5 minutes)", "rate(5 minutes)", r#"use every = "5 minutes""#),
        (Aws, "0 18 * * * *", "*", "needs ?"),
        (Systemd, "*:*:0.5", "0.5", "a fraction of a second"),
        (Systemd, "*:*/5", "*/5", "as in 0/15"),
        (Systemd, " ", "", "it is empty"),
    ] {
        let error = tool.convert(source).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
        assert_eq!(&source[error.span().unwrap()], piece, "{error}");
    }
}

#[test]
fn a_zone_and_a_change_between_releases_are_handed_on() {
    let zone = |tool: CronTool, source| tool.convert(source).unwrap().zone.unwrap().name();
    assert_eq!(zone(CronTool::Kubernetes, "CRON_TZ=Asia/Tokyo 0 9 * * *"), "Asia/Tokyo");
    assert_eq!(zone(CronTool::Systemd, "daily Europe/Rome"), "Europe/Rome");
    let notes = CronTool::Spring.convert("0 0 0 */2 * *").unwrap().notes;
    assert!(notes[0].contains("Spring 5.3"), "{notes:?}");
}

#[test]
fn calendar_events_fire_as_systemd_says() {
    check_rows("systemd-next.tsv", |row| {
        let converted = CronTool::Systemd.convert(&row["event"]).map_err(|it| it.to_string())?;
        expect_next(row, &cron_fires(&converted.expressions[0], &Zone::utc(), at(&row["after"]), 3))
    });
}

#[test]
fn numbered_weekdays_are_named_back_only_where_tools_disagree() {
    let note = |text: &str| text.parse::<Cron>().unwrap().weekday_note();
    assert_eq!(
        note("0 0 9 ? * 1-5").unwrap(),
        "day of week \"1-5\" means Sunday to Thursday (SUN-THU) here, as in Quartz, but Monday to \
         Friday (MON-FRI) to Spring and Hangfire; write the names"
    );
    assert!(note("0 0 9 ? * 6#3 2030").unwrap().contains("the third Friday"));
    assert_eq!(["0 9 * * 1-5", "0 0 9 ? * FRI#3", "0 0 9 1 * ?"].map(note), [None, None, None]);
}
