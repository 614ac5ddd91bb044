//! Serves a bridge's routes on a socket. Peers that do nothing make way for others.

mod connection;

use std::rc::{Rc, Weak};
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use sandbridge_service::routes::Bridge;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use connection::Connection;

const MAX_CONNECTIONS: u64 = 1024;

/// Accepts connections until `stop`. Requests under way go on, and the result can wait for them.
pub async fn serve(listener: TcpListener, bridge: Rc<Bridge>, stop: impl Future) -> TaskTracker {
    let tasks = TaskTracker::new();
    let closing = CancellationToken::new();
    let mut open = Vec::new();
    // Sandboxes need descriptors too.
    let most = getrlimit(Resource::Nofile)
        .current
        .map_or(MAX_CONNECTIONS, |it| MAX_CONNECTIONS.min(it / 2));
    let accepting = async {
        loop {
            let socket = accept(&listener).await;
            make_room(&mut open, most).await;
            let connection = Connection::new(closing.child_token());
            open.push(Rc::downgrade(&connection));
            tasks.spawn_local(connection.serve(socket, Rc::clone(&bridge)));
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

/// Closes the connection whose peer has kept it waiting for longest, or else waits for there to be one.
async fn make_room(open: &mut Vec<Weak<Connection>>, most: u64) {
    loop {
        open.retain(|it| it.upgrade().is_some_and(|it| !it.closing.is_cancelled()));
        if (open.len() as u64) < most {
            return;
        }
        let waiting =
            open.iter().filter_map(Weak::upgrade).filter(|it| it.expendable_at().is_some());
        waiting.min_by_key(|it| it.expendable_at()).inspect(|oldest| oldest.closing.cancel());
        sleep(Duration::from_millis(1)).await;
    }
}

pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        if let Ok((socket, _)) = listener.accept().await {
            let _ = socket.set_nodelay(true);
            return socket;
        }
        // Out of descriptors, most likely, which passes.
        sleep(Duration::from_millis(50)).await;
    }
}
