//! From text to tokens.

use std::str::Chars;

use crate::{
    error::{Error, Result},
    value::Value,
};

/// Longer symbols come before their prefixes, because the first match wins.
const SYMBOLS: [&str; 32] = [
    "==", "!=", "<=", ">=", "&&", "||", "??", "?.", "..", "**", "<", ">", "!", "+", "-", "*", "/", "%", "^",
    "|", "?", ":", ".", ",", ";", "=", "(", ")", "[", "]", "{", "}",
];

#[derive(Clone, Debug)]
pub struct Token<'a> {
    /// The source text. It is empty for the end-of-input token.
    pub text: &'a str,
    pub offset: usize,
    /// Set for a number or a string.
    pub literal: Option<Value>,
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        self.text.starts_with(starts_name)
    }
}

pub fn syntax_error(source: &str, offset: usize, problem: impl ToString) -> Error {
    Error::Syntax { problem: problem.to_string(), position: source[..offset].chars().count() + 1 }
}

/// The last token marks the end of input.
pub fn tokens(source: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut rest = source;
    loop {
        rest = rest.trim_start();
        let offset = source.len() - rest.len();
        let fail = |problem| syntax_error(source, offset, problem);
        if rest.is_empty() {
            tokens.push(Token { text: "", offset, literal: None });
            return Ok(tokens);
        } else if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").ok_or_else(|| fail("unclosed comment".to_owned()))?.1;
        } else {
            let (length, literal) = token(rest).map_err(fail)?;
            tokens.push(Token { text: &rest[..length], offset, literal });
            rest = &rest[length..];
        }
    }
}

type Scanned = std::result::Result<(usize, Option<Value>), String>;

fn starts_name(c: char) -> bool {
    c.is_alphabetic() || c == '_' || c == '$'
}

fn name_length(text: &str) -> usize {
    text.find(|c: char| !starts_name(c) && !c.is_numeric()).unwrap_or(text.len())
}

fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

fn token(text: &str) -> Scanned {
    match text.chars().next().unwrap_or_default() {
        _ if starts_number(text) => number(text),
        quote @ ('"' | '\'' | '`') => string(text, quote),
        '#' => Ok((1 + name_length(&text[1..]), None)),
        // In `ok ?.5 : 1`, this is `?` and a number, not the operator `?.`.
        '?' if starts_number(&text[1..]) => Ok((1, None)),
        c if starts_name(c) => Ok((name_length(text), None)),
        '“' | '”' | '‘' | '’' => Err("a typographic quote, where \" or ' is needed,".to_owned()),
        c => match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
            Some(symbol) => Ok((symbol.len(), None)),
            None => Err(format!("unexpected {c:?}")),
        },
    }
}

fn number(text: &str) -> Scanned {
    let radix = match text.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ => 10,
    };
    let ends_at = |&(at, c): &(usize, char)| match c {
        '.' => text[at..].starts_with(".."),
        '+' | '-' => radix != 10 || !text[..at].ends_with(['e', 'E']),
        _ => !c.is_ascii_alphanumeric() && c != '_',
    };
    let length = text.char_indices().find(ends_at).map_or(text.len(), |(at, _)| at);
    let digits = text[..length].replace('_', "");
    let value = match radix {
        10 if digits.contains(['.', 'e', 'E']) => digits.parse().ok().map(Value::Float),
        10 => digits.parse().ok().map(Value::Int),
        _ => i64::from_str_radix(&digits[2..], radix).ok().map(Value::Int),
    };
    Ok((length, Some(value.ok_or_else(|| format!("invalid number {}", &text[..length]))?)))
}

fn string(text: &str, quote: char) -> Scanned {
    let mut content = String::new();
    let mut rest = text[1..].chars();
    loop {
        match rest.next().ok_or("unclosed string")? {
            c if c == quote => return Ok((text.len() - rest.as_str().len(), Some(content.into()))),
            '\\' if quote != '`' => {
                content
                    .push(escape(&mut rest).ok_or("an unknown escape (a backslash is \\\\) in the string")?);
            }
            c => content.push(c),
        }
    }
}

fn escape(rest: &mut Chars) -> Option<char> {
    let digits = match rest.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        c @ ('\\' | '"' | '\'') => return Some(c),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?)
}
