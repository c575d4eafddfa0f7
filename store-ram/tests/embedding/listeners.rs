use std::sync::Arc;

use campanile::{Event, Misfire, Scheduler, Trigger};
use tokio::sync::Semaphore;

use crate::support::*;

fn name(event: &Event) -> String {
    format!("{event:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

fn listener(log: &Log) -> impl FnMut(Event) -> std::future::Ready<()> + use<> {
    let log = log.clone();
    move |event| {
        log.add(name(&event));
        std::future::ready(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_listener_hears_a_nodes_life_in_order() {
    let (log, once) = (Log::default(), Trigger::at("once", "2027-03-01T00:00:05Z", Work(0)));
    let node = Scheduler::builder(store(), ()).handle(succeed).declare(once);
    let node = node.listen(listener(&log)).start().await.unwrap();
    log.shows("RunEnded").await;
    node.stop().await.unwrap();
    let expected = "Started TriggerFired RunStarted TriggerFinished RunEnded Stopping Stopped";
    assert_eq!(log.lines().join(" "), expected);
}

#[tokio::test]
async fn a_stretch_of_missed_fires_is_one_event() {
    let hourly = Trigger::every("hourly", HOUR, Work(0)).misfire(Misfire::Skip);
    let kit = kit(|node| node.handle(succeed).declare(hourly)).await;
    kit.skip(DAY + 30 * MINUTE).await;
    kit.run_until_idle().await;
    let [Event::Started, Event::TriggerMisfired { trigger, missed, .. }] = &kit.events()[..] else {
        panic!("{:?}", kit.events());
    };
    assert_eq!((&**trigger, missed.count), ("hourly", Some(24)));
}

#[tokio::test(start_paused = true)]
async fn listeners_that_panic_or_hang_disturb_nothing() {
    let (log, survivor) = (Log::default(), Log::default());
    let mut note = listener(&survivor);
    let node = Scheduler::builder(store(), ()).handle(succeed).listen(|_| std::future::pending());
    let node = node.listen(move |event| {
        let noted = note(event);
        async move {
            noted.await;
            panic!("a listener's own fault")
        }
    });
    let node = node.listen(listener(&log)).start().await.unwrap();
    node.client().enqueue(Work(0)).await.unwrap();
    log.shows("RunEnded").await;
    node.stop().await.unwrap();
    assert_eq!(log.lines().last().unwrap(), "Stopped");
    assert_eq!(survivor.lines(), log.lines());
}

#[tokio::test(start_paused = true)]
async fn a_listener_that_falls_behind_is_told_how_much_it_lost() {
    let (log, gate) = (Log::default(), Arc::new(Semaphore::new(0)));
    let (noted, wait) = (log.clone(), gate.clone());
    let slow = move |event| {
        let (log, gate) = (noted.clone(), wait.clone());
        async move {
            let _ = gate.acquire().await;
            if let Event::Lagged(lost) = event {
                log.add(lost);
            }
        }
    };
    let kit = kit(|node| node.handle(succeed).slots(1000).listen(slow)).await;
    kit.client().enqueue_all((0..5100).map(Work)).await.unwrap();
    kit.run_until_idle().await;
    assert_eq!(kit.runs().len(), 5100);
    gate.close();
    log.shows("200").await;
}
