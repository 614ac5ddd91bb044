//! Our HTTP server, for a bridge's routes, links and previews. Idle connections are closed to make room for new ones.

mod connection;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::{Request, Response};
use rustix::process::{Resource, getrlimit};
use sandbridge_service::Body;
use sandbridge_service::routes::Bridge;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use connection::Connection;
pub use connection::Handler;

const MAX_CONNECTIONS: u64 = 1024;

thread_local! {
    /// The connections of all our listeners, which share this process's descriptors.
    static OPEN: RefCell<Vec<Weak<Connection>>> = RefCell::default();
}

impl Handler for Bridge {
    const WRITES_EVERY_REPLY: bool = false;

    fn handle(self: Rc<Self>, request: Request<Body>) -> impl Future<Output = Response<Body>> {
        Bridge::handle(self, request)
    }
}

/// Accepts connections until `stop`. Requests under way go on, and the returned tracker can wait for them.
pub async fn serve(
    listener: TcpListener,
    handler: Rc<impl Handler>,
    stop: impl Future,
) -> TaskTracker {
    let tasks = TaskTracker::new();
    let closing = CancellationToken::new();
    // Connections may use only half of the file descriptors, since sandboxes need some too.
    let most = getrlimit(Resource::Nofile)
        .current
        .map_or(MAX_CONNECTIONS, |it| MAX_CONNECTIONS.min(it / 2));
    let accepting = async {
        loop {
            let socket = accept(&listener).await;
            while !OPEN.with_borrow_mut(|open| make_room(open, most)) {
                sleep(Duration::from_millis(1)).await;
            }
            let connection = Connection::new(closing.child_token());
            OPEN.with_borrow_mut(|open| open.push(Arc::downgrade(&connection)));
            tasks.spawn_local(connection.serve(socket, Rc::clone(&handler)));
        }
    };
    tokio::select! {
        () = accepting => {}
        _ = stop => {}
    }
    closing.cancel();
    tasks.close();
    tasks
}

/// Returns whether there is room for one more connection.
/// If not, it closes the one whose peer has kept it waiting for longest.
fn make_room(open: &mut Vec<Weak<Connection>>, most: u64) -> bool {
    open.retain(|it| it.upgrade().is_some_and(|it| !it.closing.is_cancelled()));
    if (open.len() as u64) < most {
        return true;
    }
    let waiting = open.iter().filter_map(Weak::upgrade).filter(|it| it.expendable_at().is_some());
    if let Some(oldest) = waiting.min_by_key(|it| it.expendable_at()) {
        oldest.closing.cancel();
    }
    false
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((socket, _)) = listener.accept().await {
            let _ = socket.set_nodelay(true);
            return socket;
        }
        // The likely cause is a passing shortage of file descriptors, so wait and try again.
        sleep(Duration::from_millis(50)).await;
    }
}
