//! A map that forgets its oldest entries, for keys of which callers can make up any number.

use std::collections::HashMap;
use std::hash::Hash;

const KEPT: usize = 10_000;

/// Remembers at least the last [`KEPT`] entries, and at most twice as many.
pub struct Recent<K, V> {
    newer: HashMap<K, V>,
    older: HashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { newer: HashMap::new(), older: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> Recent<K, V> {
    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub fn insert(&mut self, key: K, value: V) {
        if self.newer.len() == KEPT {
            self.older = std::mem::take(&mut self.newer);
        }
        self.older.remove(&key);
        self.newer.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        self.newer.remove(key).or_else(|| self.older.remove(key))
    }
}

#[test]
fn it_keeps_the_recent_and_forgets_the_old() {
    let mut recent = Recent::default();
    (0..=2 * KEPT).for_each(|key| recent.insert(key, ()));
    assert!((KEPT..=2 * KEPT).all(|key| recent.get(&key).is_some()));
    assert!(recent.get(&0).is_none());
}
