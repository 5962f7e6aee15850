//! T-SQL's way of saying `trust`: a store is trusted while its certificate is imported and its owner may connect.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use broker_core::{Ddl, Name, ObjectKind, View};
use broker_net::{Certificate, Network, trust_ddl};
use serde::{Deserialize, Serialize};

use super::tables::{decode, encode};
use super::{Connection, Source};
use crate::failure::{Result, ensure, error};
use crate::syntax::{Security, folded};

const TABLE: &str = "sql security";
const DATABASE: Name = Name::new_static("master");

/// Every name in it is folded, but for those of services.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Facts {
    /// By database and name: the owner, and the text if it is another store's.
    certificates: BTreeMap<(Name, Name), (Name, Option<String>)>,
    /// Each user with its login.
    logins: BTreeSet<(Name, Name)>,
    /// Each principal with a service that it may send to, or `None` if it may connect.
    grants: BTreeSet<(Name, Option<Name>)>,
}

impl Facts {
    /// By certificate: a name for its store, and the services that it is granted.
    fn trusted(&self) -> BTreeMap<&str, (Name, Vec<Name>)> {
        let mut stores = BTreeMap::<&str, (Name, BTreeSet<&str>)>::new();
        for ((_, name), (owner, text)) in &self.certificates {
            let Some(text) = text else { continue };
            let logins = self.logins.iter().filter(|(user, _)| user == owner).map(|(_, login)| &**login);
            stores.entry(text).or_insert((name.clone(), BTreeSet::from(["public"]))).1.extend(logins.chain([&**owner]));
        }
        let trusted = stores.into_iter().filter_map(|(text, (name, principals))| {
            let granted: BTreeSet<_> = self
                .grants
                .iter()
                .filter(|grant| principals.contains(&*grant.0))
                .map(|grant| grant.1.clone())
                .collect();
            granted.contains(&None).then(|| (text, (name, granted.into_iter().flatten().collect())))
        });
        trusted.collect()
    }
}

impl Connection {
    fn facts(&mut self) -> Result<Facts> {
        self.provide(&DATABASE)?;
        self.call(Some(&DATABASE), |tx| tx.get(TABLE, ""))?.map_or(Ok(Facts::default()), |row| decode(&row))
    }

    pub(crate) fn certificate_names(&mut self) -> Result<Vec<Name>> {
        let database = folded(&self.database);
        Ok(self.facts()?.certificates.into_keys().filter(|key| key.0 == database).map(|key| key.1).collect())
    }

    fn export_identity(&mut self, path: &str) -> Result<()> {
        let Source::Broker(broker) = &self.source else {
            return Err(error!(574, "BACKUP CERTIFICATE cannot be used in a program's transaction"));
        };
        let text = self.wait(broker.identity())?;
        let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| error!(15240, "cannot write the certificate to {path:?}: {error}"))
    }

    pub(super) fn secure(&mut self, statement: &Security) -> Result<()> {
        match statement {
            Security::Export(path) => return self.export_identity(path),
            Security::Login { login: None, .. } => return Ok(()),
            Security::Permission { principals, .. } if principals.is_empty() => return Ok(()),
            _ => {}
        }
        let (before, database) = (self.facts()?, folded(&self.database));
        let mut facts = before.clone();
        match statement {
            Security::Certificate { name, owner, file } => {
                let read = |path: &Name| {
                    std::fs::read(&**path)
                        .map_err(|error| error!(15208, "cannot read the certificate in {path:?}: {error}"))
                };
                let text = file
                    .as_ref()
                    .map(read)
                    .transpose()?
                    .map(|bytes| Certificate::from_pem(&String::from_utf8_lossy(&bytes)))
                    .transpose()?;
                let entry = (folded(owner.as_deref().unwrap_or("dbo")), text.map(|certificate| certificate.to_pem()));
                ensure!(
                    facts.certificates.insert((database, folded(name)), entry).is_none(),
                    15232,
                    "there is already a certificate {name}"
                );
            }
            Security::Login { user, login } => {
                facts.logins.extend(login.as_ref().map(|login| (folded(user), folded(login))))
            }
            Security::Forget(name) => {
                facts.certificates.remove(&(database, folded(name)));
                facts.logins.retain(|(user, login)| ![user, login].contains(&&folded(name)));
                facts.grants.retain(|grant| grant.0 != folded(name));
            }
            Security::Permission { grants, service, principals } => {
                for grant in principals.iter().map(|principal| (folded(principal), service.clone())) {
                    let was_granted = if *grants { !facts.grants.insert(grant) } else { facts.grants.remove(&grant) };
                    ensure!(
                        *grants || was_granted,
                        15151,
                        "that was not granted in T-SQL, so revoking it would change nothing; see untrust"
                    );
                }
            }
            Security::Export(_) => {}
        }
        let (old, new, peers) = (before.trusted(), facts.trusted(), self.engine_view(None, View::Peers)?);
        for peer in peers.iter().filter(|peer| {
            old.get(peer.text("certificate")).is_some_and(|old| new.get(peer.text("certificate")) != Some(old))
        }) {
            self.call(None, |tx| tx.define(Ddl::Drop(ObjectKind::Peer, peer.text("name").into())))?;
        }
        for (text, (name, services)) in new.iter().filter(|(text, new)| old.get(*text) != Some(new)) {
            let ddl = trust_ddl(name.clone(), text, Some(services.clone()))?;
            self.call(None, |tx| tx.define(ddl))?;
        }
        encode(&facts).and_then(|row| self.call(Some(&DATABASE), |tx| tx.put(TABLE, "", row)))
    }
}
