//! The type xml: a fragment, or one node of one.

use std::rc::Rc;

use broker_core::limits::MAX_XML_DEPTH;
use serde::{Deserialize, Serialize};
use uppsala::{Document, NodeId, NodeKind, Parser};

use crate::failure::{Result, SqlError, error};

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Xml {
    pub(super) document: Rc<Document<'static>>,
    pub(super) node: NodeId,
}

/// Text as it is written in an element or an attribute.
pub fn escape(text: &str, is_attribute: bool) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\r', "&#x0D;");
    if is_attribute { escaped.replace('"', "&quot;").replace('\n', "&#x0A;").replace('\t', "&#x09;") } else { escaped }
}

impl Xml {
    /// As in SQL Server, the declaration and white space between elements are dropped.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let content =
            text.trim_start().strip_prefix("<?xml ").and_then(|rest| rest.split_once("?>")).map_or(text, |it| it.1);
        // The parser takes one root, and a fragment may have any number.
        let wrapped = format!("<_>{content}</_>");
        let parsed = Parser::new().with_forbid_dtd(true).with_max_depth(MAX_XML_DEPTH + 1).parse(&wrapped);
        let malformed = |error: uppsala::XmlError| {
            let depths = [MAX_XML_DEPTH + 1, MAX_XML_DEPTH].map(|depth| format!("depth of {depth}"));
            error.to_string().replace("</_>", "the end of the text").replace(&depths[0], &depths[1])
        };
        let mut document =
            parsed.map_err(|error| error!(9400, "the XML is malformed: {}", malformed(error)))?.into_static();
        let node = document.root();
        for wrapper in document.children(node) {
            document.detach(wrapper);
            document.children(wrapper).into_iter().for_each(|child| document.append_child(node, child));
        }
        for part in document.descendants(node) {
            if matches!(document.node_kind(part), Some(NodeKind::Text(text)) if text.trim_ascii().is_empty()) {
                document.detach(part);
            }
        }
        document.prepare_xpath();
        Ok(Self { document: Rc::new(document), node })
    }

    pub fn source(&self) -> String {
        self.document.node_to_xml(self.node)
    }
}

impl TryFrom<String> for Xml {
    type Error = Box<SqlError>;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<Xml> for String {
    fn from(xml: Xml) -> Self {
        xml.source()
    }
}
