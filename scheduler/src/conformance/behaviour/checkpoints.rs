use super::{HOUR, Held, Rig, hour};
use crate::{Enqueue, Error};

pub(crate) async fn a_checkpoint_is_stored_at_once_and_only_while_its_run_holds_the_job(rig: Rig) {
    let (client, _node) = (rig.client(), rig.worker().await);
    let job = client.enqueue(Enqueue::new(Held).backoff(HOUR, HOUR)).await.unwrap();
    let first = rig.call().await;
    let stale = first.cx.clone();
    first.cx.carry(&1).unwrap();
    first.cx.checkpoint(&2).await.unwrap();
    assert_eq!(client.job(&job.key).await.unwrap().carried.unwrap().text(), "2");
    first.fail("no");
    rig.recorded(&job.key, 1).await;

    rig.go_to(hour(2)).await;
    let second = rig.call().await;
    assert_eq!(second.cx.carried::<u32>().unwrap(), Some(2));
    assert!(matches!(stale.checkpoint(&9).await, Err(Error::Refused(_))));
    second.cx.checkpoint(&3).await.unwrap();
    second.cx.carry(&4).unwrap();
    second.succeed();
    rig.recorded(&job.key, 2).await;
    assert_eq!(client.job(&job.key).await.unwrap().carried.unwrap().text(), "4");
}
