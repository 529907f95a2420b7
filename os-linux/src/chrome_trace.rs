//! Recordings in Chrome's trace format, which Perfetto opens.

use std::collections::BTreeMap;
use std::io::{self, Write};

use aqueduct_core::{Recording, SpanKind};
use serde_json::json;

/// The environment variable that tells the HSA library where to save a trace.
pub const VARIABLE: &str = "AQUEDUCT_TRACE";

/// A note for the user, if the recording is incomplete.
pub fn shortfall(Recording { lost, .. }: &Recording) -> Option<String> {
    (*lost > 0)
        .then(|| format!("note: the trace lacks {lost} spans that were unfinished or too many"))
}

/// Writes the spans, with one track for the host and one for each queue.
pub fn write(recording: Recording, file: &mut dyn Write) -> io::Result<()> {
    let mut spans = recording.spans;
    spans.sort_by_key(|span| span.ns.start);
    let origin_ns = spans.first().map_or(0, |span| span.ns.start);
    let microseconds = |ns: u64| ns as f64 / 1e3;
    let mut tracks = BTreeMap::new();
    let process =
        json!({"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "aqueduct"}});
    write!(file, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{process}")?;
    for span in spans {
        let next = tracks.len() + 1;
        let track = *tracks.entry(span.queue).or_insert(next);
        if track == next {
            let name = match span.queue {
                Some((device, queue)) => format!("GPU {device}, queue {queue}"),
                None => "host".to_owned(),
            };
            let args = json!({ "name": name });
            let event =
                json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": args});
            write!(file, ",\n{event}")?;
        }
        let event = json!({
            "ph": "X",
            "name": span.name.as_str(),
            "cat": match span.kind {
                SpanKind::Host => "host",
                SpanKind::Dispatch => "dispatch",
                SpanKind::Transfer => "copy",
            },
            "pid": 1,
            "tid": track,
            "ts": microseconds(span.ns.start - origin_ns),
            "dur": microseconds(span.ns.end.saturating_sub(span.ns.start)),
        });
        write!(file, ",\n{event}")?;
    }
    writeln!(file, "\n]}}")
}
