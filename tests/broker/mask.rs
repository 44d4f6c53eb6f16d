//! Blots out of a reply what differs from one run to the next, even on the same server.

use crate::support::value::Value;

pub fn mask(request: &[String], reply: &mut Value) {
    let word =
        |index: usize| request.get(index).map(|word| word.to_uppercase()).unwrap_or_default();
    let has = |keyword: &str| request.iter().any(|word| word.eq_ignore_ascii_case(keyword));
    match (&*word(0), &*word(1)) {
        ("XPENDING", _) if request.len() > 3 => {
            reply.items_mut().iter_mut().for_each(|pending| blur_age(&mut pending.items_mut()[2]));
        }
        ("XREADGROUP", _) if has("CLAIM") => mask_claimed(reply),
        ("XINFO" | "HELLO", _) => mask_fields(reply),

        ("TTL" | "PTTL" | "EXPIRETIME" | "PEXPIRETIME", _) => blur_time(reply),
        ("KEYS", _) | ("PUBSUB", "CHANNELS" | "SHARDCHANNELS") => reply.items_mut().sort(),
        _ => {}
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
