//! Commands that can be pasted into a shell, whatever the names in them hold.

use super::Diagnosis;
use crate::model::system::MAIN_DATABASE;

pub fn bracketed(name: &str) -> String {
    format!("[{}]", name.replace(']', "]]"))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Diagnosis {
    pub fn command(&self, words: &[&str]) -> String {
        let database =
            ["--database", self.broker.database()].into_iter().filter(|_| self.broker.database() != MAIN_DATABASE);
        let all = ["dialogbroker"].into_iter().chain(database).chain(words.iter().copied());
        shlex::Quoter::new().allow_nul(true).join(all).unwrap_or_default()
    }

    pub fn sql(&self, statement: &str) -> String {
        self.command(&["sql", "-c", statement])
    }
}
