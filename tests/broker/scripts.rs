//! What scripts cannot do, and what happens when one does not end. Their replies are in `tests/cases`.

use crate::simulation::Simulation;
use crate::support::client::Client;
use crate::support::server::{Server, scratch_dir, wait_until};
use crate::support::value::Value;

fn eval(broker: &mut Simulation, script: &str) -> Value {
    broker.send_words("a", &["EVAL", script, "0"]);
    broker.receive("a").unwrap()
}

fn assert_fails(broker: &mut Simulation, script: &str, reason: &str) {
    let reply = eval(broker, script);
    assert!(reply.is_error() && reply.text().contains(reason), "{script}: {reply}");
}

#[test]
fn files_the_system_and_bytecode_are_out_of_reach() {
    let mut broker = Simulation::new("");
    for name in
        "io debug package require module dofile loadfile getfenv setfenv newproxy print".split(' ')
    {
        assert_fails(&mut broker, &format!("return {name}"), "nonexistent global");
        assert_fails(
            &mut broker,
            &format!("return loadstring('return {name}')()"),
            "nonexistent global",
        );
    }
    assert_eq!(
        eval(
            &mut broker,
            "local all = '' for name in pairs(os) do all = all .. name end return all"
        ),
        "'clock'"
    );
    assert_fails(&mut broker, "assert(loadstring(string.dump(function() end)))", "binary chunk");
    let from_a_reader = "local code = {string.dump(function() end)} assert(load(function() return table.remove(code) end))";
    assert_fails(&mut broker, from_a_reader, "binary chunk");
    assert_fails(&mut broker, "\x1bLuaQ", "Error compiling");
}

#[test]
fn no_script_leaves_anything_for_the_next() {
    let mut broker = Simulation::new("");
    for target in
        ["_G", "redis", "string", "cjson.new()", "getmetatable('')", "getmetatable('').__index"]
    {
        for change in
            ["(@).x = 1", "rawset(@, 'x', 1)", "table.insert(@, 1)", "setmetatable(@, {})"]
        {
            assert_fails(&mut broker, &change.replace('@', target), "readonly table");
        }
    }
    assert_fails(&mut broker, "loadstring('x = 1')()", "readonly table");
    eval(&mut broker, "redis.setresp(3) cjson.encode_number_precision(1) KEYS[1] = 'left'");
    assert_eq!(
        eval(&mut broker, "return {cjson.encode(1.25), #KEYS, redis.call('GET', 'k') == false}"),
        "['1.25' :0 :1]"
    );
}

#[test]
fn memory_and_depth_are_bounded() {
    let mut broker = Simulation::new("script-max-memory 4mb");
    broker.engine.start_journal();
    let doubling = "local t = {'abc'} for i = 1, 15 do t = {t, t, t, t, t, t, t, t} end ";
    let repeats = "local t = {string.rep('x', 1e5)} for i = 2, 99 do t[i] = t[1] end";
    for (script, reason) in [
        ("return string.rep('x', 1e9)", "not enough memory"),
        ("local t = {} for i = 1, 1e9 do t[i] = {} end", "not enough memory"),
        (&format!("{doubling} return t"), "not enough memory"),
        (&format!("{doubling} return cjson.encode(t)"), "not enough memory"),
        (&format!("{doubling} return cmsgpack.pack(t)"), "not enough memory"),
        ("while true do redis.call('SET', 'k', string.rep('x', 999)) end", "script-max-memory"),
        (&format!("{repeats} redis.call('RPUSH', 'l', unpack(t))"), "not enough memory"),
        (&format!("{repeats} redis.log(0, unpack(t))"), "not enough memory"),
        ("local t = {} t[1] = t return t", "stack limit"),
        ("return cmsgpack.unpack(string.rep('\\145', 1e5))", "stack overflow"),
        ("cjson.decode_max_depth(1e9) return cjson.decode(string.rep('[', 1e6))", "nested"),
        ("return string.rep('a', 3e5):match(string.rep('.?', 3e5))", "too complex"),
        ("return unpack({}, -2^31, 2^31 - 1)", "too many results"),
        ("return unpack({}, 0, 2^32 + 2^31 - 1)", "too many results"),
        ("return cmsgpack.unpack(string.rep('\\144', 9000))", "stack"),
    ] {
        assert_fails(&mut broker, script, reason);
    }
    assert!(broker.info("used_memory_lua").parse::<usize>().unwrap() < 3 << 20);
    for count in (7000..8010).filter(|count| *count == 7000 || *count > 7950) {
        let script = format!(
            "local t = {{}} for i = 1, {count} do t[i] = 'e' .. i end return redis.call('LPUSH', {count}, unpack(t))"
        );
        let reply = eval(&mut broker, &script);
        assert!(reply.text() == count.to_string() || (count > 7990 && reply.is_error()), "{reply}");
        assert_eq!(broker.ask(&format!("EXISTS {count}")) == ":0", reply.is_error(), "{count}");
    }
}

