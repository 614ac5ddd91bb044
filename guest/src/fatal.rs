//! Ends the sandbox when any part of the guest fails, since that part may be what holds it to a limit.

use std::panic;

use tokio::sync::SetOnce;

static CAUSE: SetOnce<String> = SetOnce::const_new();

pub fn end_sandbox(cause: String) {
    // Only the first cause is kept, since it explains any later ones.
    let _ = CAUSE.set(cause);
}

/// Waits until the sandbox must end. Safe to cancel.
pub async fn cause() -> &'static str {
    CAUSE.wait().await
}

/// Makes any panic end the sandbox. The runtime would otherwise drop the task that panicked, and carry on without it.
pub fn end_on_panic() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        end_sandbox(format!("a part of its guest failed: {panic}").replace('\n', " "));
        print(panic);
    }));
}

#[tokio::test]
async fn a_task_that_panics_ends_the_sandbox() {
    end_on_panic();
    tokio::spawn(async { panic!("no patrol") });
    assert!(cause().await.ends_with("no patrol"));
}
