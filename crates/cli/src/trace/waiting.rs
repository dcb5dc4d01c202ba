//! The calls that have begun and not returned, which show where a program hangs or has crashed.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use super::record::{Event, Record};

const SLOW: Duration = Duration::from_secs(2);

/// By process and thread. A runtime call or a callback makes calls within a call.
#[derive(Default)]
pub struct OpenCalls(BTreeMap<(u32, u32), Vec<Open>>);

struct Open {
    record: Record,
    was_reported: bool,
}

impl OpenCalls {
    /// On the clock of the records.
    pub fn now() -> u64 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is valid to write.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as u64
    }

    pub fn begin(&mut self, record: Record) {
        if let Event::Start { tid, .. } = record.event {
            self.0.entry((record.pid, tid)).or_default().push(Open { record, was_reported: false });
        }
    }

    /// Also sets the record's depth.
    pub fn end(&mut self, record: &mut Record) {
        if let Event::Call { tid, .. } = record.event
            && let Some(open) = self.0.get_mut(&(record.pid, tid))
        {
            open.pop_if(|open| open.record.start_ns == record.start_ns);
            record.depth = open.len();
            if open.is_empty() {
                self.0.remove(&(record.pid, tid));
            }
        }
    }

    /// Says once of each call that it is taking long.
    pub fn report_slow(&mut self, now: u64, out: &mut dyn Write) -> io::Result<()> {
        for (&(pid, tid), open) in self.0.iter_mut().filter_map(|(thread, open)| Some((thread, open.last_mut()?))) {
            let waited = Duration::from_nanos(now.saturating_sub(open.record.start_ns));
            if let Event::Start { started, .. } = &open.record.event
                && waited >= SLOW
                && !std::mem::replace(&mut open.was_reported, true)
                && Path::new(&format!("/proc/{pid}/task/{tid}")).exists()
            {
                writeln!(out, "cuhip: [{pid}:{tid}] has been waiting in {started} for {} s", waited.as_secs())?;
            }
        }
        Ok(())
    }

    /// Each lasts until now.
    pub fn take_unfinished(&mut self) -> impl Iterator<Item = Record> + use<> {
        let records = std::mem::take(&mut self.0).into_values().flatten().map(|open| open.record);
        records.map(|record| Record { duration_ns: Self::now().saturating_sub(record.start_ns), ..record })
    }
}
