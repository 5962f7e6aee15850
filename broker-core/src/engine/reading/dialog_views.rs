//! The views that are read from lanes, a page at a time.

use bytes::Bytes;
use uuid::Uuid;

use super::{NO_TIME, OWNER, PAGE_BYTES, PAGE_ROWS, Reader, row};
use crate::engine::catalog::{Database, EVENT_SERVICE, Service};
use crate::engine::keys::{self, Space};
use crate::engine::lane::{Endpoint, Lane};
use crate::engine::reader::Cursor;
use crate::model::ids::{self, Role};
use crate::model::limits::MAX_DURATION;
use crate::model::request::Page;
use crate::model::{Content, DialogState, Name, Result, Row, Value};

impl Reader<'_> {
    fn each_endpoint(&self, from: &[u8], list: impl Fn(&Lane, &Endpoint) -> Result<Option<Row>>) -> Result<Page<Row>> {
        self.page(&Space::Lane.key(), from, |key, row, rows| {
            let lane = Lane::decode(keys::trailing_id(key)?, &row)?;
            let is_visible = lane.database == self.database && self.catalog.get::<Service>(lane.service).is_some();
            if let Some(endpoint) = lane.endpoint.as_ref().filter(|_| is_visible) {
                rows.extend(list(&lane, endpoint)?);
            }
            Ok(0)
        })
    }

    fn far_broker(&self, endpoint: &Endpoint) -> Option<Name> {
        let database = endpoint.far_database.and_then(|id| self.catalog.get::<Database>(id));
        database.map(|database| database.broker_id.to_string().into()).or_else(|| endpoint.far_broker.clone())
    }

    pub(super) fn endpoints(&self, from: &[u8]) -> Result<Page<Row>> {
        self.each_endpoint(from, |lane, endpoint| {
            let has_ended = endpoint.state == DialogState::DisconnectedOutbound;
            Ok(Some(row! {
                conversation_handle: lane.id,
                conversation_id: ids::with_role(lane.id, Role::Plain),
                is_initiator: lane.is_initiator(),
                service_contract_id: endpoint.contract,
                conversation_group_id: lane.group(),
                service_id: lane.service,
                lifetime: endpoint.expires.unwrap_or(ids::time_of(lane.id) + MAX_DURATION),
                state: endpoint.state.code(),
                state_desc: endpoint.state.as_str().to_ascii_uppercase(),
                far_service: endpoint.far_service.clone(),
                far_broker_instance: self.far_broker(endpoint),
                principal_id: OWNER,
                far_principal_id: -1,
                outbound_session_key_identifier: Uuid::nil(),
                inbound_session_key_identifier: Uuid::nil(),
                security_timestamp: NO_TIME,
                dialog_timer: endpoint.timer.unwrap_or(NO_TIME),
                send_sequence: endpoint.send_sequence,
                last_send_tran_id: Bytes::from_static(&[0; 6]),
                end_dialog_sequence: if has_ended { endpoint.send_sequence - 1 } else { -1 },
                receive_sequence: endpoint.receive_sequence,
                receive_sequence_frag: 0,
                system_sequence: 0,
                first_out_of_order_sequence: -1,
                last_out_of_order_sequence: 0,
                last_out_of_order_frag: 0,
                is_system: lane.service == EVENT_SERVICE,
                priority: lane.priority,
            }))
        })
    }

    pub(super) fn groups(&self, from: &[u8]) -> Result<Page<Row>> {
        self.each_endpoint(from, |lane, _| {
            // A shared group is listed with its first member.
            if let Some(group) = lane.shared_group {
                let first = self.rows.first(&keys::group_members(self.database, group), &[], 1)?.pop();
                if first.is_none_or(|(key, _)| !key.ends_with(lane.id.as_bytes())) {
                    return Ok(None);
                }
            }
            let is_system = lane.service == EVENT_SERVICE;
            Ok(Some(row! { conversation_group_id: lane.group(), service_id: lane.service, is_system: is_system }))
        })
    }

    /// A page may end in the middle of a lane, so `from` is a lane and a cursor.
    pub(super) fn transmission_queue(&self, from: &[u8]) -> Result<Page<Row>> {
        let (first, cursor): (Uuid, Option<Cursor>) = postcard::from_bytes(from).unwrap_or_default();
        let prefix = keys::parked().and(self.database.to_be_bytes());
        let (mut page, mut bytes) = (Page { items: Vec::new(), next: None }, 0);
        self.rows.scan(&prefix, &prefix.clone().and(first), |key, _| {
            let lane = Lane::indexed(self.rows, keys::trailing_id(key)?)?;
            let envelope = lane.outbound_envelope(self.catalog);
            let (mut reader, status) = (lane.outbox.reader(cursor), self.network.status(self.rows, &lane)?);
            while !reader.is_finished() {
                if page.items.len() >= PAGE_ROWS || bytes >= PAGE_BYTES {
                    page.next = Some(keys::encode(&(lane.id, Some(reader.cursor))));
                    return Ok(false);
                }
                let Some(record) = reader.next(self.rows)? else { break };
                let (header, body) = record.into_parts(self.rows)?;
                bytes += body.len();
                page.items.push(row! {
                    conversation_handle: envelope.dialog,
                    to_service_name: envelope.service.clone(),
                    to_broker_instance: lane.endpoint.as_ref().and_then(|endpoint| self.far_broker(endpoint)),
                    from_service_name: envelope.far_service.clone(),
                    service_contract_name: envelope.contract.clone(),
                    enqueue_time: header.sent_at,
                    message_sequence_number: header.sequence,
                    message_type_name: header.content.message_type(),
                    is_conversation_error: matches!(header.content, Content::Error(_)),
                    is_end_of_dialog: header.content == Content::EndDialog,
                    message_body: Value::Bytes(body),
                    transmission_status: status.as_str(),
                    priority: lane.priority,
                });
            }
            Ok(true)
        })?;
        Ok(page)
    }
}
