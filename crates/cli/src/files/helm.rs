//! Helm's traces in a file: template actions that were never rendered, and the comments in rendered output.

use super::finding::shortened;

/// Where each document starts, with the template that its `# Source:` comment names.
pub struct Sources<'a>(Vec<(u64, Option<&'a str>)>);

impl<'a> Sources<'a> {
    pub fn of(text: &'a str) -> Self {
        let starts =
            (1..).zip(text.lines()).filter_map(|(number, line)| match line.strip_prefix("# Source: ") {
                Some(source) => Some((number, Some(source.trim()))),
                None => line.starts_with("---").then_some((number, None)),
            });
        Self(starts.collect())
    }

    pub fn at(&self, line: u64) -> Option<String> {
        self.0[..self.0.partition_point(|(start, _)| *start <= line)].last()?.1.map(shortened)
    }
}

/// Analysis arguments, Vault's annotations and alert texts also use double braces, so those alone do not count.
pub fn has_action(text: &str) -> bool {
    const WORDS: [&str; 7] =
        [".Values", ".Release", ".Chart", ".Capabilities", ".Files", "include ", "toYaml "];
    let mut actions = text.split("{{").skip(1).filter_map(|rest| rest.split_once("}}"));
    actions.any(|(action, _)| WORDS.iter().any(|word| action.contains(word)))
}
