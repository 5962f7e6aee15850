//! A script as sqlcmd reads it: batches between GO lines, and scripting variables.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

use crate::failure::{Result, error, unsupported};

static GO: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\s*go(?:\s+(\d{1,9}))?\s*;?\s*(?:--.*)?$"));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^\s*:(\w+)\s*(\w*)\s*"?(.*?)"?\s*$"#));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\((\w+)\)"));

pub(crate) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns in the source are valid")
}

pub(crate) enum Part {
    Batch {
        first_line: u32,
        text: String,
        repeats: u32,
    },
    /// `:on error exit` or `:on error ignore`.
    StopOnError(bool),
}

/// Whether a line starts inside a comment, string or quoted name, where GO is only a word.
#[derive(Default)]
struct Nesting {
    comments: usize,
    closer: Option<char>,
}

impl Nesting {
    fn is_outside(&self) -> bool {
        self.comments == 0 && self.closer.is_none()
    }

    fn pass(&mut self, line: &str) {
        let mut characters = line.chars().peekable();
        while let Some(character) = characters.next() {
            match (self.closer, character) {
                (Some(closer), _) => {
                    _ = self.closer.take_if(|_| character == closer && characters.next_if_eq(&closer).is_none())
                }
                (_, '/') if characters.next_if_eq(&'*').is_some() => self.comments += 1,
                (_, '*') if self.comments > 0 && characters.next_if_eq(&'/').is_some() => self.comments -= 1,
                _ if self.comments > 0 => {}
                (_, '-') if characters.peek() == Some(&'-') => return,
                (_, '\'' | '"') => self.closer = Some(character),
                (_, '[') => self.closer = Some(']'),
                _ => {}
            }
        }
    }
}

/// Whether what has been typed at a prompt ends in a GO line.
pub fn ends_batch(typed: &str) -> bool {
    let (mut nesting, mut lines) = (Nesting::default(), typed.lines());
    let last = lines.next_back();
    lines.for_each(|line| nesting.pass(line));
    nesting.is_outside() && last.is_some_and(|line| GO.is_match(line))
}

/// Until a variable is set, `$(name)` is ordinary text, as it is in Management Studio.
fn substitute(line: &str, variables: &HashMap<String, String>) -> Result<String> {
    if variables.is_empty() {
        return Ok(line.into());
    }
    let mut missing = None;
    let replaced = VARIABLE.replace_all(line, |found: &Captures| {
        variables.get(&found[1].to_lowercase()).cloned().unwrap_or_else(|| missing.insert(found[1].to_owned()).clone())
    });
    missing.map_or(Ok(replaced.into()), |name| Err(error!(102, "the scripting variable {name} is not set")))
}

pub(crate) fn split(script: &str, variables: &mut HashMap<String, String>) -> Result<Vec<Part>> {
    let (mut parts, mut nesting, mut text, mut first_line) = (Vec::new(), Nesting::default(), String::new(), 1);
    for (number, line) in (1..).zip(script.trim_start_matches('\u{feff}').split_inclusive('\n')) {
        let is_remark = nesting.comments > 0 || (nesting.is_outside() && line.trim_start().starts_with("--"));
        let line =
            if is_remark { line.into() } else { substitute(line, variables).map_err(|error| error.at(number))? };
        let may_direct = nesting.is_outside() && line.trim_start().starts_with(['g', 'G', ':']);
        let read = |pattern: &Regex| may_direct.then(|| pattern.captures(line.trim_end())).flatten();
        if let Some(go) = read(&GO) {
            let repeats = go.get(1).and_then(|count| count.as_str().parse().ok()).unwrap_or(1);
            parts.push(Part::Batch { first_line, text: std::mem::take(&mut text), repeats });
            first_line = number + 1;
        } else if let Some(command) = read(&COMMAND) {
            match (&*command[1].to_lowercase(), &*command[3].to_lowercase()) {
                ("setvar", _) => drop(variables.insert(command[2].to_lowercase(), command[3].into())),
                ("on", action @ ("exit" | "ignore")) => parts.push(Part::StopOnError(action == "exit")),
                (name, _) => return Err(unsupported(format_args!("the sqlcmd command :{name}")).at(number)),
            }
            text.push('\n');
        } else {
            nesting.pass(&line);
            text.push_str(&line);
        }
    }
    parts.push(Part::Batch { first_line, text, repeats: 1 });
    Ok(parts)
}
