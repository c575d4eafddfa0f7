//! The cron vectors. Those for intervals and misfires need a cursor, and sit with the misfire rule.

use campanile::schedule::Cron;

use crate::tsv::{check_rows, expect_next};
use crate::{at, cron_fires};

fn check_fires(file: &str) {
    check_rows(file, |row| {
        let cron = row["expression"].parse::<Cron>().map_err(|error| error.to_string())?;
        assert!(!cron.describe().is_empty());
        expect_next(row, &cron_fires(&cron, &row["zone"].parse().unwrap(), at(&row["after"]), 5))
    });
}

#[test]
fn quartz_expressions_fire_as_in_quartz() {
    check_fires("cron-next.tsv");
}

#[test]
fn a_star_may_stand_for_the_question_mark_unless_weekdays_are_numbered() {
    check_rows("cron-next.tsv", |row| match row["expression"].replace('?', "*").parse::<Cron>() {
        Ok(cron) => expect_next(
            row,
            &cron_fires(&cron, &row["zone"].parse().unwrap(), at(&row["after"]), 5),
        ),
        Err(error) if error.to_string().ends_with("write the names") => Ok(()),
        Err(error) => Err(error.to_string()),
    });
}

#[test]
fn last_and_nearest_days_can_be_listed() {
    check_fires("cron-lists.tsv");
}

#[test]
fn clock_changes_follow_the_rule() {
    check_fires("cron-dst.tsv");
}

#[test]
fn zone_data_is_recent() {
    check_fires("cron-zones.tsv");
}

#[test]
fn five_fields_fire_as_in_cron() {
    check_fires("crontab-next.tsv");
}

#[test]
fn invalid_expressions_are_refused_with_a_place() {
    check_rows("cron-invalid.tsv", |row| {
        let text = &row["expression"];
        let error = text.parse::<Cron>().err().ok_or("accepted")?;
        error.span().and_then(|span| text.get(span)).map(drop).ok_or("no span".into())
    });
}
