//! Reads a Seatbelt profile, which is a small Scheme program, as far as ours use that language.

use std::collections::HashMap;

use regex::Regex;

/// One operation that an `allow` names, with one of its filters, such as `("file-read*", ["subpath", "/bin"])`.
pub type Allowance = (String, Vec<String>);

#[derive(Clone, Debug)]
enum Form {
    Word(String),
    Text(String),
    List(Vec<Form>),
}

#[derive(Default)]
struct Reader {
    parameters: HashMap<String, String>,
    /// Each function's parameters and body.
    functions: HashMap<String, (Vec<Form>, Vec<Form>)>,
    allowances: Vec<Allowance>,
}

/// What `profile` allows. Fails where `sandbox-exec` would: at a stray bracket, or a missing function or parameter.
pub fn allowances(
    profile: &str,
    parameters: &HashMap<String, String>,
) -> Result<Vec<Allowance>, String> {
    let mut reader = Reader { parameters: parameters.clone(), ..Reader::default() };
    parse(profile)?.iter().try_for_each(|form| reader.run(form, &HashMap::new()))?;
    Ok(reader.allowances)
}

fn parse(profile: &str) -> Result<Vec<Form>, String> {
    let tokens = Regex::new(r#";.*|[()]|#?"[^"]*"|[^\s()";]+"#).expect("a pattern");
    let mut open = vec![Vec::new()];
    for token in tokens.find_iter(profile).map(|it| it.as_str()).filter(|it| !it.starts_with(';')) {
        let form = match token {
            "(" => {
                open.push(Vec::new());
                continue;
            }
            ")" => Form::List(open.pop().unwrap_or_default()),
            _ if token.ends_with('"') => {
                Form::Text(token.trim_start_matches('#').trim_matches('"').to_owned())
            }
            _ => Form::Word(token.to_owned()),
        };
        open.last_mut().ok_or("a bracket is closed twice")?.push(form);
    }
    <[_; 1]>::try_from(open).map(|[forms]| forms).map_err(|_| "a bracket is not closed".to_owned())
}

impl Reader {
    fn run(&mut self, form: &Form, bound: &HashMap<String, String>) -> Result<(), String> {
        let Form::List(list) = form else { return Ok(()) };
        let [Form::Word(head), rest @ ..] = &list[..] else {
            return Err(format!("{form:?} is no call"));
        };
        match (head.as_str(), rest) {
            ("version" | "deny", _) => drop(self.words(form, bound)?),
            ("define", [Form::List(signature), body @ ..]) => {
                let [Form::Word(name), parameters @ ..] = &signature[..] else {
                    return Err("no name".into());
                };
                self.functions.insert(name.clone(), (parameters.to_vec(), body.to_vec()));
            }
            ("allow", _) => {
                let (operations, filters) =
                    rest.split_at(rest.iter().take_while(|it| matches!(it, Form::Word(_))).count());
                let mut filters: Vec<_> =
                    filters.iter().map(|it| self.words(it, bound)).collect::<Result<_, _>>()?;
                filters.resize(filters.len().max(1), Vec::new());
                for operation in self.words(&Form::List(operations.to_vec()), bound)? {
                    self.allowances
                        .extend(filters.iter().map(|it| (operation.clone(), it.clone())));
                }
            }
            _ => {
                let (parameters, body) =
                    self.functions.get(head).cloned().ok_or(format!("{head} is not defined"))?;
                let names = self.words(&Form::List(parameters), &HashMap::new())?;
                let bound =
                    names.into_iter().zip(self.words(&Form::List(rest.to_vec()), bound)?).collect();
                body.iter().try_for_each(|form| self.run(form, &bound))?;
            }
        }
        Ok(())
    }

    /// The words and texts in `form`, with each variable and each `param` replaced by its value.
    fn words(&self, form: &Form, bound: &HashMap<String, String>) -> Result<Vec<String>, String> {
        let list = match form {
            Form::Word(word) => return Ok(vec![bound.get(word).unwrap_or(word).clone()]),
            Form::Text(text) => return Ok(vec![text.clone()]),
            Form::List(list) => list,
        };
        let words =
            list.iter().map(|it| self.words(it, bound)).collect::<Result<Vec<_>, _>>()?.concat();
        match &words[..] {
            [head, name] if head == "param" => {
                Ok(vec![self.parameters.get(name).ok_or(format!("{name} is not given"))?.clone()])
            }
            _ => Ok(words),
        }
    }
}
