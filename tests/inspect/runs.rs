use std::collections::BTreeSet;

use campanile::inspect::*;
use campanile::{Enqueue, JobDef, Outcome};
use campanile_tests::{Backend, eventually, on_backends};

use super::*;

async fn runs(client: &Client, size: usize, filter: RunFilter) -> Vec<RunInfo> {
    all(size, async |paging| client.runs(&filter, paging).await).await
}

on_backends! {
    async fn history_is_paged_filtered_and_added_up(backend: Backend) {
        let store = backend.database().await.store().await;
        let client = &Client::new(store.clone());
        let work =
            |nth| Enqueue::new(if nth % 10 == 0 { Work::Fail } else { Work::Succeed }).retries(0);
        client.enqueue_all((0..200).map(work)).await.unwrap();
        let scheduler = node(&store, "n").start().await.unwrap();
        let ended = async || {
            runs(client, 1000, RunFilter::default())
                .await
                .iter()
                .filter(|run| run.ended_at.is_some())
                .count()
        };
        eventually("all have run", async || ended().await == 200).await;
        let total = async || {
            let buckets = client.series(&SeriesFilter::default()).await.unwrap().buckets;
            buckets.iter().fold((0, 0), |sum, it| (sum.0 + it.runs, sum.1 + it.failures))
        };
        eventually("they are tallied", async || total().await == (200, 20)).await;
        scheduler.stop().await.unwrap();
        assert_eq!(total().await, (200, 20));

        let paged = runs(client, 7, RunFilter::default()).await;
        assert_eq!(
            (paged.len(), paged.iter().map(|run| &run.id).collect::<BTreeSet<_>>().len()),
            (200, 200)
        );
        assert_eq!(
            runs(client, 7, RunFilter::default().failed(true)).await.len(),
            20
        );
        assert!(
            runs(client, 7, RunFilter::default().node("other"))
                .await
                .is_empty()
        );
        assert!(
            runs(
                client,
                7,
                RunFilter::default().until(at("1960-01-01T00:00:00Z"))
            )
            .await
            .is_empty()
        );
        for run in paged.iter().step_by(23) {
            let of_job =
                runs(client, 7, RunFilter::default().job(&*run.job))
                    .await;
            assert_eq!(of_job.iter().map(|run| &run.id).collect::<Vec<_>>(), [&run.id]);
            assert_eq!(client.run(&run.id).await.unwrap().run.outcome, run.outcome);
        }

        let [full, other] = ["disk is full", "network"].map(|text| DeadFilter::default().search(text));
        assert_eq!(client.count_dead(&full).await.unwrap(), 20);
        assert_eq!(client.discard_dead_matching(&other).await.unwrap(), 0);
        assert_eq!(client.retry_dead_matching(&full).await.unwrap(), 20);
        assert_eq!(client.count_dead(&DeadFilter::default()).await.unwrap(), 0);
    }

    async fn a_run_can_be_followed_to_its_end(backend: Backend) {
        let store = backend.database().await.store().await;
        let scheduler =
            node(&store, "n").declare_job(JobDef::new("slow", Work::Hang)).start().await.unwrap();
        let client = scheduler.client();
        client.run_now("slow").await.unwrap();
        let reported = async || {
            runs(client, 1, RunFilter::default()).await.pop().filter(|run| run.progress.is_some())
        };
        let run = eventually("it reports", reported).await;
        assert_eq!((run.outcome, run.node.as_deref()), (Outcome::Running, Some("n")));
        assert_eq!(client.status().await.unwrap().running.total.count, 1);
        let first = client.run_output(&run.id, 0).await.unwrap();
        assert_eq!(first.text, "begun\n");
        client.cancel_run(&run.id).await.unwrap();
        let ended = async || {
            client
                .run_output(&run.id, first.offset)
                .await
                .ok()
                .filter(|it| it.outcome != Outcome::Running)
        };
        let last = eventually("it ends", ended).await;
        assert_eq!((&*last.text, last.outcome), ("ended\n", Outcome::Cancelled));
        scheduler.stop().await.unwrap();
    }

    async fn a_run_shows_all_attempts_at_its_fire(backend: Backend) {
        let store = backend.database().await.store().await;
        let scheduler = node(&store, "n").start().await.unwrap();
        let (client, soon) = (scheduler.client(), Duration::from_millis(5));
        client.enqueue(Enqueue::new(Work::Fail).retries(2).backoff(soon, soon)).await.unwrap();
        let dead = async || {
            client
                .dead_letters(&DeadFilter::default(), &Paging::default())
                .await
                .unwrap()
                .items
                .pop()
        };
        let letter = eventually("it dies", dead).await;
        let run = client.run(&letter.id).await.unwrap();
        assert_eq!(run.attempts.iter().map(|it| it.attempt).collect::<Vec<_>>(), [1, 2, 3]);
        assert_eq!((&*run.output, run.run.exit), ("no disk\n", Some(Exit::Code(3))));
        assert_eq!(run.args.unwrap().text(), "\"Fail\"");
        assert_eq!(client.job(&letter.job).await.unwrap().job.state, JobState::Dead);
        scheduler.stop().await.unwrap();
    }
}
