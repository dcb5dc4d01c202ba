//! A trace in Chrome's JSON format: a track for each thread's calls, and one for the work of each GPU's stream.

use std::collections::HashMap;
use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::Renderer;
use super::record::{Event, Record, Work};
use crate::output::readable_name;

/// Tracks are numbered like threads, and Linux numbers its threads below this.
const FIRST_STREAM_TRACK: usize = 1 << 22;
const OPENING: &str = "{\"traceEvents\":[";

#[derive(Default)]
pub struct Chrome {
    has_begun: bool,
    /// By process and name.
    tracks: HashMap<(u32, String), usize>,
}

impl Chrome {
    fn push(&mut self, out: &mut dyn Write, event: &Value) -> io::Result<()> {
        let before = if std::mem::replace(&mut self.has_begun, true) { "," } else { OPENING };
        write!(out, "{before}\n{event}")
    }

    fn track(&mut self, out: &mut dyn Write, pid: u32, work: &Work) -> io::Result<usize> {
        let name = format!("GPU {} stream {}", work.device, work.stream);
        let unused = FIRST_STREAM_TRACK + self.tracks.len();
        let track = *self.tracks.entry((pid, name.clone())).or_insert(unused);
        if track == unused {
            self.push(
                out,
                &json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": track, "args": { "name": name } }),
            )?;
        }
        Ok(track)
    }
}

impl Renderer for Chrome {
    fn write(&mut self, out: &mut dyn Write, record: &Record) -> io::Result<()> {
        let (category, name, track, details) = match &record.event {
            Event::Work { gpu } => {
                (&*gpu.kind, &readable_name(&gpu.name), self.track(out, record.pid, gpu)?, json!(gpu))
            }
            Event::Start { tid, started } => ("call", started, *tid as usize, json!({ "result": "did not return" })),
            Event::Call { tid, call, hip, kernel } => {
                let arguments: Map<_, _> = call.args.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
                let hip: Vec<_> = hip.iter().map(ToString::to_string).collect();
                let mut details = json!({ "arguments": arguments, "result": call.result, "hip": hip });
                if kernel.is_some() {
                    details["kernel"] = json!(kernel);
                }
                ("call", &call.name, *tid as usize, details)
            }
        };
        let [start, duration] = [record.start_ns, record.duration_ns].map(|nanoseconds| nanoseconds as f64 / 1e3);
        let event = json!({
            "ph": "X", "cat": category, "name": name, "pid": record.pid, "tid": track,
            "ts": start, "dur": duration, "args": details,
        });
        self.push(out, &event)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}\n]}}", if self.has_begun { "" } else { OPENING })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(kernels: &[(&str, &str)]) -> Value {
        let (mut chrome, mut out) = (Chrome::default(), Vec::new());
        for (name, stream) in kernels {
            let gpu = json!({ "kind": "copy", "name": name, "device": 0, "stream": stream });
            let record = json!({ "pid": 7, "start_ns": 1500, "duration_ns": 250, "gpu": gpu });
            chrome.write(&mut out, &serde_json::from_value(record).unwrap()).unwrap();
        }
        chrome.finish(&mut out).unwrap();
        serde_json::from_slice::<Value>(&out).unwrap()["traceEvents"].take()
    }

    #[test]
    fn each_stream_has_one_named_track() {
        let events = render(&[("a", "0x1"), ("b", "0x2"), ("c\"}],\n\u{e9}", "0x1")]);
        assert_eq!([&events[0]["args"]["name"], &events[2]["args"]["name"]], ["GPU 0 stream 0x1", "GPU 0 stream 0x2"]);
        assert!(events[4]["tid"] == events[0]["tid"] && events[3]["tid"] != events[0]["tid"]);
        assert_eq!((&events[4]["name"], &events[4]["ts"]), (&json!("c\"}],\n\u{e9}"), &json!(1.5)));
    }

    #[test]
    fn an_empty_trace_is_valid() {
        assert_eq!(render(&[]), json!([]));
    }
}
