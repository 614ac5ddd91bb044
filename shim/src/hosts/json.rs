//! JSON, with any comments and trailing commas.

use anyhow::{Context, Result};
use jsonc_parser::ast::{Object, ObjectProp};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, ParseResult, parse_to_ast};
use serde_json::{Map, Value, json};

use super::NAME;
use super::edit::{Syntax, line_end};

pub struct Json;

const BLANK: [char; 2] = [' ', '\t'];

impl Syntax for Json {
    fn read(&self, text: &str) -> Result<Value> {
        Ok(parse(&tamed(text))?.value.map_or_else(|| json!({}), Value::from))
    }

    fn set(&self, text: &str, section: &str, fields: &Map<String, Value>) -> Result<String> {
        let mut text = text.to_owned();
        if parse(&tamed(&text))?.value.is_none() {
            let end = line_end(&text);
            text.extend([
                if text.is_empty() || text.ends_with('\n') { "" } else { end },
                "{}",
                end,
            ]);
        }
        // Each new field goes first.
        for (name, value) in fields.iter().rev() {
            text = set(&text, &[section, NAME, name], value)?;
        }
        Ok(text)
    }

    fn remove(&self, text: &str, section: &str) -> Result<String> {
        let tamed = tamed(text);
        let ParseResult { value, tokens, .. } = parse(&tamed)?;
        let servers =
            value.as_ref().and_then(|root| find(root.as_object()?, section)?.value.as_object());
        let Some(ours) = servers.and_then(|servers| find(servers, NAME)) else {
            return Ok(text.to_owned());
        };
        let tokens = tokens.unwrap_or_default();
        let neighbours = [
            tokens.iter().find(|token| token.range.start >= ours.end()),
            tokens.iter().rfind(|token| token.range.end <= ours.start()),
        ];
        let comma = neighbours.into_iter().flatten().find(|token| token.token == Token::Comma);
        let mut before = text[..ours.start()].to_owned();
        let mut after = text[ours.end()..].to_owned();
        match comma.map(|comma| comma.range.start) {
            Some(place) if place < ours.start() => _ = before.remove(place),
            Some(place) => _ = after.remove(place - ours.end()),
            None => {}
        }
        let line_before = before.trim_end_matches(BLANK).strip_suffix(line_end(text));
        Ok(
            match line_before.filter(|_| after.trim_start_matches(BLANK).starts_with(['\r', '\n']))
            {
                Some(before) => before.to_owned() + &after,
                None => before + after.trim_start_matches(BLANK),
            },
        )
    }
}

/// JavaScript writes half of an emoji as an escape that the parser refuses. This moves no byte.
fn tamed(text: &str) -> String {
    text.replace(r"\ud", r"\u0")
}

fn parse(text: &str) -> Result<ParseResult<'_>> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    parse_to_ast(text, &CollectOptions { tokens: true, ..CollectOptions::default() }, &options)
        .context("it is not JSON")
}

/// Of two with one name, hosts read the last.
fn find<'a, 'text>(object: &'a Object<'text>, name: &str) -> Option<&'a ObjectProp<'text>> {
    object.properties.iter().rfind(|property| property.name.as_str() == name)
}

fn set(text: &str, path: &[&str], value: &Value) -> Result<String> {
    let tamed = tamed(text);
    let root = parse(&tamed)?.value;
    let mut found = root.as_ref().context("it is empty")?;
    let first = found.as_object().and_then(|root| root.properties.first());
    let step = first.map(|first| indentation(text, first.start())).filter(|step| !step.is_empty());
    for name in path {
        let object = found.as_object().context("it does not hold an object")?;
        let Some(property) = find(object, name) else {
            return set(
                &insert(text, object, &format!("{}: {{}}", json!(name)), step.unwrap_or("  ")),
                path,
                value,
            );
        };
        found = &property.value;
    }
    if Value::from(found.clone()) == *value {
        return Ok(text.to_owned());
    }
    Ok([&text[..found.start()], &written(value), &text[found.end()..]].concat())
}

/// Makes `property` the first of `object`, where it disturbs no comma and no comment.
fn insert(text: &str, object: &Object, property: &str, step: &str) -> String {
    let inside = object.start() + 1;
    let end = line_end(text);
    let outer = indentation(text, object.start());
    let line = text[inside..].split(['\r', '\n']).next().unwrap_or_default();
    let (place, addition) = match (line.trim_start(), object.properties.first()) {
        (rest, first) if rest.is_empty() || rest.starts_with("//") => {
            let own = first.map_or_else(
                || [outer, step].concat(),
                |it| indentation(text, it.start()).to_owned(),
            );
            (inside + line.len(), [end, &own, property, first.map_or("", |_| ",")].concat())
        }
        (_, Some(_)) => (inside, [property, ", "].concat()),
        (_, None) => (inside, [end, outer, step, property, end, outer].concat()),
    };
    [&text[..place], &addition, &text[place..]].concat()
}

/// That of the line that `place` is on.
fn indentation(text: &str, place: usize) -> &str {
    let line = text[..place].rsplit(['\r', '\n']).next().unwrap_or_default();
    &line[..line.len() - line.trim_start_matches(BLANK).len()]
}

fn written(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(written).collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}
