//! Random requests, right and wrong, whose replies do not depend on the clock.
//!
//! A template's `{name}` stands for a word of that kind, `[...]` is left out half the time, and
//! `(a|b)` is one of the choices.

use crate::support::value::Value;
use crate::templates::{ALL_TYPES, STREAMS, Templates};
use fastrand::Rng;

/// IDs lie far in the future, so that `*` continues from the last one and never reads the clock.
const BASE_MS: u64 = 88_888_888_888_000;

const STREAM_KEYS: [&str; 3] = ["s", "t", "u"];
/// Two each for strings, lists, hashes, sets and sorted sets.
const OTHER_KEYS: [&str; 10] = ["a", "b", "l", "m", "h", "i", "p", "q", "y", "z"];

const SCRIPTS: [&str; 3] = [
    "return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))",
    "redis.setresp(3) return redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 2))",
    "redis.call('INCR', 'b') redis.call('SELECT', 1) return {redis.pcall(ARGV[1], KEYS[1], unpack(ARGV, 2))}",
];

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
    "nan",
    "1e999",
    "-9223372036854775808",
    "NX",
    "REV",
    "WITHSCORES",
];

pub struct Generator {
    pub random: Rng,
    templates: Vec<(u32, &'static str)>,
    /// The key that the last request named, and the IDs that each key was given.
    key: usize,
    ids: [Vec<String>; 3],
    ms: u64,
    has_other_types: bool,
}

impl Generator {
    pub fn new(seed: u64, families: &[Templates]) -> Self {
        Self {
            random: Rng::with_seed(seed),
            templates: families.concat(),
            key: 0,
            ids: Default::default(),
            ms: BASE_MS,
            has_other_types: families.iter().any(|family| ALL_TYPES.contains(family)),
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
            "key" if self.has_other_types && self.random.bool() => {
                self.random.choice(OTHER_KEYS).unwrap()
            }
            "string" | "list" | "hash" | "set" | "sorted" if self.random.u8(..16) == 0 => "{key}",
            "string" => "(a|a|b)",
            "list" => "(l|l|m)",
            "hash" => "(h|h|i)",
            "set" => "(p|p|q)",
            "sorted" => "(z|z|y)",
            "name" => "(a|b|h|aa|ab|1|2|3|10|-4|{long})",
            "value" if self.random.u8(..20) == 0 => return request.push(String::new()),
            "value" => "({name}|{name}|{integer}|{score}|abracadabra|barbara)",
            "index" => "(0|0|1|2|3|7|30|-1|-1|-2|-3|-9|-150|200)",
            "integer" => "({index}|{index}|{index}|255|9223372036854775806|-9223372036854775808)",
            "score" => "(0|1|1|2|3|-1|1.5|-0.25|0.1|1e3|5e17|1e300|inf|-inf)",
            "bound" | "edge" => {
                let (starts, word) = match kind {
                    "bound" => (["", "", "("], "({score}|-inf|+inf)"),
                    _ if self.random.u8(..3) == 0 => return self.expand("(-|+)", request),
                    _ => (["[", "[", "("], "{name}"),
                };
                self.expand(word, request);
                return request
                    .last_mut()
                    .unwrap()
                    .insert_str(0, self.random.choice(starts).unwrap());
            }
            "limit" => "LIMIT {index} {index}",
            "side" => "(LEFT|RIGHT)",
            "timeout" => "(0|3600.5)",
            "expiry" => "((EX|PX) (7200000|7200000|0)|(EXAT|PXAT) (1000000|5999999999999999))",
            "bits" => "(u1|u4|u8|u63|i1|i5|i16|i64) ({count}|#1|#3)",
            "bitfield" => "(GET {bits}|[OVERFLOW (WRAP|SAT|FAIL)] (SET|INCRBY) {bits} {integer})",
            "many" | "many-pairs" => {
                let prefix = self.random.choice(["", "m"]).unwrap();
                for _ in 0..self.random.usize(1..400) {
                    request
                        .extend((kind == "many-pairs").then(|| self.random.u8(..50).to_string()));
                    request.push(format!("{prefix}{}", self.random.u16(..700)));
                }
                return;
            }
            "script" => return request.push(self.random.choice(SCRIPTS).unwrap().into()),
            "key" => {
                self.key = *self.random.choice(&[0, 0, 0, 0, 1, 1, 2]).unwrap();
                STREAM_KEYS[self.key]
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
    let is_brief = |word: Option<&String>| {
        word.and_then(|word| word.parse().ok())
            .is_some_and(|seconds: f64| seconds > 0.0 && seconds < 999.0)
    };
    let is_short_at = |index| request.get(index).is_some_and(is_short);
    request.windows(2).any(|pair| {
        matches!(&*pair[0], "BLOCK" | "IDLE" | "CLAIM" | "IDMP-DURATION" | "EX" | "PX")
            && is_short(&pair[1])
    }) || (request[0].ends_with("SETEX") && is_short_at(2))
        || (request[0].starts_with("B") && request[0].contains("MPOP") && is_brief(request.get(1)))
        || (matches!(&request[0].as_bytes()[..2], b"BL" | b"BR" | b"BZ")
            && !request[0].contains("MPOP")
            && is_brief(request.last()))
        || (request[0].ends_with("CLAIM") && is_short_at(4))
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
