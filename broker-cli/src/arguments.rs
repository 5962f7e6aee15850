//! The command line, with its help.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use broker_core::{BrokerOption, Uuid};
use clap::{Args, Parser, Subcommand};

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(broker_core::seconds("it", text.parse()?)?)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

/// Service Broker as an embedded library: durable dialogs, exactly once and in order.
#[derive(Parser)]
#[command(
    name = "dialogbroker",
    bin_name = "dialogbroker",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  export DIALOGBROKER_STORE=shop.broker
  dialogbroker sql -c 'CREATE QUEUE Jobs; CREATE SERVICE Jobs ON QUEUE Jobs ([DEFAULT])'
  dialogbroker post Jobs 'resize 17' --key customer-7
  dialogbroker status
  dialogbroker receive Jobs"
)]
pub struct Arguments {
    #[command(flatten)]
    pub place: Place,
    /// Print one JSON object for each row, rather than a table
    #[arg(long, global = true, help_heading = "Options of every command")]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Place {
    /// The store's folder
    #[arg(long, global = true, env = "DIALOGBROKER_STORE", value_name = "PATH")]
    pub store: Option<PathBuf>,
    /// The database to use
    #[arg(long, global = true, default_value = "main", value_name = "NAME")]
    pub database: String,
    /// Use the store that another machine serves, instead
    #[arg(long, global = true, value_name = "HOST:PORT")]
    pub connect: Option<String>,
    /// The token for --connect
    #[arg(long, global = true, env = "DIALOGBROKER_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// A file with that store's identity, for --connect
    #[arg(long, global = true, env = "DIALOGBROKER_CERTIFICATE", value_name = "FILE")]
    pub certificate: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run T-SQL from files, from -c, from standard input, or at a prompt
    #[command(
        after_help = "Examples:\n  dialogbroker sql setup.sql send.sql\n  dialogbroker sql -c 'SELECT * FROM sys.transmission_queue'"
    )]
    Sql(Sql),
    /// Send a one-way message
    #[command(
        after_help = "Examples:\n  dialogbroker post Jobs 'resize 17' --key customer-7\n  dialogbroker post Jobs --lines < jobs.txt"
    )]
    Post(Post),
    /// Take messages from a queue, and commit once they are printed. Dialogs that are over are ended
    #[command(
        after_help = "Examples:\n  dialogbroker receive Jobs --wait 10\n  dialogbroker receive Jobs --top 1000 --raw > jobs.txt"
    )]
    Receive(Receive),
    /// Show a queue's messages, which stay there
    #[command(after_help = "Example:\n  dialogbroker peek Jobs --limit 5 --json")]
    Peek {
        queue: String,
        #[arg(long, default_value_t = 100)]
        limit: usize,
        /// Show the messages that the queue retains too
        #[arg(long)]
        retained: bool,
    },
    /// Run a program for each message, with the body on its standard input; exit 0 commits
    #[command(
        after_help = "The program is told of the message in DIALOGBROKER_MESSAGE_ID, _TYPE, _KIND and _ATTEMPTS.\n\
        A dialog that the other side has ended or failed is ended here too.\n\n\
        Example:\n  dialogbroker activate Jobs --readers 4 -- ./resize --quality 80"
    )]
    Activate(Activate),
    /// Show each queue, and the store
    #[command(after_help = "Example:\n  dialogbroker status --watch")]
    Status {
        /// Show it again every second
        #[arg(long)]
        watch: bool,
    },
    /// Find out why something is stuck; exits with 1 if anything is wrong
    #[command(after_help = "Examples:\n  dialogbroker diagnose\n  dialogbroker diagnose --from Shop --to Billing")]
    Diagnose(Diagnose),
    /// List a queue's messages that are in quarantine
    #[command(after_help = "Example:\n  dialogbroker quarantined Jobs")]
    Quarantined { queue: String },
    /// List the messages that could never be received
    #[command(after_help = "Example:\n  dialogbroker dead-letters --json")]
    DeadLetters,
    /// Put quarantined messages back, or post dead letters again
    #[command(
        after_help = "Examples:\n  dialogbroker retry 01a2d95c-404f-7000-8000-aa6233e62080\n  dialogbroker retry --quarantined Jobs"
    )]
    Retry(Failed),
    /// Destroy quarantined messages or dead letters
    #[command(after_help = "Example:\n  dialogbroker discard --dead-letters --yes")]
    Discard {
        #[command(flatten)]
        failed: Failed,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Switch a queue on
    #[command(after_help = "Example:\n  dialogbroker enable Jobs")]
    Enable { queue: String },
    /// Switch a queue off: nothing enters or leaves it, and nothing is lost
    #[command(after_help = "Example:\n  dialogbroker disable Jobs")]
    Disable { queue: String },
    /// Destroy the messages in a queue, or the dead letters
    #[command(after_help = "Example:\n  dialogbroker purge Jobs --yes")]
    Purge {
        #[arg(required_unless_present = "dead_letters")]
        queue: Option<String>,
        /// Purge the dead letters instead
        #[arg(long, conflicts_with = "queue")]
        dead_letters: bool,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Copy the store, as of one moment, to a new folder while it is in use
    #[command(after_help = "Example:\n  dialogbroker backup monday.broker")]
    Backup { to: PathBuf },
    /// Make the store, which must not exist yet, from a backup
    #[command(
        after_help = "Example:\n  dialogbroker --store shop.broker restore monday.broker --with error_broker_conversations"
    )]
    Restore {
        backup: PathBuf,
        /// enable_broker if nothing was lost, error_broker_conversations after going back in time, or new_broker for a
        /// copy. Without one, traffic with other stores is held
        #[arg(long = "with")]
        option: Option<BrokerOption>,
    },
    /// Read the whole store, and verify its checksums and invariants
    #[command(after_help = "Example:\n  dialogbroker check")]
    Check,
    /// Copy what is intact in a damaged store to a new one, and list what is not
    #[command(after_help = "Example:\n  dialogbroker --store damaged.broker salvage rescued.broker")]
    Salvage { to: PathBuf },
    /// Print the store's public certificate
    #[command(after_help = "Example:\n  dialogbroker identity > shop.pem")]
    Identity,
    /// Accept another store, or with no arguments list those that are accepted
    #[command(
        after_help = "Examples:\n  dialogbroker trust shop shop.pem --service Billing\n  dialogbroker trust shop --remove"
    )]
    Trust(Trust),
    /// Make, revoke or list the tokens of remote clients
    #[command(subcommand, after_help = "Example:\n  dialogbroker token create web --only Jobs")]
    Token(Token),
    /// Carry messages to and from other stores, serve remote clients, and run activation procedures
    #[command(after_help = "Examples:\n  dialogbroker serve --listen 0.0.0.0:4022\n  dialogbroker serve --console")]
    Serve(Serve),
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Example:\n  source <(dialogbroker completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Sql {
    /// Scripts, which share one connection; - is standard input
    pub files: Vec<PathBuf>,
    /// A script, run after the files
    #[arg(short = 'c', long = "command", value_name = "TEXT", allow_hyphen_values = true)]
    pub text: Option<String>,
    /// The encoding of files with no byte order mark, such as windows-1252
    #[arg(long, default_value = "utf-8")]
    pub encoding: String,
    /// Set a scripting variable, as :setvar does
    #[arg(short, long = "variable", value_parser = pair, value_name = "NAME=VALUE")]
    pub variables: Vec<(String, String)>,
    /// Stop at the first uncaught error, rather than going on as SQL Server does
    #[arg(short, long)]
    pub bail: bool,
}

#[derive(Args)]
pub struct Post {
    pub service: String,
    /// The body; without it, standard input
    pub body: Option<String>,
    /// Post each line of standard input that is not empty
    #[arg(long, conflicts_with_all = ["body", "dedupe_id"])]
    pub lines: bool,
    /// Publish to the topic of that name instead
    #[arg(long)]
    pub topic: bool,
    /// Posts that share a key are received in order, by one reader at a time
    #[arg(long)]
    pub key: Option<String>,
    #[arg(long = "type", value_name = "NAME")]
    pub message_type: Option<String>,
    #[arg(long, value_parser = seconds, value_name = "SECONDS")]
    pub delay: Option<Duration>,
    #[arg(long = "header", value_parser = pair, value_name = "NAME=VALUE")]
    pub headers: Vec<(String, String)>,
    /// Drop it if the service has seen this id within 7 days
    #[arg(long, value_name = "ID")]
    pub dedupe_id: Option<String>,
}

#[derive(Args)]
pub struct Receive {
    pub queue: String,
    /// The most messages to take, from any groups
    #[arg(long, default_value_t = 1)]
    pub top: usize,
    /// How long to wait for the first
    #[arg(long, value_parser = seconds, default_value = "0", value_name = "SECONDS")]
    pub wait: Duration,
    /// Print only the bodies, each followed by a new line
    #[arg(long)]
    pub raw: bool,
}

#[derive(Args)]
pub struct Activate {
    pub queue: String,
    /// The most copies of the program that run at once
    #[arg(long, default_value_t = 1)]
    pub readers: usize,
    /// Send what the program prints back on the dialog, in the same commit
    #[arg(long)]
    pub reply: bool,
    /// Exit once nothing is ready or waiting for a retry
    #[arg(long)]
    pub until_empty: bool,
    #[arg(last = true, required = true)]
    pub program: Vec<OsString>,
}

#[derive(Args)]
pub struct Diagnose {
    /// Check the path from this service
    #[arg(long, requires = "to", value_name = "SERVICE")]
    pub from: Option<String>,
    /// To this one
    #[arg(long, requires = "from", value_name = "SERVICE")]
    pub to: Option<String>,
    #[arg(long, requires = "from")]
    pub contract: Option<String>,
    /// Say where the dialog with this handle stands
    #[arg(long, conflicts_with = "from", value_name = "HANDLE")]
    pub dialog: Option<Uuid>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Failed {
    /// The ids of messages
    pub ids: Vec<Uuid>,
    /// Every quarantined message of this queue
    #[arg(long, value_name = "QUEUE")]
    pub quarantined: Option<String>,
    /// Every dead letter
    #[arg(long)]
    pub dead_letters: bool,
}

#[derive(Args)]
pub struct Trust {
    /// What to call the other store
    pub name: Option<String>,
    /// The file that its `identity` was saved in
    pub file: Option<PathBuf>,
    /// Let it send only to these services, rather than to all
    #[arg(long = "service", requires = "file", value_name = "NAME")]
    pub services: Vec<String>,
    /// Stop accepting it
    #[arg(long, requires = "name", conflicts_with = "file")]
    pub remove: bool,
}

#[derive(Subcommand)]
pub enum Token {
    /// Make a token and print it; it cannot be shown again
    Create {
        name: String,
        #[command(flatten)]
        rights: Rights,
    },
    /// Refuse a token from its next request on
    Revoke { name: String },
    /// List the tokens
    List,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Rights {
    /// It may look at anything, and change nothing
    #[arg(long)]
    pub read_only: bool,
    /// It may use only this queue, service, topic or table, and others given the same way
    #[arg(long, value_name = "NAME")]
    pub only: Vec<String>,
    /// It may do anything
    #[arg(long)]
    pub full: bool,
}

#[derive(Args)]
pub struct Serve {
    /// Where other stores and clients can reach this one, or nats://host:port
    #[arg(long, value_name = "HOST:PORT")]
    pub listen: Option<String>,
    /// Pass on messages for services that this store has only a route to
    #[arg(long)]
    pub forward: bool,
    /// Serve the web console and /metrics. Its token is DIALOGBROKER_CONSOLE_TOKEN, or else a new one
    #[arg(long, num_args = 0..=1, default_missing_value = "127.0.0.1:4080", value_name = "HOST:PORT")]
    pub console: Option<String>,
}
