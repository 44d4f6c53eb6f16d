//! The requests that the [generator](crate::generator) makes, each with how often it is chosen.

pub type Templates = &'static [(u32, &'static str)];

pub const STREAMS: Templates = &[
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

pub const KEYS: Templates = &[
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

pub const TRANSACTIONS: Templates =
    &[(2, "MULTI"), (6, "EXEC"), (1, "(DISCARD|UNWATCH)"), (4, "WATCH {key}")];

pub const PUBSUB: Templates = &[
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

pub const STRINGS: Templates = &[
    (8, "SET {string} {value} ([(NX|XX|IFEQ {value}|IFNE {value})]|) [GET] (||KEEPTTL|{expiry})"),
    (3, "(SETNX|GETSET|APPEND) {string} {value}"),
    (1, "(SETEX|PSETEX) {string} (0|7200000) {value}"),
    (2, "(MSET|MSETNX) {string} {value} [{string} {value}]"),
    (
        4,
        "((GET|GET|STRLEN|GETDEL|PTTL) {string}|MGET {string} {string}|GETEX {string} (|PERSIST|{expiry}))",
    ),
    (1, "DELEX {string} [(IFEQ|IFNE) {value}]"),
    (3, "((GETRANGE|SUBSTR) {string} {index} {index}|SETRANGE {string} {count} {value})"),
    (4, "((INCR|DECR) {string}|(INCRBY|DECRBY) {string} {integer}|INCRBYFLOAT {string} {score})"),
    (2, "LCS {string} {string} [LEN] [IDX] [MINMATCHLEN {index}] [WITHMATCHLEN]"),
];

pub const BITS: Templates = &[
    (4, "(SETBIT {string} {count} (0|1|1)|GETBIT {string} {count})"),
    (2, "BITCOUNT {string} [{index} {index} [(BYTE|BIT)]]"),
    (3, "BITPOS {string} (0|1) [{index} [{index} [(BYTE|BIT)]]]"),
    (2, "BITOP (AND|OR|XOR|NOT) {string} {string} [{string}]"),
    (5, "BITFIELD {string} {bitfield} [{bitfield}] [{bitfield}]"),
    (1, "BITFIELD_RO {string} [GET {bits}] [GET {bits}]"),
];

pub const LISTS: Templates = &[
    (10, "(LPUSH|RPUSH|LPUSH|RPUSH|LPUSHX|RPUSHX) {list} {value} [{value} {value}]"),
    (1, "RPUSH {list} {many}"),
    (3, "(LPOP|RPOP) {list} [{count}]"),
    (3, "((BLPOP|BRPOP) {list} [{list}] {timeout}|BRPOPLPUSH {list} {list} {timeout})"),
    (2, "(LMPOP|BLMPOP {timeout}) (1 {list}|2 {list} {list}) {side} [COUNT {count}]"),
    (3, "(LMOVE {list} {list} {side} {side}|RPOPLPUSH {list} {list})"),
    (2, "BLMOVE {list} {list} {side} {side} {timeout}"),
    (4, "(LLEN {list}|LINDEX {list} {index}|LRANGE {list} {index} {index}|LRANGE {list} 0 -1)"),
    (2, "LPOS {list} {value} [RANK {index}] [COUNT {count}] [MAXLEN {count}]"),
    (3, "(LSET {list} {index} {value}|LINSERT {list} (BEFORE|AFTER) {value} {value})"),
    (3, "(LREM {list} {index} {value}|LTRIM {list} {index} {index})"),
];

pub const HASHES: Templates = &[
    (6, "((HSET|HMSET) {hash} {name} {value} [{name} {value}]|HSETNX {hash} {name} {value})"),
    (1, "HSET {hash} {many-pairs}"),
    (3, "(HINCRBY {hash} {name} {integer}|HINCRBYFLOAT {hash} {name} {score})"),
    (3, "(HDEL|HMGET) {hash} {name} [{name} {name}]"),
    (4, "((HGET|HEXISTS|HSTRLEN) {hash} {name}|(HLEN|HGETALL|HKEYS|HVALS) {hash})"),
    (1, "HRANDFIELD {hash} [{index} [WITHVALUES]]"),
    (1, "HSCAN {hash} 0 [MATCH {pattern}] COUNT 9999 [NOVALUES]"),
];

pub const SETS: Templates = &[
    (8, "(SADD|SADD|SADD|SREM|SMISMEMBER) {set} {name} [{name} {name}]"),
    (1, "SADD {set} {many}"),
    (3, "(SMOVE {set} {set} {name}|SISMEMBER {set} {name}|(SCARD|SMEMBERS) {set})"),
    (
        1,
        "(SRANDMEMBER {set} [{index}]|SPOP {set} (0|9999)|SSCAN {set} 0 [MATCH {pattern}] COUNT 9999)",
    ),
    (4, "(SINTER|SUNION|SDIFF|(SINTERSTORE|SUNIONSTORE|SDIFFSTORE) {set}) {set} [{set} [{set}]]"),
    (1, "SINTERCARD (1 {set}|2 {set} {set}) [LIMIT {count}]"),
];

/// The key `names` has one score for all its members, as ranges by name require.
pub const SORTED_SETS: Templates = &[
    (10, "ZADD {sorted} (|[(NX|XX)] [(GT|LT)] [CH] [INCR]) {score} {name} [{score} {name}]"),
    (1, "ZADD {sorted} {many-pairs}"),
    (2, "ZADD names 0 {name} 0 {name}"),
    (3, "(ZINCRBY {sorted} {score} {name}|(ZREM|ZMSCORE) {sorted} {name} [{name}])"),
    (3, "(ZCARD {sorted}|ZSCORE {sorted} {name}|(ZRANK|ZREVRANK) {sorted} {name} [WITHSCORE])"),
    (3, "(ZRANGE|ZREVRANGE|ZRANGESTORE {sorted}) {sorted} {index} {index} [REV] [WITHSCORES]"),
    (
        3,
        "(ZRANGE|ZRANGESTORE {sorted}) {sorted} {bound} {bound} BYSCORE [REV] [{limit}] [WITHSCORES]",
    ),
    (3, "(ZRANGEBYSCORE|ZREVRANGEBYSCORE) {sorted} {bound} {bound} [WITHSCORES] [{limit}]"),
    (
        2,
        "(ZRANGE names {edge} {edge} BYLEX [REV]|(ZRANGEBYLEX|ZREVRANGEBYLEX) names {edge} {edge}) [{limit}]",
    ),
    (
        2,
        "((ZCOUNT|ZREMRANGEBYSCORE) {sorted} {bound} {bound}|ZREMRANGEBYRANK {sorted} {index} {index})",
    ),
    (1, "(ZLEXCOUNT|ZREMRANGEBYLEX) names {edge} {edge}"),
    (3, "((ZPOPMIN|ZPOPMAX) {sorted} [{count}]|(BZPOPMIN|BZPOPMAX) {sorted} [{sorted}] {timeout})"),
    (2, "(ZMPOP|BZMPOP {timeout}) (1 {sorted}|2 {sorted} {sorted}) (MIN|MAX) [COUNT {count}]"),
    (
        4,
        "(ZUNION|ZINTER|(ZUNIONSTORE|ZINTERSTORE) {sorted}) 2 {sorted} ({sorted}|{set}) [WEIGHTS {score} {score}] [AGGREGATE (SUM|MIN|MAX)] [WITHSCORES]",
    ),
    (
        2,
        "(ZDIFF|ZDIFFSTORE {sorted}|ZINTERCARD) (1|2 {sorted}|2 {set}) {sorted} [(WITHSCORES|LIMIT {count})]",
    ),
    (
        1,
        "(ZRANDMEMBER {sorted} [{index} [WITHSCORES]]|ZSCAN {sorted} 0 [MATCH {pattern}] COUNT 9999)",
    ),
];

/// Members of equal weight come in no promised order under ALPHA with BY, so that is left out.
const SORTING: Templates = &[
    (
        4,
        "(SORT|SORT_RO) ({list}|{set}|{sorted}) (|ALPHA|ALPHA|BY *|BY h->*|BY *->a) [{limit}] [GET #] [GET *] [GET *->b] [(ASC|DESC)] [STORE {list}]",
    ),
    (2, "SORT ({list}|{sorted}) BY nosort [{limit}] [DESC] [STORE {list}]"),
    (1, "SORT {set} BY nosort [DESC] STORE {list}"),
];

pub const SCRIPTS: Templates = &[
    (2, "(EVAL|EVAL|EVAL_RO) {script} 1 {key} (GET|INCR|LPOP|HGETALL|ZPOPMIN|DEL|TYPE|XLEN)"),
    (
        4,
        "EVAL {script} 1 (({string} (SET|APPEND)|{list} (RPUSH|BLPOP)|{set} (SADD|SREM)) {value}|{sorted} ZADD {score} {name})",
    ),
];

/// Every type of key, in one database.
pub const ALL_TYPES: &[Templates] =
    &[STRINGS, BITS, LISTS, HASHES, SETS, SORTED_SETS, SORTING, SCRIPTS];
