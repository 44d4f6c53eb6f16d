//! Blots out of a reply what differs from one run to the next, even on the same server.

use crate::support::value::Value;

pub fn mask(request: &[String], reply: &mut Value) {
    let word =
        |index: usize| request.get(index).map(|word| word.to_uppercase()).unwrap_or_default();
    let has = |keyword: &str| request.iter().any(|word| word.eq_ignore_ascii_case(keyword));
    if word(0).contains('Z') || word(0).starts_with("EVAL") {
        respell_scores(reply, word(0) == "ZSCAN");
    }
    match (&*word(0), &*word(1)) {
        ("XPENDING", _) if request.len() > 3 => {
            reply.items_mut().iter_mut().for_each(|pending| blur_age(&mut pending.items_mut()[2]));
        }
        ("XREADGROUP", _) if has("CLAIM") => mask_claimed(reply),
        ("XINFO" | "HELLO", _) => mask_fields(reply),

        ("TTL" | "PTTL" | "EXPIRETIME" | "PEXPIRETIME", _) => blur_time(reply),
        ("PUBSUB", "CHANNELS" | "SHARDCHANNELS") => reply.items_mut().sort(),
        ("SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER", _) => keep_shape(reply),
        _ => sort_unordered(request, reply),
    }
}

pub fn sort_unordered(request: &[String], reply: &mut Value) {
    let (items, width) = match request.first().map_or("", String::as_str) {
        "KEYS" | "HKEYS" | "HVALS" | "SMEMBERS" | "SINTER" | "SUNION" | "SDIFF" | "SPOP" => {
            (reply.items_mut(), 1)
        }
        "HGETALL" => (reply.items_mut(), 2),
        // Lua's tables have an order of their own.
        "EVAL" | "EVAL_RO" if request.contains(&"HGETALL".into()) => return keep_shape(reply),
        name @ ("HSCAN" | "SSCAN" | "ZSCAN") if reply.items().len() == 2 => {
            let has_values = name != "SSCAN" && !request.contains(&"NOVALUES".into());
            (reply.items_mut()[1].items_mut(), 1 + usize::from(has_values))
        }
        _ => return,
    };
    let mut groups: Vec<_> = items.chunks(width).map(<[Value]>::to_vec).collect();
    groups.sort();
    items.clone_from_slice(&groups.concat());
}

fn keep_shape(value: &mut Value) {
    match value {
        Value::Bulk(_, bytes) => bytes.clear(),
        Value::Line(line) if line.starts_with(',') => line.truncate(1),
        _ => value.items_mut().iter_mut().for_each(keep_shape),
    }
}

/// Keeps what a test can control: whether there is an age, and whether it is over a minute.
fn blur_age(value: &mut Value) {
    if let Ok(ms @ 0..) = value.text().parse::<i64>() {
        *value = Value::Line(if ms < 60_000 { ":fresh" } else { ":old" }.into());
    }
}

fn blur_time(value: &mut Value) {
    if let Ok(1..) = value.text().parse::<i64>() {
        *value = Value::Line(":time".into());
    }
}

/// Redis gives the date as a released entry's idle time, so none of these can be compared.
fn mask_claimed(value: &mut Value) {
    match value.items_mut() {
        [Value::Bulk(..), Value::Many(..), idle @ Value::Line(_), Value::Line(_)] => {
            *idle = Value::Line(":idle".into())
        }
        items => items.iter_mut().for_each(mask_claimed),
    }
}

fn mask_fields(value: &mut Value) {
    let mut name = String::new();
    for item in value.items_mut() {
        match &*name {
            "idle" | "inactive" => blur_age(item),
            "seen-time" | "active-time" => blur_time(item),
            "radix-tree-keys" | "radix-tree-nodes" | "id" | "modules" => {
                *item = Value::Line(":any".into())
            }
            "pending" => item
                .items_mut()
                .iter_mut()
                .for_each(|entry| blur_time(entry.items_mut().iter_mut().nth_back(1).unwrap())),
            _ => mask_fields(item),
        }
        name = if let Value::Bulk(..) = item { item.text() } else { String::new() };
    }
}

/// Redis keeps the sign of a zero in large sets only, and may spell a huge score, or any in
/// ZSCAN's reply, with more digits.
fn respell_scores(value: &mut Value, all: bool) {
    let number = if value.items().is_empty() { value.text().parse::<f64>().ok() } else { None };
    let Some(number) = number.filter(|number| all || *number == 0.0 || number.abs() > 1e17) else {
        return value.items_mut().iter_mut().for_each(|item| respell_scores(item, all));
    };
    match value {
        Value::Bulk(_, bytes) => *bytes = (number + 0.0).to_string().into(),
        Value::Line(line) if line.starts_with(',') => *line = format!(",{}", number + 0.0),
        _ => {}
    }
}
