//! What a sandbox's Durable Object remembers when it is evicted or restarted.

use std::cell::RefCell;

use sandbridge_protocol::guest::Registries;
use sandbridge_protocol::{SandboxKey, Uuid};
use sandbridge_service::lifecycle;
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;
use worker::js_sys::Reflect;
use worker::{Storage, console_error};

/// The storage key of the record. It includes the version of the format.
const KEY: &str = "record-v1";

#[wasm_bindgen]
extern "C" {
    /// `storage.kv`. It is synchronous, so nothing can come between a read and a write.
    type SyncKv;

    #[wasm_bindgen(method, catch)]
    fn get(this: &SyncKv, key: &str) -> Result<Option<String>, JsValue>;

    #[wasm_bindgen(method, catch)]
    fn put(this: &SyncKv, key: &str, value: &str) -> Result<(), JsValue>;
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectRecord {
    #[serde(flatten)]
    pub life: lifecycle::LifecycleRecord,
    /// The bearer token for the guest in the most recently started container.
    pub guest_token: Option<String>,
    pub registries: Registries,
    /// Keeps the links that the package mirror gave out working after an eviction.
    pub link_secret: Option<Uuid>,
    /// The sandbox that this object could get no container for, and has handed to a second object, its deputy.
    pub handed_over: Option<SandboxKey>,
}

/// The `ObjectRecord` in memory, with each change written through to storage.
pub struct StoredRecord {
    kv: SyncKv,
    record: RefCell<ObjectRecord>,
}

impl StoredRecord {
    pub fn load(storage: &Storage) -> Self {
        let kv: SyncKv =
            Reflect::get(storage.as_raw(), &"kv".into()).unwrap_or_default().unchecked_into();
        let record = kv.get(KEY).ok().flatten().and_then(|json| serde_json::from_str(&json).ok());
        Self { kv, record: RefCell::new(record.unwrap_or_default()) }
    }

    pub fn get(&self) -> ObjectRecord {
        self.record.borrow().clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut ObjectRecord)) {
        change(&mut self.record.borrow_mut());
        if let Err(error) =
            self.kv.put(KEY, &serde_json::to_string(&self.record).unwrap_or_default())
        {
            console_error!("a sandbox's record could not be written: {}", crate::js::error(error));
        }
    }
}
