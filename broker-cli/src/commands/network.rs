//! `identity`, `trust`, `token` and `serve`.

use anyhow::{Context, Result};
use broker_core::{Broker, Name, Rights, Row, View, row};
use broker_net::{Listen, Network};
use broker_sql::ActivateProcedures;

use crate::arguments::{Serve, Token, Trust};
use crate::console;
use crate::output::Format;
use crate::terminal::on_interrupt;

fn list(broker: &Broker, view: View, without: &str, format: Format) -> Result<()> {
    format.print(
        None,
        broker.view(view).map(|row| Ok(Row(row?.0.into_iter().filter(|cell| cell.0 != without).collect()))),
    )
}

pub fn identity(broker: &Broker, format: Format) -> Result<()> {
    let certificate = broker.identity()?;
    format.report(certificate.trim_end(), row! { certificate: certificate.as_str() })
}

pub fn trust(broker: &Broker, arguments: Trust, format: Format) -> Result<()> {
    let Some(name) = arguments.name else { return list(broker, View::Peers, "certificate", format) };
    if arguments.remove {
        return Ok(broker.untrust(name)?);
    }
    let certificate =
        super::read_text(&arguments.file.context("give the file that the other store's identity was saved in")?)?;
    let services =
        Some(arguments.services.iter().map(Name::from).collect()).filter(|services: &Vec<_>| !services.is_empty());
    Ok(broker.trust(name, &certificate, services)?)
}

pub fn token(broker: &Broker, command: Token, format: Format) -> Result<()> {
    match command {
        Token::List => list(broker, View::Tokens, "hash", format),
        Token::Revoke { name } => Ok(broker.revoke_token(name)?),
        Token::Create { name, rights } => {
            let limited = Rights::Limited {
                database: broker.database().into(),
                names: rights.only.iter().map(Name::from).collect(),
            };
            let secret = broker.create_token(
                name,
                if rights.full {
                    Rights::Full
                } else if rights.read_only {
                    Rights::ReadOnly
                } else {
                    limited
                },
            )?;
            format.report(&secret, row! { token: secret.as_str() })
        }
    }
}

pub fn serve(broker: &Broker, arguments: Serve, format: Format) -> Result<()> {
    let interrupts = on_interrupt(|| ())?;
    // On another machine's store there is only a console to serve.
    let is_local = broker.folder().is_some() || arguments.console.is_none();
    let listen = Listen { address: arguments.listen, forwards: arguments.forward };
    let running =
        is_local.then(|| anyhow::Ok((broker.start_transport(listen)?, broker.activate_procedures()?))).transpose()?;
    let console = arguments.console.map(|address| console::start(broker, &address)).transpose()?;
    let address = running.as_ref().and_then(|running| running.0.address()).map(|address| address.to_string());
    let lines = [
        Some(address.as_ref().map_or("serving, and not listening".into(), |it| format!("listening at {it}"))),
        console.as_ref().map(|url| format!("console at {url}")),
    ];
    format.report(
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n"),
        row! { address: address, console: console },
    )?;
    interrupts.recv()?;
    Ok(running.map_or(Ok(()), |(transport, procedures)| procedures.stop().and(transport.stop()))?)
}
