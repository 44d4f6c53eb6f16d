//! Random requests, right and wrong, whose replies do not depend on the clock.
//!
//! A template's `{name}` stands for a word of that kind, `[...]` is left out half the time, and
//! `(a|b)` is one of the choices.

use crate::support::value::Value;
use fastrand::Rng;

/// IDs lie far in the future, so that `*` continues from the last one and never reads the clock.
const BASE_MS: u64 = 88_888_888_888_000;

pub const STREAMS: &[(u32, &str)] = &[
    (30, "XADD {key} {new-id} {fields}"),
    (
        6,
        "XADD {key} [NOMKSTREAM] [{references}] [(MAXLEN [=] {count}|MINID [=] {id})] {new-id} {fields}",
    ),
    (5, "XADD {key} (IDMP {producer} {message}|IDMPAUTO {producer}) * {fields}"),
    (2, "XLEN {key}"),
    (4, "XRANGE {key} {start} {end} [COUNT {count}]"),
    (3, "XREVRANGE {key} {end} {start} [COUNT {count}]"),
    (3, "XREAD [COUNT {count}] STREAMS ({key} {after}|{key} {key} {after} {after})"),
    (1, "XREAD [COUNT {count}] BLOCK 0 STREAMS ({key} {after}|{key} {key} $ {after})"),
    (12, "XREADGROUP GROUP {group} {consumer} [COUNT {count}] ([NOACK]||) STREAMS {key} >"),
    (
        4,
        "XREADGROUP GROUP {group} {consumer} [COUNT {count}] STREAMS ({key} {history}|{key} {key} {history} {history})",
    ),
    (
        4,
        "XREADGROUP GROUP {group} {consumer} [COUNT {count}] CLAIM {min-idle} [NOACK] STREAMS {key} (>|>|{history})",
    ),
    (
        2,
        "XREADGROUP GROUP {group} {consumer} [COUNT {count}] BLOCK 0 STREAMS ({key} >|{key} {key} > >)",
    ),
    (6, "XACK {key} {group} {ids}"),
    (
        4,
        "XNACK {key} {group} (SILENT|FAIL|FATAL) IDS {counted-ids} ([RETRYCOUNT {count}]|) [FORCE]",
    ),
    (2, "XPENDING {key} {group}"),
    (4, "XPENDING {key} {group} [IDLE {min-idle}] {start} {end} {count} [{consumer}]"),
    (
        5,
        "XCLAIM {key} {group} {consumer} {min-idle} {ids} (|IDLE 7200000|TIME 1000000|TIME -5) [RETRYCOUNT {count}] [FORCE] [JUSTID] (|||LASTID {id})",
    ),
    (4, "XAUTOCLAIM {key} {group} {consumer} {min-idle} {start} [COUNT {count}] [JUSTID]"),
    (3, "XDEL {key} {ids}"),
    (3, "XDELEX {key} [{references}] IDS {counted-ids}"),
    (3, "XACKDEL {key} {group} [{references}] IDS {counted-ids}"),
    (2, "XTRIM {key} (MAXLEN [=] {count}|MINID [=] {id}) [{references}]"),
    (1, "XSETID {key} ({id}|{high-id}) [ENTRIESADDED ({count}|1000)] [MAXDELETEDID {id}]"),
    (1, "XCFGSET {key} [IDMP-DURATION (100|5000)] [IDMP-MAXSIZE {count}]"),
    (2, "XIDMPRECORD {key} {producer} {message} {id}"),
    (5, "XGROUP CREATE {key} {group} (0|$|{id}) [MKSTREAM] (||ENTRIESREAD {count})"),
    (1, "XGROUP SETID {key} {group} (0|$|{id}) [ENTRIESREAD {count}]"),
    (
        1,
        "XGROUP (CREATECONSUMER {key} {group} {consumer}|DELCONSUMER {key} {group} {consumer}|DESTROY {key} {group})",
    ),
    (5, "XINFO (STREAM {key} [FULL [COUNT {count}]]|GROUPS {key}|CONSUMERS {key} {group})"),
];

