//! `aeddy timeline`: a trace as one web page that needs nothing else.

use serde_json::{Value, json};
use std::error::Error;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// Returns where the page is.
pub fn convert(arguments: &[OsString]) -> Result<PathBuf, Box<dyn Error>> {
    let (trace, page) = match arguments {
        [trace] => (Path::new(trace), Path::new(trace).with_extension("html")),
        [trace, page] => (Path::new(trace), page.into()),
        _ => return Err("usage: aeddy timeline TRACE [PAGE]".into()),
    };
    let about = |path: &Path, error: &dyn Error| format!("{}: {error}", path.display());
    let text = fs::read_to_string(trace).map_err(|error| about(trace, &error))?;
    if fs::canonicalize(&page).ok() == fs::canonicalize(trace).ok() {
        return Err(format!("{} would be overwritten: name another page", trace.display()).into());
    }
    let not_a_trace = |why: &dyn std::fmt::Display| {
        format!("{} is not a --loop-trace file: {why}", trace.display())
    };
    let events: Vec<Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| not_a_trace(&error))?;
    let rows: Option<Vec<_>> = events.iter().map(row).collect();
    let rows =
        rows.filter(|rows| !rows.is_empty()).ok_or_else(|| not_a_trace(&"it holds no turns"))?;

    // With no `<`, nothing in a name can end the element that holds the data.
    let data = Value::from(rows).to_string().replace('<', "\\u003c");
    fs::write(&page, include_str!("page.html").replace("EVENTS", &data))
        .map_err(|error| about(&page, &error))?;
    Ok(page)
}

fn row(event: &Value) -> Option<Value> {
    let (turn, start, duration) =
        (event["args"]["turn"].as_u64()?, event["ts"].as_f64()?, event["dur"].as_f64()?);
    Some(json!([turn, event["cat"].as_str()?, event["name"].as_str()?, start, duration]))
}
