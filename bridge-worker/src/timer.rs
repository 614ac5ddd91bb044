//! Sleeping on the runtime's timers.
//!
//! `worker::Delay` does not work here. It wakes only the task that first polled it, and each read of a stream is a new
//! task. It also assumes that a timer's handle is a number, but Node's globals make it an object.

use std::time::Duration;

use tokio::sync::oneshot;
use wasm_bindgen::prelude::*;

/// The longest delay that `setTimeout` takes. A longer timer would fire at once.
const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout)]
    fn set_timeout(callback: &JsValue, milliseconds: f64) -> JsValue;

    #[wasm_bindgen(js_name = clearTimeout)]
    fn clear_timeout(timer: &JsValue);
}

struct Timer(JsValue);

impl Drop for Timer {
    fn drop(&mut self) {
        clear_timeout(&self.0);
    }
}

pub async fn sleep(duration: Duration) {
    let (ring, alarm) = oneshot::channel();
    let callback: Closure<dyn FnMut()> = Closure::once_assert_unwind_safe(|| _ = ring.send(()));
    let _timer =
        Timer(set_timeout(callback.as_ref(), duration.min(LONGEST).as_secs_f64() * 1000.0));
    _ = alarm.await;
}
