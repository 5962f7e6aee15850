//! Findings about messages that wait in the transmission queue.

use std::collections::BTreeMap;

use super::Diagnosis;
use super::fixes::{bracketed, literal};
use crate::model::{Level, Result, Row, View};

/// So many dialogs are looked at, which is enough to meet the causes that hold up more.
const LANES: usize = 4096;
const NEAR_ENOUGH: f64 = 0.6;

impl Diagnosis {
    pub async fn examine_transmission(&mut self, matters: impl Fn(&Row) -> bool) -> Result<()> {
        let mut causes = BTreeMap::<_, (Row, i64)>::new();
        for lane in
            self.broker.view(View::TransmissionSummary).first(LANES).await?.into_iter().filter(|lane| matters(lane))
        {
            let reason = lane.text("transmission_status").split("; the next try").next().unwrap_or_default().to_owned();
            let (key, count) = ((lane.text("to_service_name").to_owned(), reason), lane.int("messages"));
            causes.entry(key).or_insert((lane, 0)).1 += count;
        }
        for (lane, count) in causes.into_values() {
            self.explain_parking(&lane, &format!("{count} message(s) wait")).await?;
        }
        Ok(())
    }

    async fn nearest_service(&self, name: &str) -> Result<Option<String>> {
        let services = self.rows(View::Services).await?;
        let scored = services.iter().map(|it| {
            (
                strsim::normalized_damerau_levenshtein(&it.text("name").to_lowercase(), &name.to_lowercase()),
                it.text("name"),
            )
        });
        Ok(scored
            .filter(|it| it.0 >= NEAR_ENOUGH && it.1 != name)
            .max_by(|one, other| one.0.total_cmp(&other.0))
            .map(|it| it.1.into()))
    }

    /// `effect` says what happens to the messages. The numbers are Service Broker's for the same causes.
    pub async fn explain_parking(&mut self, lane: &Row, effect: &str) -> Result<()> {
        let (service, status) = (lane.text("to_service_name"), lane.text("transmission_status"));
        let mut cause = format!("{effect} for service {service:?}: {status}");
        let route = self.sql(&format!(
            "CREATE ROUTE {} WITH SERVICE_NAME = {}, ADDRESS = 'tcp://HOST:PORT'",
            bracketed(service),
            literal(service)
        ));
        let (code, fix) = match lane.int("number") {
            _ if status.is_empty() => return Ok(()),
            9793 | 9796 => {
                cause.extend(self.nearest_service(service).await?.map(|near| format!("; did you mean {near:?}?")));
                (
                    "unknown_service",
                    Some(self.sql(&format!(
                        "CREATE QUEUE {0}; CREATE SERVICE {0} ON QUEUE {0} ({1})",
                        bracketed(service),
                        bracketed(lane.text("service_contract_name"))
                    ))),
                )
            }
            9750 | 9795 => ("no_route", Some(route)),
            9791 => ("disabled_broker", Some(self.enable_broker(self.broker.database()))),
            28012 => ("disabled_broker", None),
            28021 => ("disabled_queue", None),
            9784 if status.contains("does not accept the contract") => {
                let contract = bracketed(lane.text("service_contract_name"));
                (
                    "contract_not_accepted",
                    Some(self.sql(&format!("ALTER SERVICE {} (ADD CONTRACT {contract})", bracketed(service)))),
                )
            }
            9779 | 9784 => ("failed_dialog", Some(self.sql("SELECT * FROM sys.transmission_queue"))),
            _ if status.contains("no transport") => ("no_transport", Some(self.command(&["serve"]))),
            _ if status.contains("trust") => (
                "untrusted_peer",
                Some(
                    self.command(&["trust", "NAME", "CERTIFICATE"])
                        + "  # on the store that lacks the other's identity",
                ),
            ),
            _ if status.contains("holds its traffic") => ("restored", Some(self.release_traffic())),
            _ if status.contains("there is no service") => ("unknown_service", None),
            9749 => ("receiver_not_ready", None),
            _ => (
                "unreachable_peer",
                Some(self.command(&["serve", "--listen", "HOST:PORT"]) + "  # on the other machine"),
            ),
        };
        self.find(Level::Error, code, cause, fix);
        Ok(())
    }
}