pub const KEYS: &[(u32, &str)] = &[
    (1, "(DEL {key}|UNLINK {key} {key}|RENAME {key} {key}|RENAMENX {key} {key}|MOVE {key} {db})"),
    (1, "COPY {key} {key} [DB {db}] [REPLACE]"),
    (1, "(EXISTS {key} {key}|TOUCH {key}|TYPE {key}|DBSIZE|KEYS {pattern}|KEYS *)"),
    (
        1,
        "(EXPIRE|PEXPIRE|EXPIREAT|PEXPIREAT) {key} (-1|999999999999999|999999999999999|5999999999999999) [(NX|XX|GT|LT)]",
    ),
    (1, "(TTL|PTTL|EXPIRETIME|PEXPIRETIME|PERSIST) {key}"),
    (1, "(SELECT 0|SELECT 0|SELECT 0|SELECT {db}|SWAPDB {db} {db}|PING|ECHO {message}|FLUSHDB)"),
];

pub const TRANSACTIONS: &[(u32, &str)] =
    &[(2, "MULTI"), (6, "EXEC"), (1, "(DISCARD|UNWATCH)"), (4, "WATCH {key}")];

pub const PUBSUB: &[(u32, &str)] = &[
    (6, "(SUBSCRIBE|SSUBSCRIBE) {channel} [{channel}]"),
    (6, "PSUBSCRIBE {pattern} [{pattern}]"),
    (6, "(UNSUBSCRIBE|SUNSUBSCRIBE) [{channel} [{channel}]]"),
    (4, "PUNSUBSCRIBE [{pattern}]"),
    (30, "(PUBLISH|PUBLISH|SPUBLISH) {channel} {message}"),
    (
        6,
        "PUBSUB ((CHANNELS|SHARDCHANNELS) [{pattern}]|(NUMSUB|SHARDNUMSUB) [{channel} {channel}]|NUMPAT)",
    ),
    (4, "(PING [{message}]|RESET|HELLO 2|HELLO 3|HELLO 3)"),
];

pub const KEY_NAMES: [&str; 3] = ["s", "t", "u"];

const JUNK: &[&str] = &[
    "",
    "0",
    "1",
    "-1",
    "x",
    "-",
    "+",
    "$",
    ">",
    "=",
    "(",
    "0-0",
    "1-",
    "1-1-1",
    "(0-0",
    "1.5",
    "007",
    "9223372036854775807",
    "9223372036854775808",
    "18446744073709551616",
    "COUNT",
    "count",
    "STREAMS",
    "IDS",
    "LIMIT",
    "MAXLEN",
    "ACKED",
    "FORCE",
    "IDLE",
    "MKSTREAM",
    "FULL",
    "GROUP",
    "NOACK",
    "IDMP",
    "a\r\nb",
];

