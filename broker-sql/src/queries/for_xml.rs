//! FOR XML.

use base64::prelude::{BASE64_STANDARD, Engine};
use broker_core::Name;

use super::{Column, Relation, Row};
use crate::failure::{Result, ensure};
use crate::syntax::{ForXml, XmlMode};
use crate::values::{Value, Xml, escape, sort_key};

/// The style that SQL Server writes times in.
const ISO_8601: i64 = 126;

#[derive(Default)]
struct Writer<'a> {
    text: String,
    open: Vec<String>,
    /// Whether the latest element can still take attributes.
    is_in_tag: bool,
    namespaces: &'a [(Name, Name)],
}

/// What a name cannot hold is written as `_xHHHH_`.
fn encoded(name: &str) -> String {
    let fits = |index, it: char| {
        it.is_alphabetic() || "_:".contains(it) || (index > 0 && (it.is_numeric() || "-.".contains(it)))
    };
    name.char_indices()
        .map(|(index, it)| if fits(index, it) { it.into() } else { format!("_x{:04X}_", u32::from(it)) })
        .collect()
}

fn text_of(value: &Value) -> Result<String> {
    match value {
        Value::Bytes(body) => Ok(BASE64_STANDARD.encode(&body.bytes)),
        Value::Float(number) => Ok(format!("{number:e}")),
        _ => value.as_text(true, Some(ISO_8601)),
    }
}

impl Writer<'_> {
    fn finish_tag(&mut self) {
        self.text.extend(std::mem::take(&mut self.is_in_tag).then_some('>'));
    }

    fn start(&mut self, name: &str) {
        self.finish_tag();
        self.text += &format!("<{}", self.open.push_mut(encoded(name)));
        self.is_in_tag = true;
        for (prefix, uri) in self.namespaces.iter().filter(|_| self.open.len() == 1) {
            self.text +=
                &format!(" xmlns{}{prefix}=\"{}\"", if prefix.is_empty() { "" } else { ":" }, escape(uri, true));
        }
    }

    fn close_to(&mut self, depth: usize) {
        for name in self.open.split_off(depth).into_iter().rev() {
            self.text += &if std::mem::take(&mut self.is_in_tag) { "/>".into() } else { format!("</{name}>") };
        }
    }

    /// Writes a value at a path such as `Address/@City`, sharing the elements that the last one left open below `base`.
    fn write(&mut self, base: usize, path: &str, value: &Value) -> Result<()> {
        let mut steps: Vec<&str> = path.split('/').collect();
        let leaf = steps.pop_if(|last| last.starts_with('@') || ["", "*", "text()", "data()", "node()"].contains(last));
        let shared = self.open[base..].iter().zip(&steps).take_while(|(open, step)| **open == encoded(step)).count();
        self.close_to(base + shared);
        if value.is_null() {
            return Ok(());
        }
        steps[shared..].iter().for_each(|step| self.start(step));
        if let Some(attribute) = leaf.and_then(|leaf| leaf.strip_prefix('@')) {
            ensure!(self.is_in_tag, 6852, "the attribute {path} must come before the content of its element");
            self.text += &format!(" {}=\"{}\"", encoded(attribute), escape(&text_of(value)?, true));
        } else {
            self.text.extend((leaf == Some("data()") && !self.is_in_tag && !self.text.is_empty()).then_some(' '));
            self.finish_tag();
            self.text += &if let Value::Xml(xml) = value { xml.source() } else { escape(&text_of(value)?, false) };
        }
        Ok(())
    }
}

/// An element that each row writes, with the path and place of its columns.
type Level = (Name, Vec<(String, usize)>);

impl ForXml {
    fn levels(&self, relation: &Relation) -> Result<Vec<Level>> {
        let mut levels: Vec<Level> = Vec::new();
        for (index, Column { table, name, .. }) in relation.columns.iter().enumerate() {
            let is_xml = relation.rows.iter().any(|row| matches!(row[index], Value::Xml(_)));
            let is_path = matches!(self.mode, XmlMode::Path(_));
            ensure!(is_path || is_xml || !name.is_empty(), 6809, "FOR XML RAW and AUTO need a name for every column");
            let path = if is_path {
                name.to_string()
            } else {
                "@".repeat(usize::from(!self.uses_elements && !is_xml)) + &encoded(name)
            };
            let element = match (&self.mode, levels.last()) {
                (XmlMode::Raw(element) | XmlMode::Path(element), _) => element.clone(),
                (XmlMode::Auto, Some(last)) if table.is_empty() => last.0.clone(),
                (XmlMode::Auto, _) => relation.columns[index..]
                    .iter()
                    .map(|it| it.table.clone())
                    .find(|it| !it.is_empty())
                    .unwrap_or_default(),
            };
            ensure!(
                self.mode != XmlMode::Auto || !element.is_empty(),
                6800,
                "FOR XML AUTO needs a table to name its elements after"
            );
            match levels.iter_mut().find(|level| level.0 == element) {
                Some(level) => level.1.push((path, index)),
                None => levels.push((element, vec![(path, index)])),
            }
        }
        for (_, cells) in levels.iter_mut().filter(|_| !matches!(self.mode, XmlMode::Path(_))) {
            cells.sort_by_key(|(path, _)| !path.starts_with('@'));
        }
        Ok(levels)
    }

    /// Rows that follow one another share an element for as long as they agree on its columns.
    fn write_rows(writer: &mut Writer, levels: &[Level], rows: &[Row]) -> Result<()> {
        let Some(((element, cells), inner)) = levels.split_first() else { return Ok(()) };
        let key = |row: &Row| sort_key(cells.iter().map(|cell| &row[cell.1]));
        for rows in rows.chunk_by(|one, other| !inner.is_empty() && key(one) == key(other)) {
            let outside = writer.open.len();
            if !element.is_empty() {
                writer.start(element);
            }
            let base = writer.open.len();
            cells.iter().try_for_each(|(path, index)| writer.write(base, path, &rows[0][*index]))?;
            writer.close_to(base);
            Self::write_rows(writer, inner, rows)?;
            writer.close_to(outside);
        }
        Ok(())
    }

    pub(super) fn write(&self, relation: &Relation) -> Result<Relation> {
        let mut writer = Writer { namespaces: &self.namespaces, ..Writer::default() };
        self.root.iter().for_each(|root| writer.start(root));
        Self::write_rows(&mut writer, &self.levels(relation)?, &relation.rows)?;
        writer.close_to(0);
        let value = if self.is_typed { Value::Xml(Xml::parse(&writer.text)?) } else { Value::national(writer.text) };
        let rows = (!relation.rows.is_empty()).then(|| vec![value]).into_iter().collect();
        Ok(Relation { columns: vec![Column::new(&Name::default(), &Name::default())], rows })
    }
}
