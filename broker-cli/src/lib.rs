//! The `dialogbroker` command, as a library so that the Python wheel can ship it too.

mod arguments;
mod commands;
mod console;
mod output;
mod terminal;

use std::ffi::OsString;
use std::io;

use clap::Parser;

/// Runs the command, whose first argument is its own name, and returns its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match arguments::Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => return usage.print().map_or(1, |()| usage.exit_code() as u8),
    };
    terminal::show_log();
    match commands::run(arguments) {
        Ok(true) => 0,
        Ok(false) => 1,
        // Whoever was reading has had enough, as `head` does.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            141
        }
        Err(error) => {
            terminal::complain(format_args!("dialogbroker: {error:#}"));
            1
        }
    }
}