#[test]
fn tables_nest_as_deep_as_the_limit_and_tidying_up_is_never_interrupted() {
    let mut broker = Simulation::new("script-max-memory 1mb");
    assert_eq!(
        eval(&mut broker, "local t = {} for i = 1, 999 do t = {a = t} end return #cjson.encode(t)"),
        ":5996"
    );
    for count in 99_900..100_000 {
        broker.given("SCRIPT FLUSH");
        let script = format!("for i = 1, {count} do end return 1");
        broker.send_words("a", &["EVAL", &script, "0", &"x".repeat(700_000)]);
        assert_eq!(broker.receive_all("a"), [":1"]);
    }
}

#[test]
fn the_cache_drops_the_least_used_and_spares_loaded_scripts() {
    let mut broker = Simulation::new("");
    let loaded = broker.ask("SCRIPT LOAD 'return 1'").text();
    let [used, unused] = [2, 3].map(|number| {
        eval(&mut broker, &format!("return redis.sha1hex('return {number}')")).text()
    });
    for number in 2..2000 {
        eval(&mut broker, &format!("return {number}"));
        assert_eq!(broker.ask(&format!("EVALSHA {used} 0")), ":2");
    }
    assert_eq!(broker.ask(&format!("SCRIPT EXISTS {loaded} {unused}")), "[:1 :0]");
    assert_eq!(broker.info("number_of_cached_scripts"), "501");
    (0..10_100).for_each(|number| broker.given(&format!("SCRIPT LOAD 'return -{number}'")));
    assert_eq!(broker.info("number_of_cached_scripts"), "10500");
}

#[test]
fn a_script_is_one_step_of_effects_and_waiters_see_only_its_end() {
    let mut broker = Simulation::new("");
    broker.engine.start_journal();
    broker.send("worker", "BLPOP l 0");
    let script = "#!lua flags=allow-oom\nredis.call('RPUSH', 'l', 'a', 'b') redis.call('LPOP', 'l')\nerror('late')";
    assert_fails(&mut broker, script, "user_script:3: late");
    assert_eq!(broker.receive_all("worker"), ["['l' 'b']"]);
    let journal = String::from_utf8(broker.engine.take_journal()).unwrap();
    let words: Vec<_> = journal.lines().filter(|line| !line.starts_with(['*', '$'])).collect();
    assert_eq!(words.join(" "), "MULTI SELECT 0 RPUSH l a b LPOP l 1 EXEC LPOP l 1");
    assert_fails(&mut broker, "#!lua flags=no-writes\nreturn redis.call('DEL', 'l')", "read-only");
}

/// Returns the script's client, and another that has been told BUSY.
fn start_endless(server: &Server, script: &str) -> (Client, Client) {
    let mut runner = server.client();
    runner.send(&["EVAL", script, "0"]);
    let mut other = server.client();
    wait_until("the server is busy", || other.call("PING").text().starts_with("BUSY"));
    (runner, other)
}

