use campanile::schedule::Calendar;
use campanile::{Error, Trigger};
use campanile_tests::{Backend, on_backends};

use super::*;

on_backends! {
    async fn calendars_are_listed_with_who_declares_and_follows_them(backend: Backend) {
        let store = backend.database().await.store().await;
        let weekends = Calendar::weekly("SAT,SUN".parse().unwrap());
        let node = node(&store, "n").declare_calendar("weekends", weekends).start().await.unwrap();
        let client = &Client::new(store);
        let closed = Calendar::monthly([1]).with_base("weekends");
        client.set_calendar("closed", closed.clone()).await.unwrap();
        let every = |key| Trigger::every(key, HOUR, Work::Succeed);
        let triggers = [every("a").calendar("closed"), every("b").calendar("weekends"), every("c")];
        client.add_all(triggers).await.unwrap();

        let listed = client.calendars().await.unwrap();
        let listed: Vec<_> =
            listed.iter().map(|it| (&*it.name, it.declared_by.join(","), &it.problem)).collect();
        assert_eq!(listed, [("closed", "".into(), &None), ("weekends", "n".into(), &None)]);
        let one = client.calendar("closed").await.unwrap();
        assert_eq!((one.summary, one.calendar), (closed.describe(), Some(closed)));
        assert!(matches!(client.calendar("open").await, Err(Error::NotFound { .. })));

        let following = |name: &str| TriggerFilter::default().calendar(name);
        assert_eq!(keys(client, following("closed")).await, ["a"]);
        assert_eq!(keys(client, following("weekends")).await, ["a", "b"]);
        node.stop().await.unwrap();
    }
}
