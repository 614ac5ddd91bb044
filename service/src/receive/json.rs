//! Reads a caller's JSON in bounded memory. As a [`Value`], `{"a":0}` takes sixty times its length.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

const MAX_VALUES: usize = 100_000;
const TOO_MANY: &str = "more than 100,000 JSON values";

/// The value that replaces a list or object with too many values. No argument accepts it, so a refusal quotes it.
fn stand_in() -> Value {
    json!([TOO_MANY, null])
}

/// Parses `text`, replacing any nested list or object that has too many values. That is not an error in itself, since
/// an unknown field is ignored however large it is.
pub fn parse(text: &[u8]) -> serde_json::Result<Value> {
    parse_within(text, MAX_VALUES)
}

fn parse_within(text: &[u8], values: usize) -> serde_json::Result<Value> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    let value = Budget { left: values.into() }.deserialize(&mut reader)?;
    reader.end()?;
    if value[0] == TOO_MANY { Err(Error::custom(format!("it has {TOO_MANY}"))) } else { Ok(value) }
}

/// A JSON visitor that counts how many more values may be kept.
struct Budget {
    left: Cell<usize>,
}

impl Budget {
    fn spend(&self) -> bool {
        self.left.replace(self.left.get().saturating_sub(1)) > 0
    }

    /// Discards an oversized list or object, and resets the budget to `left`, which it was when that began.
    fn give_up(&self, left: usize) -> Value {
        self.left.set(left);
        stand_in()
    }
}

impl<'de> DeserializeSeed<'de> for &Budget {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for &Budget {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let left = self.left.get();
        let mut list = Vec::new();
        while let Some(item) = items.next_element_seed(self)? {
            if !self.spend() {
                return IgnoredAny.visit_seq(items).map(|_| self.give_up(left));
            }
            list.push(item);
        }
        Ok(list.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let left = self.left.get();
        let mut object = Map::new();
        while let Some(key) = fields.next_key()? {
            let value = fields.next_value_seed(self)?;
            if !self.spend() {
                return IgnoredAny.visit_map(fields).map(|_| self.give_up(left));
            }
            object.insert(key, value);
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn count(value: &Value) -> usize {
        match value {
            _ if *value == stand_in() => 0,
            Value::Array(items) => items.iter().map(|item| 1 + count(item)).sum(),
            Value::Object(fields) => fields.values().map(|field| 1 + count(field)).sum(),
            _ => 0,
        }
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            Just(json!(0.5)),
            "(?s).{0,4}".prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 60, 6, |inner| {
            let object =
                prop::collection::vec(("[a-f]", inner.clone()), 0..6).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..6).prop_map(Value::from), object]
        })
    }

    #[test]
    fn what_follows_a_huge_field_is_still_read() {
        let text = json!({"junk": vec![json!({"a": 0}); 50], "params": {"code": "1"}}).to_string();
        let value = parse_within(text.as_bytes(), 10).unwrap();
        assert_eq!(value, json!({"junk": stand_in(), "params": {"code": "1"}}));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_is_whole_if_it_fits_and_otherwise_within_the_budget(given in any_json(), budget in 0..30usize) {
            let fits = count(&given) <= budget;
            match parse_within(given.to_string().as_bytes(), budget) {
                Ok(value) => {
                    prop_assert!(count(&value) <= budget);
                    prop_assert_eq!(value == given, fits);
                }
                Err(_) => prop_assert!(!fits),
            }
        }
    }
}
