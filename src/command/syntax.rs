//! Turns a command's syntax line into the tree that COMMAND DOCS sends, for redis-cli's hints.
//!
//! `WORD` is typed as it stands and `word` is a value. `[...]` is optional, `<...>` only groups,
//! `|` separates choices, and `...` repeats what it follows.

use crate::resp::Writer;

#[derive(Default)]
pub struct Argument {
    /// The keyword that comes first, if any.
    token: Option<&'static str>,
    shape: Shape,
    is_optional: bool,
    is_multiple: bool,
}

#[derive(Default)]
enum Shape {
    #[default]
    TokenAlone,
    Value(&'static str),
    Block(Vec<Argument>),
    OneOf(Vec<Argument>),
}

pub fn parse(mut syntax: &'static str) -> Vec<Argument> {
    sequence(&mut syntax)
}

fn sequence(text: &mut &'static str) -> Vec<Argument> {
    let mut arguments = Vec::new();
    loop {
        *text = text.trim_start();
        let mut argument = match text.chars().next() {
            None | Some(']' | '>' | '|') => return arguments,
            Some(bracket @ ('[' | '<')) => {
                Argument { is_optional: bracket == '[', ..choices(text) }
            }
            Some(_) => word(text),
        };
        if let Some(rest) = text.strip_prefix("...") {
            (argument.is_multiple, *text) = (true, rest);
        }
        arguments.push(argument);
    }
}

fn word(text: &mut &'static str) -> Argument {
    let (word, rest) = text.split_at(text.find([' ', '|', ']', '>', '.']).unwrap_or(text.len()));
    *text = rest;
    if word.contains(char::is_lowercase) {
        Argument { shape: Shape::Value(word), ..Argument::default() }
    } else {
        Argument { token: Some(word), ..Argument::default() }
    }
}

/// Reads from an opening bracket to its closing one.
fn choices(text: &mut &'static str) -> Argument {
    let mut choices = Vec::new();
    while text.starts_with(['[', '<', '|']) {
        *text = &text[1..];
        choices.push(group(sequence(text)));
    }
    *text = text.get(1..).unwrap_or_default();
    if choices.len() == 1 {
        choices.remove(0)
    } else {
        Argument { shape: Shape::OneOf(choices), ..Argument::default() }
    }
}

/// Makes one argument of several. A keyword in front becomes its token.
fn group(mut parts: Vec<Argument>) -> Argument {
    let token = match &parts[..] {
        [
            Argument { shape: Shape::TokenAlone, is_optional: false, token, .. },
            Argument { token: None, .. },
            ..,
        ] => *token,
        _ => None,
    };
    parts.drain(..usize::from(token.is_some()));
    let only = if parts.len() == 1 {
        parts.remove(0)
    } else {
        Argument { shape: Shape::Block(parts), ..Argument::default() }
    };
    Argument { token: token.or(only.token), ..only }
}

/// `next_key` hands out the index of each key argument's key specification.
pub fn write(reply: &mut Writer, arguments: &[Argument], next_key: &mut impl FnMut() -> usize) {
    reply.array(arguments.len());
    for argument in arguments {
        let (kind, children) = match &argument.shape {
            Shape::TokenAlone => ("pure-token", None),
            Shape::Value(name) if name.ends_with("key") => ("key", None),
            Shape::Value("pattern") => ("pattern", None),
            Shape::Value(_) => ("string", None),
            Shape::Block(children) => ("block", Some(children)),
            Shape::OneOf(children) => ("oneof", Some(children)),
        };
        let flags = [("optional", argument.is_optional), ("multiple", argument.is_multiple)];
        let flags: Vec<_> = flags.into_iter().filter(|&(_, is_set)| is_set).collect();

        reply.map(
            3 + [kind == "key", argument.token.is_some(), !flags.is_empty()]
                .map(usize::from)
                .iter()
                .sum::<usize>(),
        );
        reply.field("name").bulk(argument.name());
        reply.field("type").bulk(kind);
        if children.is_none() {
            reply.field("display_text").bulk(argument.name());
        }
        if kind == "key" {
            reply.field("key_spec_index").count(next_key());
        }
        if let Some(token) = argument.token {
            reply.field("token").bulk(token);
        }
        if !flags.is_empty() {
            reply.field("flags").set(flags.len());
            flags.iter().for_each(|(flag, _)| reply.simple(flag));
        }
        if let Some(children) = children {
            write(reply.field("arguments"), children, next_key);
        }
    }
}

impl Argument {
    fn name(&self) -> String {
        match (&self.shape, self.token) {
            (Shape::Value(name), _) => (*name).into(),
            (Shape::Block(parts) | Shape::OneOf(parts), None) => {
                parts.iter().map(Self::name).collect::<Vec<_>>().join("-")
            }
            (_, token) => token.unwrap_or_default().to_lowercase(),
        }
    }
}
