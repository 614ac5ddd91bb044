//! The reply to one request of the host's, as a stream of events.

use sandbridge_protocol::guest::GuestEvent;
use tokio::sync::mpsc::{UnboundedSender, WeakUnboundedSender};

/// Sends the events of one reply. The reply ends when this is dropped.
pub struct Events(UnboundedSender<GuestEvent>);

/// A weak handle to a reply: it can send events, but does not keep the reply open.
pub struct Listener(WeakUnboundedSender<GuestEvent>);

impl From<UnboundedSender<GuestEvent>> for Events {
    fn from(sender: UnboundedSender<GuestEvent>) -> Self {
        Self(sender)
    }
}

impl Events {
    pub fn send(&self, event: GuestEvent) {
        // The error is ignored, since a run goes on even if the host has stopped listening.
        let _ = self.0.send(event);
    }

    /// Waits until the host has hung up.
    pub async fn abandoned(&self) {
        self.0.closed().await;
    }

    pub fn listener(&self) -> Listener {
        Listener(self.0.downgrade())
    }
}

impl Listener {
    /// The reply's sender, or `None` once the reply has ended or the host has hung up.
    pub fn events(&self) -> Option<Events> {
        self.0.upgrade().filter(|sender| !sender.is_closed()).map(Events)
    }
}
