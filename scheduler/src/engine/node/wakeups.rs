use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::model::Place;
use crate::store::Wake;

/// How the other loops tell the dispatcher that there may be something to claim.
#[derive(Clone)]
pub(crate) struct Wakeups(UnboundedSender<Wake>);

impl Wakeups {
    pub fn channel() -> (Self, UnboundedReceiver<Wake>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    pub fn send(&self, wake: Wake) {
        // Nobody listens once the node has stopped.
        let _ = self.0.send(wake);
    }

    /// Records have been put at these places.
    pub fn at(&self, places: impl IntoIterator<Item = Place>) {
        self.send(Wake::At(places.into_iter().collect()));
    }

    /// The queues may have changed in any way.
    pub fn look(&self) {
        self.send(Wake::Look);
    }

    /// The queues are as they were, but the node may now be allowed to claim from them.
    pub fn reconsider(&self) {
        self.at([]);
    }
}
