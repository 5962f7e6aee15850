//! Validating XML bodies. A DTD is refused, so there is no entity to expand or fetch, and schemas never load a file.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};
use uppsala::pull::{PullEvent, PullParser};
use uppsala::{Document, Parser, XmlError, XsdValidator};

use crate::model::limits::MAX_XML_DEPTH;
use crate::model::{Encoding, ErrorKind, Result, contain_panic, ensure, error};

/// XSD documents, compiled at first use.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Schemas {
    documents: Vec<String>,
    #[serde(skip)]
    compiled: Arc<OnceLock<Result<Vec<XsdValidator>, String>>>,
}

impl Schemas {
    /// The documents of `earlier`, and the one or more in `xsd`.
    pub fn new(earlier: Option<&Self>, xsd: &str) -> Result<Self> {
        let unusable = |reason| error!(Validation, "the XML schema is not usable: {reason}");
        let mut documents = earlier.map_or_else(Vec::new, |earlier| earlier.documents.clone());
        // Each of the documents may bring its own declaration.
        let fragment = as_fragment(&xsd.replace("<?xml ", "<?dcl "));
        let added = roots(&fragment).map_err(unusable)?;
        ensure!(!added.is_empty(), Validation, "the XML schema is not usable: it has no schema element");
        for document in added.iter().map(|document| document.replace("\r\n", "\n")) {
            if !documents.contains(&document) {
                documents.push(document);
            }
        }
        let schemas = Self { documents, compiled: Arc::default() };
        contained(|| schemas.validators().map(drop)).map_err(unusable)?;
        Ok(schemas)
    }

    pub fn documents(&self) -> &[String] {
        &self.documents
    }

    fn validators(&self) -> Result<&[XsdValidator], String> {
        let compile = |text: &String| XsdValidator::from_schema(&parse(text)?).map_err(|error| error.to_string());
        self.compiled.get_or_init(|| self.documents.iter().map(compile).collect()).as_deref().map_err(String::clone)
    }

    fn accept(&self, root: &str) -> Result<(), String> {
        let document = parse(root)?;
        let mut complaints = Vec::new();
        for validator in self.validators()? {
            match validator.validate(&document).into_iter().next() {
                Some(complaint) => complaints.push(complaint),
                None => return Ok(()),
            }
        }
        // The schema that got furthest is the one that the sender meant.
        let complaint = complaints.into_iter().max_by_key(|complaint| (complaint.line, complaint.column));
        Err(complaint.map_or_else(String::new, |complaint| {
            let mut elements = document.descendants(document.root());
            elements.retain(|&node| document.element(node).is_some());
            let place = |&node: &_| (Some(document.node_line(node)), Some(document.node_column(node)));
            let found = elements.binary_search_by_key(&(complaint.line, complaint.column), place);
            match found.ok().and_then(|index| document.element(elements[index])) {
                Some(element) => format!("element <{}>: {}", element.name.local_name, complaint.message),
                None => complaint.message,
            }
        }))
    }
}

/// Returns the reason if `body` is not XML, or satisfies none of the schemas.
pub(super) fn validate(body: &[u8], encoding: Option<Encoding>, schemas: Option<&Schemas>) -> Result<(), String> {
    contained(|| {
        let fragment = as_fragment(&decode(body, encoding)?);
        let roots = roots(&fragment)?;
        if roots.is_empty() {
            return Err("it has no XML element".into());
        }
        schemas.map_or(Ok(()), |schemas| roots.iter().try_for_each(|root| schemas.accept(root)))
    })
}

fn contained(work: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
    contain_panic(ErrorKind::Validation, "the XML library failed", || Ok(work())).map_err(|error| error.to_string())?
}

/// XML's own rule: a byte order mark decides, and so does the way that the first `<` is written.
fn decode(body: &[u8], encoding: Option<Encoding>) -> Result<Cow<'_, str>, String> {
    let unmarked = match (encoding, body) {
        (Some(Encoding::Utf16), _) | (None, [b'<', 0, ..]) => UTF_16LE,
        (None, [0, b'<', ..]) => UTF_16BE,
        _ => UTF_8,
    };
    match unmarked.decode(body) {
        (text, _, false) => Ok(text),
        (_, used, true) => Err(format!("it is not {} text", used.name())),
    }
}

/// Several roots are allowed, so the text goes inside one of ours. A declaration cannot, and becomes an instruction.
fn as_fragment(text: &str) -> String {
    match text.strip_prefix("<?xml") {
        Some(rest) => format!("<_><?dcl{rest}</_>"),
        None => format!("<_>{text}</_>"),
    }
}

/// The source of each top-level element.
fn roots(fragment: &str) -> Result<Vec<&str>, String> {
    let (mut roots, mut open) = (Vec::new(), Vec::new());
    for event in PullParser::new(fragment).with_forbid_dtd(true).with_max_depth(MAX_XML_DEPTH + 1) {
        match event {
            Ok(PullEvent::StartElement { name, byte_start, .. }) => open.push((name, byte_start)),
            Ok(PullEvent::EndElement { byte_end, .. }) => {
                if let (Some((_, start)), 1) = (open.pop(), open.len()) {
                    roots.extend(fragment.get(start..byte_end));
                }
            }
            Ok(_) => {}
            Err(_) if fragment.contains("<!DOCTYPE") => return Err("a DOCTYPE is not allowed".into()),
            Err(error) => {
                return Err(explain(&error, open.get(1..).and_then(<[_]>::last).map(|open| &*open.0.local_name)));
            }
        }
    }
    Ok(roots)
}

fn explain(error: &XmlError, element: Option<&str>) -> String {
    let reason = error.to_string().replace("</_>", "the end of the text");
    element.map_or_else(|| reason.clone(), |element| format!("in element <{element}>: {reason}"))
}

fn parse(text: &str) -> Result<Document<'_>, String> {
    Parser::new().with_forbid_dtd(true).with_max_depth(MAX_XML_DEPTH).parse(text).map_err(|error| error.to_string())
}

/// Text as it is written inside an element. A character that XML cannot hold is replaced.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '\'' => escaped.push_str("&apos;"),
            '"' => escaped.push_str("&quot;"),
            '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'.. => escaped.push(character),
            _ => escaped.push(char::REPLACEMENT_CHARACTER),
        }
    }
    escaped
}
