use campanile::conformance::behaviour::{HOUR, MINUTE, Quick, hour, hourly, hours};
use campanile::inspect::FindingKind;
use campanile::{Misfire, Outcome, Timestamp, Trigger};
use campanile_tests::{Backend, on_backends};

use crate::{SECOND, finding, rig};

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

on_backends! {
    #[on(memory, postgres)]
    async fn a_year_of_missed_seconds_is_one_record(backend: Backend) {
        let rig = rig(backend).await;
        let (start, end) = (hour(1), hour(365 * 24));
        let secondly = |key| Trigger::cron(key, "* * * * * ?", Quick).start(start);
        rig.add([secondly("once"), secondly("skip").misfire(Misfire::Skip)]).await;
        rig.go_to(end).await;
        let _node = rig.worker().await;
        for job in ["once", "skip"] {
            assert_eq!(rig.recorded(job, 2).await[0], Outcome::Missed);
            let (_, first, last) = rig.dropped(job).await[0];
            assert!(first == start && last >= end - SECOND, "{first} to {last}");
            assert!(rig.ran(job).iter().all(|&at| at > last));
        }
        assert_eq!(rig.ran("once")[0], rig.dropped("once").await[0].2 + SECOND);
    }

    #[on(memory, postgres)]
    async fn a_suspension_is_noticed_without_a_wake(backend: Backend) {
        let rig = rig(backend).await;
        let node = rig.node().check_in_interval(SECOND);
        let _node = rig.start(node.declare(hourly("job", Quick).misfire(Misfire::Skip))).await;
        rig.settle().await;
        rig.step_to(hour(2) + 30 * MINUTE).await;
        assert_eq!(rig.recorded("job", 1).await, [Outcome::Missed]);
    }

    #[on(memory, postgres)]
    async fn a_clock_that_was_ahead_is_reported_and_one_command_reanchors(backend: Backend) {
        let rig = rig(backend).await;
        let _nodes =
            [rig.declare([hourly("job", Quick)]).await, rig.declare([hourly("job", Quick)]).await];
        rig.reach(hour(2)).await;
        rig.reach(hour(0) + MINUTE).await;
        let warning = finding(&rig, FindingKind::ClockSetBack).await;
        assert!(warning.remedy.contains("reanchor"), "{warning:?}");
        assert_eq!(rig.client().reanchor(false).await.unwrap().moved, 1);
        for n in 1..=3 {
            rig.reach(hour(n)).await;
        }
        assert_eq!(rig.ran("job"), hours([2, 1, 3]));
    }

    #[on(memory, sqlite)]
    async fn six_in_dublin_follows_the_clock_change_across_a_restart(backend: Backend) {
        let rig = rig(backend).await;
        let trigger = || [Trigger::cron("job", "0 18 * * *", Quick).zone("Europe/Dublin")];
        let fires = [at("2027-03-27T18:00Z"), at("2027-03-28T17:00Z")];
        rig.go_to(at("2027-03-27T09:00Z")).await;
        for fire in fires {
            let node = rig.declare(trigger()).await;
            rig.reach(fire).await;
            node.stop().await.unwrap();
        }
        assert_eq!(rig.ran("job"), fires);
    }

    #[on(memory)]
    async fn a_time_in_new_yorks_gap_fires_once_when_the_gap_ends(backend: Backend) {
        let rig = rig(backend).await;
        rig.go_to(at("2027-03-14T00:00Z")).await;
        let trigger = Trigger::cron("job", "30 2 * * *", Quick).zone("America/New_York");
        let _node = rig.declare([trigger.misfire(Misfire::FireAll)]).await;
        let coming = rig.client().trigger("job", 1).await.unwrap().coming;
        assert!(coming[0].note.is_some(), "{coming:?}");
        rig.reach(at("2027-03-14T23:00Z")).await;
        assert_eq!(rig.ran("job"), [at("2027-03-14T07:00Z")]);
    }

    #[on(memory)]
    async fn berlins_long_day_has_1500_minutes_and_one_half_past_two(backend: Backend) {
        let rig = rig(backend).await;
        let (midnight, second_pass) = (at("2027-10-30T22:00Z"), at("2027-10-31T01:10Z"));
        let berlin = |key, cron| Trigger::cron(key, cron, Quick).zone("Europe/Berlin");
        let all = |key, cron| {
            berlin(key, cron)
                .start(midnight)
                .end(midnight + 25 * HOUR - SECOND)
                .misfire(Misfire::FireAll)
        };
        rig.go_to(midnight - HOUR).await;
        rig.add([all("minutely", "* * * * *"), all("daily", "30 2 * * *")]).await;
        rig.go_to(second_pass).await;
        rig.add([berlin("late", "30 2 * * *")]).await;
        assert_eq!(rig.next_fire("late").await, Some(at("2027-11-01T01:30Z")));

        let _node = rig.worker().await;
        rig.reach(midnight + 25 * HOUR).await;
        let minutes: Vec<_> = (0..1500).map(|n| midnight + n * MINUTE).collect();
        assert_eq!(rig.ran("minutely"), minutes);
        assert_eq!(rig.ran("daily"), [at("2027-10-31T00:30Z")]);
    }
}
