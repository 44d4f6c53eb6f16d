//! What the survey sends.
//!
//! `{n}` is the size, `{bytes}` a string that long, and `{64}` one of 64 bytes. `{i}` counts from 1,
//! and a line of the setup that has it is sent `n` times. `{any}` is the numbers up to `n`, shuffled.

type Lines = &'static [&'static str];

pub struct Case {
    pub name: &'static str,
    pub n: usize,
    pub setup: Lines,
    /// What each of `n` other clients sends beforehand.
    pub crowd: Option<&'static str>,
    /// What is timed, as one operation.
    pub step: Lines,
    /// For a step that uses up what the setup has made.
    pub most_steps: Option<fn(usize) -> usize>,
    pub stands_for_family: bool,
}

const fn case(name: &'static str, n: usize, setup: Lines, step: Lines) -> Case {
    Case { name, n, setup, crowd: None, step, most_steps: None, stands_for_family: false }
}

impl Case {
    const fn draining(self) -> Self {
        Self { most_steps: Some(|n| n), ..self }
    }

    const fn at_most(self, most_steps: fn(usize) -> usize) -> Self {
        Self { most_steps: Some(most_steps), ..self }
    }

    const fn amid(self, crowd: &'static str) -> Self {
        Self { crowd: Some(crowd), ..self }
    }

    const fn everywhere(self) -> Self {
        Self { stands_for_family: true, ..self }
    }
}

const ENTRIES: &str = "XADD k {i} type job body {64}";
const GROUP: &str = "XGROUP CREATE k g 0 MKSTREAM";
const UNREAD: Lines = &[GROUP, ENTRIES];
const PENDING: Lines = &[GROUP, ENTRIES, "XREADGROUP GROUP g w{i} COUNT 1 STREAMS k >"];
const LIST: Lines = &["RPUSH k e{i}"];
const HASH: Lines = &["HSET k f{i} value-{i}"];
const SETS: Lines = &["SADD k m{i}", "SADD k2 m{i}0"];
const SORTED: Lines = &["ZADD k {i}.5 m{i}", "ZADD k2 {i} m{i}0"];
const BITS: Lines = &["SET k {bytes}", "SET k2 {bytes}"];

