//! Whether a router will compile a regex.
//!
//! Routers use Go's RE2 syntax. Rust's is close, so a pattern is respelled where they differ and then parsed.

use regex_syntax::{
    ast::{self, Ast, Flag, FlagsItemKind, RepetitionKind, RepetitionRange},
    hir::translate::Translator,
};

const MAX_REPEATS: u32 = 1000;

pub fn check(pattern: &str) -> Result<(), String> {
    let pattern = respell(pattern)?;
    let mut parser = ast::parse::ParserBuilder::new().octal(true).build();
    let tree = parser.parse(&pattern).map_err(|error| error.kind().to_string())?;
    within_re2(&tree, MAX_REPEATS)?;
    Translator::new().translate(&pattern, &tree).map(drop).map_err(|error| error.kind().to_string())
}

/// Escapes what is plain text to RE2 but syntax to Rust.
fn respell(pattern: &str) -> Result<String, String> {
    let mut respelled = String::new();
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(first) = rest.chars().next() {
        if !in_class && let Some(quoted) = rest.strip_prefix(r"\Q") {
            let (text, after) = quoted.split_once(r"\E").unwrap_or((quoted, ""));
            regex_syntax::escape_into(text, &mut respelled);
            rest = after;
            continue;
        }
        let length = match first {
            '\\' => escape_length(rest)?,
            '[' if in_class && rest.starts_with("[:") => {
                rest.find(":]").filter(|end| *end > 1).map_or(1, |end| end + 2)
            }
            '[' if !in_class => {
                ["[^]", "[]", "[^"].into_iter().find(|open| rest.starts_with(open)).map_or(1, str::len)
            }
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        let is_plain_text = match token {
            "[" | "&" | "~" => in_class,
            "{" => !starts_repeat_count(after),
            "-" => {
                in_class
                    && [r"\d", r"\D", r"\s", r"\S", r"\w", r"\W", "-"]
                        .iter()
                        .any(|end| respelled.ends_with(end))
            }
            _ => false,
        };
        if is_plain_text {
            respelled.push('\\');
        }
        respelled.push_str(if matches!(token, r"\<" | r"\>") { "_" } else { token });
        in_class = if in_class { token != "]" } else { first == '[' };
        rest = after;
    }
    Ok(respelled)
}

/// `text` starts with a backslash.
fn escape_length(text: &str) -> Result<usize, String> {
    let mut chars = text.chars().skip(1);
    match (chars.next(), chars.next()) {
        (Some(letter @ ('u' | 'U')), _) => Err(format!(r"\{letter} is not supported")),
        (Some('1'..='9'), next) if !matches!(next, Some('0'..='7')) => {
            Err("backreferences are not supported".into())
        }
        (Some('p' | 'P' | 'x'), Some('{')) => Ok(text.find('}').map_or(text.len(), |end| end + 1)),
        (escaped, _) => Ok(1 + escaped.map_or(0, char::len_utf8)),
    }
}

/// Whether `text` goes on as `2}`, `2,}` or `2,5}`.
fn starts_repeat_count(text: &str) -> bool {
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());
    text.split_once('}').is_some_and(|(count, _)| {
        let (least, most) = count.split_once(',').unwrap_or((count, ""));
        !least.is_empty() && is_number(least) && is_number(most)
    })
}

/// Refuses what only Rust allows. Nested repeat counts multiply, and share `repeats_left`.
fn within_re2(tree: &Ast, repeats_left: u32) -> Result<(), String> {
    match tree {
        Ast::Flags(set) => known_flags(&set.flags),
        Ast::Group(group) => {
            group.flags().map_or(Ok(()), known_flags)?;
            within_re2(&group.ast, repeats_left)
        }
        Ast::Alternation(choice) => choice.asts.iter().try_for_each(|part| within_re2(part, repeats_left)),
        Ast::Concat(sequence) => sequence.asts.iter().try_for_each(|part| within_re2(part, repeats_left)),
        Ast::Repetition(repeat) => {
            use RepetitionRange::{AtLeast, Bounded, Exactly};
            let count = match repeat.op.kind {
                RepetitionKind::Range(Exactly(count) | AtLeast(count) | Bounded(_, count)) => count.max(1),
                _ => 1,
            };
            if matches!(*repeat.ast, Ast::Repetition(_)) {
                return Err("one repetition operator follows another".into());
            }
            if count > repeats_left {
                return Err(format!("more than {MAX_REPEATS} repeats"));
            }
            within_re2(&repeat.ast, repeats_left / count)
        }
        _ => Ok(()),
    }
}

fn known_flags(flags: &ast::Flags) -> Result<(), String> {
    let is_rust_only = |item: &ast::FlagsItem| {
        matches!(item.kind, FlagsItemKind::Flag(Flag::Unicode | Flag::CRLF | Flag::IgnoreWhitespace))
    };
    if flags.items.iter().any(is_rust_only) { Err("the only flags are i, m, s and U".into()) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::check;

    #[test]
    fn accepts_what_go_compiles() {
        let patterns = r"(.*)probe(.*) ^[\w-.]+$ /users/{id} a{,3} \Q(*\E+ [[] []a] [^]a] [a&&b] [[:alpha:]-] (?i)beta
            (?P<id>\d{1,1000}) \p{Greek} \x{1F600} \<a\> \/api\/v1 \012 é+? [+--]";
        for pattern in patterns.split_whitespace() {
            assert_eq!(check(pattern), Ok(()), "{pattern}");
        }
    }

    #[test]
    fn refuses_what_go_refuses() {
        let patterns = r"* ( [a a) (?=a) (?<!a)b (a)\1 a** a++ a{1001} (a{100}){11} a{2,1} (?x)a \u0041 \p{Nope} [z-a] a\ \Z";
        for pattern in patterns.split_whitespace() {
            assert!(check(pattern).is_err(), "{pattern}");
        }
    }
}
