//! The table that ends a trace.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::record::{Event, Record};
use crate::output::{printable, readable_name};

/// How each library's names end for success, and for a query's "not yet".
const GOOD_ENDINGS: [&str; 4] = ["SUCCESS", "Success", "NOT_READY", "NotReady"];

#[derive(Default)]
pub struct Summary {
    functions: BTreeMap<String, Row>,
    kernels: BTreeMap<String, Row>,
    other_work: BTreeMap<String, Row>,
    unfinished: Vec<String>,
}

#[derive(Default)]
struct Row {
    count: u64,
    errors: u64,
    time: Duration,
}

impl Summary {
    pub fn add(&mut self, record: &Record) {
        let (rows, name, has_failed) = match &record.event {
            Event::Call { call, .. } => {
                (&mut self.functions, &call.name, !GOOD_ENDINGS.iter().any(|ending| call.result.ends_with(ending)))
            }
            Event::Work { gpu } if gpu.kind == "kernel" => (&mut self.kernels, &gpu.name, false),
            Event::Work { gpu } => (&mut self.other_work, &gpu.name, false),
            Event::Start { tid, started } => {
                return self.unfinished.push(format!("[{}:{tid}] was in {started}", record.pid));
            }
        };
        let row = rows.entry(name.clone()).or_default();
        row.count += 1;
        row.errors += u64::from(has_failed);
        row.time += Duration::from_nanos(record.duration_ns);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.functions.is_empty() && self.unfinished.is_empty() {
            return writeln!(out, "cuhip: the program made no driver calls");
        }
        let tables = [
            ("calls", "errors", "function", &self.functions),
            ("launches", "", "kernel", &self.kernels),
            ("times", "", "other work", &self.other_work),
        ];
        for (count, errors, subject, rows) in tables.into_iter().filter(|(.., rows)| !rows.is_empty()) {
            writeln!(out, "\n{:>10} {:>10} {count:>9} {errors:>7}  {subject}", "total", "mean")?;
            let mut rows: Vec<_> = rows.iter().collect();
            rows.sort_by_key(|(_, row)| Reverse(row.time));
            for (name, &Row { count, errors, time }) in rows {
                let (mean, errors) = (time.div_f64(count as f64), if errors == 0 { "" } else { &errors.to_string() });
                writeln!(
                    out,
                    "{time:>10.1?} {mean:>10.1?} {count:>9} {errors:>7}  {}",
                    printable(readable_name(name))
                )?;
            }
        }
        self.unfinished.iter().try_for_each(|call| writeln!(out, "cuhip: at the end, {call}"))
    }
}