#[rustfmt::skip]
pub static CASES: &[Case] = &[
    case("XADD, n bytes", 1, &[], &["XADD k * f {bytes}"]).everywhere(),
    case("XADD MAXLEN 10, n bytes", 100_000, &[], &["XADD k MAXLEN 10 * f {bytes}"]),
    case("XADD, n field names", 1000, &[], &["XADD k * f{any} v g{i} {64}"]),
    case("XADD, n streams", 10_000, &["XADD k{i} * f {64}"], &["XADD k{any} * f {64}"]),
    case("XADD MAXLEN n", 10_000, UNREAD, &["XADD k MAXLEN {n} * type job body {64}"]),
    case("XADD IDMP, n producers", 1000, &[], &["XADD k IDMP p{any} m{i} * f v"]),
    case("XRANGE COUNT 10, of n", 10_000, UNREAD, &["XRANGE k {any} + COUNT 10"]).everywhere(),
    case("XREVRANGE COUNT 1, of n", 10_000, UNREAD, &["XREVRANGE k {any} - COUNT 1"]),
    case("XRANGE of an entry of n bytes", 100_000, &["XADD k * f {bytes}"], &["XRANGE k - +"]),
    case("XREAD COUNT 1, of n", 10_000, UNREAD, &["XREAD COUNT 1 STREAMS k {any}"]),
    case("XREADGROUP COUNT 1 and XACK, of n", 10_000, UNREAD, &["XREADGROUP GROUP g w COUNT 1 STREAMS k >", "XACK k g {i}"]).draining().everywhere(),
    case("XACK in random order, n pending", 10_000, PENDING, &["XACK k g {any}"]).draining(),
    case("one stuck entry under n acknowledged", 100_000,
        &[GROUP, ENTRIES, "XREADGROUP GROUP g w STREAMS k >", "XACK k g {i}", "XCLAIM k g w 0 1 FORCE"],
        &["XADD k * f v", "XREADGROUP GROUP g w NOACK STREAMS k >", "XPENDING k g", "XTRIM k MAXLEN ~ {n} ACKED"]),
    case("XAUTOCLAIM COUNT 10, n pending", 10_000, PENDING, &["XAUTOCLAIM k g w 0 {any} COUNT 10"]),
    case("XAUTOCLAIM of none, n pending", 100_000, &[GROUP, ENTRIES, "XREADGROUP GROUP g w STREAMS k >"], &["XAUTOCLAIM k g w 9999999 {any}"]),
    case("XPENDING 10, n pending", 10_000, PENDING, &["XPENDING k g {any} + 10", "XPENDING k g - + 10 w{any}"]),
    case("XCLAIM, n pending", 10_000, PENDING, &["XCLAIM k g w 0 {any}"]),
    case("XNACK, n pending", 10_000, PENDING, &["XNACK k g FAIL IDS 1 {any}"]),
    case("XDEL in random order, of n", 10_000, UNREAD, &["XDEL k {any}"]).draining(),
    case("XACKDEL, n pending", 10_000, PENDING, &["XACKDEL k g IDS 1 {i}"]).draining(),
    case("XINFO STREAM and GROUPS, of n", 10_000, UNREAD, &["XINFO STREAM k", "XINFO GROUPS k"]),
    case("XADD for one of n blocked workers", 1000, &[GROUP], &["XADD k * f v"]).amid("XREADGROUP GROUP g w{i} BLOCK 0 STREAMS k >").draining(),
    case("XADD for all of n blocked readers", 1000, &[], &["XADD k * f v"]).amid("XREAD BLOCK 0 STREAMS k $").at_most(|_| 1),

    case("PUBLISH to nobody, n bytes", 10, &[], &["PUBLISH c{i} {bytes}"]).everywhere(),
    case("SUBSCRIBE and UNSUBSCRIBE, n others", 1000, &[], &["SUBSCRIBE c", "UNSUBSCRIBE c"]).amid("SUBSCRIBE c"),
    case("PUBLISH, n patterns open at both ends", 1000, &[], &["PUBLISH a.u{any}.b {64}"]).amid("PSUBSCRIBE *.t{i}.*"),

    case("SET and GET, n keys", 10_000, &["SET k{i} {64}"], &["SET k{any} {64}", "GET k{i}"]).everywhere(),
    case("SET EX, TTL and DEL, n keys", 100_000, &["SET k{i} v EX 1000"], &["DEL k{any}", "SET k{any} v EX 1000", "TTL k{i}"]),
    case("SET, n bytes", 100_000, &[], &["SET k {bytes}"]),
    case("GET, n bytes", 100_000, &["SET k {bytes}"], &["GET k"]),
    case("INCR and APPEND, n keys", 1000, &[], &["INCR k{any}", "APPEND a{any} hello"]),
    case("INCRBYFLOAT, n keys", 1000, &[], &["INCRBYFLOAT k{any} 0.123"]),
    case("SCAN COUNT 100 and RENAME, n keys", 10_000, &["SET k{i} v"], &["SCAN 0 COUNT 100", "RENAME k{any} new", "RENAME new k{any}"]),
    case("DUMP and COPY, n elements", 1000, LIST, &["DUMP k", "COPY k k2 REPLACE"]),
    case("SETBIT and BITFIELD, n bytes", 10_000, BITS, &["SETBIT k {any} 1", "BITFIELD k INCRBY i32 {any} 1"]),
    case("BITCOUNT, n bytes", 100_000, BITS, &["BITCOUNT k"]),
    case("BITOP, n bytes", 100_000, BITS, &["BITOP AND d k k2"]),

    case("LPUSH and RPOP, of n", 10_000, LIST, &["LPUSH k {64}", "RPOP k"]).everywhere(),
    case("LPUSH and LPOP, n bytes", 1000, &[], &["LPUSH k {bytes}", "LPUSH k {bytes}", "LPOP k"]),
    case("LMOVE, LINDEX and LSET, of n", 10_000, LIST, &["LMOVE k k LEFT RIGHT", "LINDEX k -{any}", "LSET k -{any} v"]),
    case("LRANGE and LREM of all n", 1000, LIST, &["LRANGE k 0 -1", "LREM k 0 none"]),
    case("SORT ALPHA of all n", 1000, LIST, &["SORT k ALPHA"]),
    case("RPUSH for one of n blocked workers", 1000, &[], &["RPUSH k {64}"]).amid("BLPOP k 0").draining(),

    case("HSET and HGET, of n", 100, HASH, &["HSET k f{any} v{i}", "HGET k f{any}"]).everywhere(),
    case("HSET and HDEL, of n", 10_000, HASH, &["HDEL k f{any}", "HSET k f{any} v"]),
    case("HGETALL of all n", 100, HASH, &["HGETALL k"]),

    case("SADD, SISMEMBER and SPOP, of n", 10_000, SETS, &["SADD k n{i}", "SISMEMBER k m{any}", "SPOP k"]).everywhere(),
    case("SINTER, SDIFF and SUNIONSTORE of all n", 1000, SETS, &["SINTER k k2", "SDIFF k k2", "SUNIONSTORE d k k2"]),
    case("SUNIONSTORE of all n integers", 40, &["SADD k {i}"], &["SUNIONSTORE d k k"]),

    case("ZADD and ZPOPMIN, of n", 10_000, SORTED, &["ZADD k {any} n{i}", "ZPOPMIN k"]).everywhere(),
    case("ZINCRBY and ZRANK, of n", 10_000, SORTED, &["ZINCRBY k 99.5 m{any}", "ZRANK k m{any}"]),
    case("ZRANGE BYSCORE LIMIT 10, of n", 10_000, SORTED, &["ZRANGE k {any} +inf BYSCORE LIMIT 0 10 WITHSCORES"]),
    case("ZUNIONSTORE and ZINTERSTORE of all n", 1000, SORTED, &["ZUNIONSTORE d 2 k k2", "ZINTERSTORE d 2 k k2"]),

    case("Lua: a loop of n", 100, &[], &["EVAL 'local x = 0 for i = 1, {n} do x = x + i end return x' 0"]),
    case("Lua: n calls", 10, &[], &[r#"EVAL 'for i = 1, {n} do redis.call("HSET", KEYS[1], i, ARGV[1]) end' 1 k v"#]),
    case("Lua: a reply of n", 100, LIST, &[r#"EVAL 'return redis.call("LRANGE", KEYS[1], 0, -1)' 1 k"#]),
    case("Lua: n errors caught", 1, &[], &[r#"EVAL 'for i = 1, {n} do pcall(redis.call, "nope") end' 0"#]),
    case("Lua: table.insert, n times", 100, &[], &["EVAL 'local t = {} for i = 1, {n} do table.insert(t, i) end' 0"]),
    case("Lua: string.find, n times", 100, &[], &[r#"EVAL 'for i = 1, {n} do string.find("hello", "l+") end' 0"#]),
    case("Lua: bit.bxor, n times", 100, &[], &["EVAL 'local x = 0 for i = 1, {n} do x = bit.bxor(x, i) end' 0"]),
    case("Lua: cjson both ways, n times", 1, &[],
        &[r#"EVAL 'for i = 1, {n} do cjson.encode(cjson.decode(ARGV[1])) end' 0 '{"a":1,"name":"resize","tags":["x","y"],"o":{"p":1.5,"q":null}}'"#]),
    case("Lua: cmsgpack both ways, n times", 1, &[], &[r#"EVAL 'for i = 1, {n} do cmsgpack.unpack(cmsgpack.pack({a = 1, name = "resize", t = {1, 2, 3}})) end' 0"#]),
];
