use super::*;

const ORDER: &str = r#"<?xml version="1.0"?><xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="Order"><xs:complexType><xs:sequence>
    <xs:element name="Quantity" type="xs:positiveInteger"/>
  </xs:sequence></xs:complexType></xs:element></xs:schema>"#;
const NOTE: &str = r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><element name="Note" type="string"/></schema>"#;

fn with_type(spec: MessageTypeSpec) -> Fixture {
    let shop = shop();
    shop.create_schema_collection("documents", ORDER).unwrap();
    shop.create_message_type(spec).unwrap();
    shop.create_contract("c", [("t", SentBy::Any)]).unwrap();
    shop.alter_service(ServiceSpec::new("Billing").contracts(["c"])).unwrap();
    shop
}

fn validated(validation: Validation) -> MessageTypeSpec {
    MessageTypeSpec::new("t").validation(validation)
}

fn post(shop: &Fixture, body: impl Into<Body>) -> Result<bool> {
    let message = Outgoing::new(body).message_type("t");
    shop.run(|tx| tx.post("Billing", message.clone()))
}

#[test]
fn an_empty_type_takes_no_body() {
    let shop = with_type(validated(Validation::Empty));
    post(&shop, "").unwrap();
    fails(post(&shop, " "), ErrorKind::Validation, 8430);
}

#[test]
fn well_formed_xml_may_be_utf8_or_utf16_and_have_several_roots() {
    let shop = with_type(validated(Validation::WellFormedXml));
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    for text in ["", "<a>é</a>", "\u{feff}<a/>", "<?xml version=\"1.0\"?>\r\n<a/>", "<a/><!-- and --><b x='&amp;'/>"] {
        post(&shop, text).unwrap();
        post(&shop, utf16(text, u16::to_le_bytes)).unwrap();
        post(&shop, utf16(text, u16::to_be_bytes)).unwrap();
    }
    for text in ["plain text", "<a>", "<a></b>", "<a x=1/>", "<p:a/>", "<a>&unknown;</a>", "</_><_>", "<a/></_><_>"] {
        fails(post(&shop, text), ErrorKind::Validation, 9615);
    }
    assert!(fails(post(&shop, b"<a>\xff</a>"), ErrorKind::Validation, 9615).contains("UTF-8"));
    assert!(fails(post(&shop, "<a><item>1 < 2</item></a>"), ErrorKind::Validation, 9615).contains("<item>"));
}

#[test]
fn entities_and_deep_nesting_are_refused() {
    let shop = with_type(validated(Validation::WellFormedXml));
    let bomb = r#"<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><a>&y;</a>"#;
    let external = r#"<!DOCTYPE a [<!ENTITY x SYSTEM "secret.txt">]><a>&x;</a>"#;
    for text in [bomb, external] {
        assert!(fails(post(&shop, text), ErrorKind::Validation, 9615).contains("DOCTYPE"));
    }
    let nested = |depth| "<a>".repeat(depth) + &"</a>".repeat(depth);
    post(&shop, nested(128)).unwrap();
    fails(post(&shop, nested(129)), ErrorKind::Validation, 9615);
    fails(post(&shop, nested(1_000_000)), ErrorKind::Validation, 9615);
}

#[test]
fn a_schema_failure_names_the_element_and_the_reason() {
    let mut shop = with_type(validated(Validation::ValidXml).schema(ORDER));
    shop.restart();
    post(&shop, "<Order><Quantity>2</Quantity></Order>").unwrap();
    let refusal = fails(post(&shop, "<Order>\n<Quantity>-2</Quantity></Order>"), ErrorKind::Validation, 9615);
    assert!(refusal.contains("<Quantity>") && refusal.contains("-2"), "{refusal}");
    fails(post(&shop, "<Order><Quantity>2</Quantity></Order><Note/>"), ErrorKind::Validation, 9615);
    shop.create_message_type(
        validated(Validation::ValidXml).schema(format!("\u{feff}{}", ORDER.replace('\n', "\r\n"))),
    )
    .unwrap();
}

#[test]
fn a_collection_accepts_what_any_of_its_schemas_does() {
    let shop = with_type(validated(Validation::ValidXml).schema_collection("documents"));
    fails(post(&shop, "<Note>hi</Note>"), ErrorKind::Validation, 9615);
    shop.alter_schema_collection("documents", NOTE).unwrap();
    post(&shop, "<Note>hi</Note><Order><Quantity>1</Quantity></Order>").unwrap();
    fails(shop.drop_schema_collection("documents"), ErrorKind::InUse, 3716);
    shop.create_schema_collection("both", [NOTE, ORDER].concat()).unwrap();
    fails(shop.create_schema_collection("bad", "<schema"), ErrorKind::Validation, None);
    fails(shop.create_schema_collection("bad", "<NotASchema/>"), ErrorKind::Validation, None);
    fails(
        shop.create_message_type(MessageTypeSpec::new("u").validation(Validation::ValidXml)),
        ErrorKind::InvalidArgument,
        None,
    );
}

#[test]
fn a_schema_never_loads_another_from_outside() {
    let folder = tempfile::tempdir().unwrap();
    let included = folder.path().join("note.xsd");
    std::fs::write(&included, NOTE).unwrap();
    let including =
        format!(r#"<schema xmlns="http://www.w3.org/2001/XMLSchema"><include schemaLocation={included:?}/></schema>"#);
    let shop = with_type(validated(Validation::ValidXml).schema(including));
    fails(post(&shop, "<Note/>"), ErrorKind::Validation, 9615);
}

#[test]
fn a_type_that_is_tightened_before_the_commit_is_enforced_on_delivery() {
    let shop = with_type(validated(Validation::None));
    let tx = shop.transaction();
    tx.send(tx.begin_dialog(to_billing().contract("c")).unwrap(), Outgoing::new("text").message_type("t")).unwrap();
    post(&shop, "queued before").unwrap();
    shop.alter_message_type(validated(Validation::WellFormedXml)).unwrap();
    tx.commit().unwrap();
    assert_eq!((shop.error_code("Shop"), shop.drain("Billing")), (-9615, vec!["queued before".into()]));
}
