//! How commands print: as JSON, or as text that has colour on a terminal.

use std::fmt::Display;
use std::io::{BufWriter, Write};

use anyhow::{Context, Result};
use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

const CANNOT_PRINT: &str = "cannot write to standard output";

#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// The text's styles are dropped unless standard output is a terminal.
    pub fn print(&self, report: &(impl Serialize + Display)) -> Result<()> {
        let mut out = BufWriter::new(anstream::stdout());
        let written = if self.json {
            serde_json::to_writer_pretty(&mut out, report).map_err(Into::into).and_then(|()| writeln!(out))
        } else {
            write!(out, "{report}")
        };
        written.and_then(|()| out.flush()).context(CANNOT_PRINT)
    }
}

/// Writes any bytes to standard output.
pub fn write_out(bytes: &[u8]) -> Result<()> {
    let mut out = std::io::stdout();
    out.write_all(bytes).and_then(|()| out.flush()).context(CANNOT_PRINT)
}

/// Shows what the compiler and cache have to say, under the same filter as in the driver.
pub fn start_logging() {
    let filter = env_logger::Env::new().filter_or("CUHIP_LOG", "warn");
    env_logger::Builder::from_env(filter).format(|out, record| writeln!(out, "cuhip: {}", record.args())).init();
}

/// Keeps a name from a user's file on one line, and from steering the terminal.
pub fn printable(text: impl Display) -> String {
    let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.to_string().chars().map(escape).collect()
}

/// A C++ symbol as its source spells it, without the parameters. Any other name stays as it is.
pub fn readable_name(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let demangle = || cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok();
    symbol.starts_with("_Z").then(demangle).flatten().unwrap_or_else(|| symbol.into())
}

/// `1 kernel`, `2 kernels`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
