//! Encoding a batch of messages: each series once, with only the bytes that its messages span.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Envelope, Header, Message, Place, Series, Status};

#[derive(Serialize, Deserialize)]
struct Encoded {
    /// `None` if it is that of the series before.
    envelope: Option<Envelope>,
    header: Header,
    bytes: Bytes,
    attempts: u32,
    status: Status,
    places: Vec<Place>,
}

pub fn serialize<S: Serializer>(messages: &[Message], serializer: S) -> Result<S::Ok, S::Error> {
    let mut latest = None;
    let all = messages.chunk_by(|one, next| Arc::ptr_eq(&one.series, &next.series)).map(|members| {
        let Series { ref envelope, ref header, ref bytes, attempts, status } = *members[0].series;
        let Place { start, .. } = members[0].place;
        let bytes = bytes.slice(Place { start, ..members[members.len() - 1].place }.body());
        let moved =
            |&Message { place, .. }: &Message| Place { start: place.start - start, end: place.end - start, ..place };
        let is_new = latest.replace(envelope) != Some(envelope);
        let (envelope, places) = (is_new.then(|| envelope.clone()), members.iter().map(moved).collect());
        Encoded { envelope, header: header.clone(), bytes, attempts, status, places }
    });
    Vec::from_iter(all).serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Message>, D::Error> {
    let (mut messages, mut latest) = (Vec::new(), None);
    for Encoded { envelope, header, bytes, attempts, status, places } in Vec::deserialize(deserializer)? {
        if places.iter().any(|place| bytes.get(place.body()).is_none()) {
            return Err(D::Error::custom("a body lies outside its bytes"));
        }
        latest = envelope.or(latest);
        let envelope = latest.clone().ok_or_else(|| D::Error::missing_field("envelope"))?;
        let series = Arc::new(Series { envelope, header, bytes, attempts, status });
        messages.extend(places.into_iter().map(|place| Message { series: series.clone(), place }));
    }
    Ok(messages)
}
