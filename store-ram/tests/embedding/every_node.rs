use campanile::{Context, Scheduler, Trigger};
use tokio::time::sleep;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn jitter_spreads_the_nodes_and_costs_none_of_them_a_fire() {
    for (jitter, apart) in [(30 * SECOND, 10), (3 * MINUTE, 20)] {
        let (store, log, mut nodes) = (store(), Log::default(), Vec::new());
        for _ in 0..3 {
            let trigger = Trigger::every("reload", MINUTE, Work(0)).every_node().jitter(jitter);
            let node = Scheduler::builder(store.clone(), log.clone()).declare(trigger);
            let node = node.handle(async |_: Work, cx: Context<Log>| {
                cx.state().add(cx.started_at().as_millisecond());
                Ok(())
            });
            nodes.push(node.start().await.unwrap());
        }
        sleep(7 * MINUTE).await;
        let starts: Vec<i64> = log.lines().iter().map(|line| line.parse().unwrap()).collect();
        let seconds: Vec<_> = starts[..6].iter().map(|at| (at - starts[0] + 500) / 1000).collect();
        assert_eq!(seconds, [0, apart, 2 * apart, 60, 60 + apart, 60 + 2 * apart]);
    }
}
