//! `--trace`: a recording in Chrome's trace format, which Perfetto opens.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use aqueduct_linux::{Recording, Span, SpanKind};
use serde_json::json;

use crate::files::Outputs;

#[derive(clap::Args)]
pub struct TraceOption {
    /// Save a time line of calls, kernels and copies, for Perfetto or chrome://tracing
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
}

impl TraceOption {
    pub fn path(&self) -> Option<&Path> {
        self.trace.as_deref()
    }

    /// Adds the trace to `outputs`, if there is one.
    pub fn stage(&self, recording: Option<Recording>, outputs: &mut Outputs) -> Result<()> {
        let Some((path, mut recording)) = self.path().zip(recording) else { return Ok(()) };
        if recording.lost > 0 {
            let lost = recording.lost;
            crate::tell(format_args!(
                "note: the trace lacks {lost} spans that were unfinished or too many"
            ));
        }
        recording.spans.sort_by_key(|span| span.ns.start);
        outputs.stage(path, |file| write(&recording.spans, file))
    }
}

/// Writes sorted spans, with one track for the host and one for each queue.
fn write(spans: &[Span], file: &mut dyn Write) -> io::Result<()> {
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