pub struct Generator {
    pub random: Rng,
    templates: Vec<(u32, &'static str)>,
    /// The key that the last request named, and the IDs that each key was given.
    key: usize,
    ids: [Vec<String>; 3],
    ms: u64,
}

impl Generator {
    pub fn new(seed: u64, families: &[&[(u32, &'static str)]]) -> Self {
        Self {
            random: Rng::with_seed(seed),
            templates: families.concat(),
            key: 0,
            ids: Default::default(),
            ms: BASE_MS,
        }
    }

    /// One request, with any that must come before it.
    pub fn requests(&mut self) -> Vec<Vec<String>> {
        if self.templates[0] == STREAMS[0] && self.random.u16(..400) == 0 {
            // Enough to fill blocks, and the chunks of a pending list.
            let entry = ["XADD", "s", &format!("{}-*", self.ms), "f", "burst"].map(String::from);
            self.key = 0;
            return vec![entry.into(); 300];
        }
        let mut pick =
            self.random.u32(..self.templates.iter().map(|(weight, _)| weight).sum::<u32>());
        let mut templates = self.templates.iter();
        let (_, template) = templates
            .find(|(weight, _)| pick.checked_sub(*weight).map(|rest| pick = rest).is_none())
            .unwrap();
        let mut request = Vec::new();
        self.expand(template, &mut request);
        if self.random.u8(..8) == 0 {
            self.spoil(&mut request);
        }
        if depends_on_timing(&request) {
            return self.requests();
        }
        if request[0] == "XADD" && request.len() > 2 && request[2..].contains(&"*".into()) {
            let leap = ["XADD", &request[1], &format!("{}-*", BASE_MS), "f", "leap"]
                .map(String::from)
                .into();
            return vec![leap, request];
        }
        vec![request]
    }

    /// Remembers new IDs, so that later requests name entries that exist.
    pub fn observe(&mut self, request: &[String], reply: &Value) {
        if request[0] == "XADD" && matches!(reply, Value::Bulk(..)) {
            self.ids[self.key].push(reply.text());
        }
    }

    fn expand(&mut self, template: &str, request: &mut Vec<String>) {
        for part in
            split_outside_brackets(template, ' ').into_iter().filter(|part| !part.is_empty())
        {
            let inner = part.get(1..part.len() - 1).unwrap_or_default();
            match part.as_bytes()[0] {
                b'[' if self.random.bool() => {}
                b'[' => self.expand(inner, request),
                b'(' => {
                    let choice = self.random.choice(split_outside_brackets(inner, '|')).unwrap();
                    self.expand(choice, request);
                }
                b'{' => self.fill(inner, request),
                _ => request.push(part.into()),
            }
        }
    }

    fn fill(&mut self, kind: &str, request: &mut Vec<String>) {
        let template = match kind {
            "key" => {
                self.key = *self.random.choice(&[0, 0, 0, 0, 1, 1, 2]).unwrap();
                KEY_NAMES[self.key]
            }
            "group" => "(g|g|g|h)",
            "consumer" => "(ann|bob|cy)",
            "producer" => "(p|q)",
            "message" => "(m1|m2|m3|m4|m5)",
            "references" => "(KEEPREF|DELREF|ACKED|ACKED)",
            "fields" => "(f 1|f 1|f 2|f 1 g 2|g 2 f 1|other {message}|f {long})",
            "count" => "(0|1|1|2|2|3|5|8|20|200)",
            "db" => "(0|0|1)",
            "min-idle" => "(0|0|3600000)",
            "new-id" => "({high-id}|{high-id}|{high-id}|*|{id})",
            "ids" => "{id} [{id}] [{id}]",
            "counted-ids" => "(1 {id}|2 {id} {id}|3 {id} {id} {id})",
            "after" => "(0|$|+|{id})",
            "history" => "(0|0|{id})",
            "start" | "end" if self.random.u8(..6) == 0 => {
                return request.push(format!("({}", self.id()));
            }
            "start" => "(-|-|{id})",
            "end" => "(+|+|{id})",
            "id" => return request.push(self.id()),
            "high-id" => {
                self.ms += self.random.u64(..3);
                let seq = *self.random.choice(&["-*", "-*", "-5", ""]).unwrap();
                return request.push(format!("{}{seq}", self.ms));
            }
            "long" => return request.push("x".repeat(self.random.usize(..600))),
            "channel" => return request.push(self.word("aab.", 3)),
            "pattern" => return request.push(self.word(r"aaabs.****?[]^-\", 5)),
            _ => panic!("no words of the kind {kind}"),
        };
        self.expand(template, request);
    }

    fn id(&mut self) -> String {
        let (ids, reach) =
            (&self.ids[self.key], *self.random.choice(&[3, 8, 8, 30, 1000]).unwrap());
        match ids.iter().nth_back(self.random.usize(..reach.min(ids.len() + 1))) {
            Some(id) if self.random.u8(..10) > 0 => id.clone(),
            _ => (self.ms + 1 - self.random.u64(..6)).to_string(),
        }
    }

    fn word(&mut self, alphabet: &str, max_len: usize) -> String {
        (0..self.random.usize(..=max_len))
            .map(|_| char::from(*self.random.choice(alphabet.as_bytes()).unwrap()))
            .collect()
    }

    fn spoil(&mut self, request: &mut Vec<String>) {
        let (at, other) =
            (self.random.usize(1..=request.len()), self.random.usize(1..request.len().max(2)));
        let junk = (*self.random.choice(JUNK).unwrap()).to_owned();
        match self.random.u8(..6) {
            0 => request.truncate(at),
            _ if at == request.len() => request.push(junk),
            1 => request.insert(at, junk),
            2 => drop(request.remove(at)),
            3 => request.swap(at, other),
            _ => request[at] = junk,
        }
    }
}

/// Short timeouts and idle times, and IDs low enough for the clock to pass.
fn depends_on_timing(request: &[String]) -> bool {
    let is_short =
        |word: &String| word.parse().is_ok_and(|number: u64| (1..1_000_000).contains(&number));
    let is_short_at = |index| request.get(index).is_some_and(is_short);
    request.windows(2).any(|pair| {
        matches!(&*pair[0], "BLOCK" | "IDLE" | "CLAIM" | "IDMP-DURATION") && is_short(&pair[1])
    }) || (request[0].ends_with("CLAIM") && is_short_at(4))
        || (request[0].contains("EXPIRE") && is_short_at(2))
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        c == separator && depth == 0
    };
    text.split(is_separator).collect()
}