#[test]
fn a_slow_script_that_has_not_written_can_be_killed_whatever_it_catches() {
    let server = Server::aeddy(&["--busy-reply-threshold", "5"]);
    for body in [
        "",
        "redis.pcall('GET', 'k')",
        "pcall(spin)",
        "xpcall(spin, spin)",
        "xpcall(error, spin)",
        "coroutine.resume(coroutine.create(spin))",
        "pcall(coroutine.wrap(spin))",
        "table.sort({1, 2}, spin)",
        "local function f(n) for i = 1, n > 0 and 99 or 0 do coroutine.wrap(f)(n - 1) end end f(9)",
    ] {
        let script =
            format!("local function spin() while true do end end while true do {body} end");
        let (mut runner, mut other) = start_endless(&server, &script);
        assert!(other.call("SHUTDOWN").text().starts_with("BUSY"));
        assert_eq!(server.client().call("SCRIPT KILL"), "+OK");
        assert!(runner.receive().unwrap().text().starts_with("ERR Script killed"), "{body}");
        assert_eq!(runner.call("EVAL 'return 1' 0"), ":1");
    }
}

#[test]
fn stopping_in_the_middle_of_a_script_keeps_all_before_it_and_none_of_it() {
    for mode in ["--appendfsync always", "--appendfsync everysec", "--appendonly no"] {
        let dir = scratch_dir();
        let mut server = Server::aeddy_in(&dir, &["--lua-time-limit", "5", mode]);
        let (mut writer, mut worker) = (server.client(), server.client());
        writer.call("MSET kept 1 expiring 2");
        writer.call("SAVE");
        worker.send(&["BLPOP", "l", "0"]);
        let script = "redis.call('DEL', 'kept') redis.call('PEXPIRE', 'expiring', 1) redis.call('RPUSH', 'l', 'x') while true do end";
        let (mut runner, mut other) = start_endless(&server, script);
        assert!(other.call("SCRIPT KILL").text().starts_with("UNKILLABLE"));
        // SAFETY: `kill` takes no pointers, and the child has not been reaped.
        unsafe { libc::kill(server.process.id() as i32, libc::SIGTERM) };
        other.send(&["SHUTDOWN", "NOSAVE"]);
        assert!(server.process.wait().unwrap().success());
        assert!(
            runner.receive().is_err() && !worker.receive().is_ok_and(|reply| !reply.is_error())
        );
        let server = Server::aeddy_in(&dir, &[]);
        assert_eq!(server.client().call("MGET kept expiring"), "['1' '2']");
        assert_eq!(server.client().call("DBSIZE"), ":2");
    }
}

#[test]
fn coroutines_fail_cleanly_when_memory_has_run_out() {
    let mut broker = Simulation::new("script-max-memory 2mb");
    broker.given("SETRANGE big 3000000 x");
    let nested = "local all = {} for i = 1, 220 do \
        all[i] = coroutine.wrap(function() coroutine.yield() local r = all[i + 1]() return r end) all[i]() end \
        pcall(redis.call, 'GET', 'big') return all[1]()";
    assert_fails(&mut broker, nested, "not enough memory");
    // Each of these leaves a little less for the resumed coroutine's stack.
    for filler in (1_000_000..2_100_000).step_by(20_000) {
        broker.given("SCRIPT FLUSH");
        broker.ask(&format!("SETRANGE filler {filler} x"));
        let script = "local t, f = {}, coroutine.wrap(function() return 1 end) \
            for i = 1, 7000 do t[i] = i end local kept = redis.call('GET', 'filler') return f(unpack(t))";
        let reply = eval(&mut broker, script);
        let is_refusal =
            ["not enough memory", "too many"].iter().any(|why| reply.text().contains(why));
        assert!(reply == ":1" || is_refusal, "{reply}");
    }
}

#[test]
fn a_weak_table_that_shrinks_while_it_is_written_is_a_whole_reply() {
    let mut broker = Simulation::new("");
    for (tag, entry) in [("map", "weak[i] = kept[i]"), ("set", "weak[kept[i]] = true")] {
        let script = format!(
            "local weak, kept = setmetatable({{}}, {{__mode = 'kv'}}), {{}} \
             for i = 1, 2000 do kept[i] = {{ok = 'x'}} {entry} end \
             local big = string.rep('x', 1e5) collectgarbage() kept = nil local reply = {{{tag} = weak}} \
             big = big .. big .. big .. big .. big .. big .. big .. big return reply"
        );
        assert!(eval(&mut broker, &script).items().len() < 2000);
        assert_eq!(broker.ask("PING"), "+PONG");
    }
}
