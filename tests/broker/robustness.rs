//! Nothing that a client sends may panic the server, or leave anything behind.

use crate::differential::seeds;
use crate::journal::run_random_requests;
use crate::simulation::Simulation;
use aeddy::testing::Peer;
use fastrand::Rng;

const EXTREMES: &[&str] = &[
    "",
    "0",
    "1",
    "2",
    "-1",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "4294967296",
    "18446744073709551615-18446744073709551615",
    "18446744073709551615-*",
    "1-1",
    "0-1",
    "*",
    "$",
    ">",
    "+",
    "-",
    "~",
    "(1",
    "s",
    "s",
    "s",
    "g",
    "g",
    "[",
    "\\",
    "\0",
    "inf",
    "-inf",
    "1e308",
    "i64",
    "#1",
    "é",
];

/// Fills in each command's own syntax, as COMMAND DOCS gives it, with extreme values.
#[test]
fn every_command_survives_extreme_arguments() {
    fn fill(argument: &crate::support::value::Value, random: &mut Rng, request: &mut Vec<String>) {
        let get = |name: &str| {
            argument.items().chunks(2).find(|pair| pair[0].text() == name).map(|pair| &pair[1])
        };
        let has_flag = |flag| get("flags").is_some_and(|flags| flags.to_string().contains(flag));
        for _ in 0..random.u8(u8::from(!has_flag("optional"))..=1 + u8::from(has_flag("multiple")))
        {
            request.extend(get("token").map(|token| token.text()));
            let children = get("arguments").map_or(&[][..], |children| children.items());
            match (
                &*get("type").map(|kind| kind.text()).unwrap_or_default(),
                &*get("name").map(|name| name.text()).unwrap_or_default(),
            ) {
                ("oneof", _) => fill(random.choice(children).unwrap(), random, request),
                ("key", _) if random.u8(..9) > 0 => request
                    .push((*random.choice(&["s", "s", "l", "h", "p", "z", "a"]).unwrap()).into()),
                (_, "group") if random.u8(..9) > 0 => request.push("g".into()),
                (_, "numids" | "numkeys") if random.bool() => request.push("1".into()),
                ("key" | "string" | "pattern", _) => {
                    request.push((*random.choice(EXTREMES).unwrap()).into())
                }
                _ => children.iter().for_each(|child| fill(child, random, request)),
            }
        }
    }

    let mut catalogue = Simulation::new("");
    let names = catalogue.ask("COMMAND LIST");
    let names = names
        .items()
        .iter()
        .map(|name| name.text())
        .filter(|name| name != "shutdown" && name != "client|pause");
    let commands: Vec<_> = names
        .map(|name| (catalogue.ask(&format!("COMMAND DOCS {name}")).items()[1].clone(), name))
        .collect();
    for seed in seeds(0..300) {
        let (mut broker, mut random) = (
            Simulation::new("stream-node-max-entries 2\nstream-policy * max-len 3"),
            Rng::with_seed(seed),
        );
        broker.engine.start_journal();
        for _ in 0..400 {
            let streams_only = random.u8(..4) == 0;
            let pool: Vec<_> = commands
                .iter()
                .filter(|(_, name)| !streams_only || name.starts_with('x'))
                .collect();
            let (docs, name) = random.choice(pool).unwrap();
            let mut request: Vec<String> = name.split('|').map(String::from).collect();
            fill(docs, &mut random, &mut request);
            let client = *random.choice(&["a", "b", "c"]).unwrap();
            if broker.is_closed(client) || random.u8(..4) == 0 {
                broker.close(client);
                broker.send(client, "XGROUP CREATE s g 0 MKSTREAM");
                broker.send_bytes(
                    client,
                    b"RPUSH l 1 g\r\nHSET h g 1\r\nSADD p 1 2\r\nZADD z 1 g\r\nSET a 1\r\n",
                );
            }
            broker.send_words(client, &request);
            broker.sleep_ms(random.u64(..30));
        }
        assert_eq!(broker.call("newcomer", "PING"), "+PONG");
    }
}

#[test]
fn random_bytes_close_one_connection_at_worst() {
    let (mut broker, mut random) = (Simulation::new(""), Rng::with_seed(0));
    for _ in 0..20_000 {
        let pieces = [
            "*",
            "$",
            "\r\n",
            "\r\n",
            "\n",
            "1",
            "2",
            "4",
            "-1",
            "PING",
            "\"",
            "\\",
            " ",
            "2147483647",
            "\u{ff}",
        ];
        let bytes: String =
            (0..random.usize(1..12)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let id = broker.engine.connect(Peer::Local).unwrap();
        bytes
            .as_bytes()
            .chunks(random.usize(1..9))
            .for_each(|piece| broker.engine.receive(id, piece, &mut |_| ()));
        broker.engine.disconnect(id);
    }
    assert_eq!(broker.ask("PING"), "+PONG");
}

#[test]
fn counted_memory_returns_to_where_it_started() {
    let used = |broker: &mut Simulation| {
        broker.sleep_ms(2100);
        broker.ask("INFO memory").info("used_memory").parse::<usize>().unwrap()
    };
    for seed in seeds(0..30) {
        let mut broker = Simulation::new("");
        let before = used(&mut broker);
        run_random_requests(&mut broker, seed, 500, &[]);
        broker
            .send_bytes("d", b"SUBSCRIBE a b\r\nPSUBSCRIBE a*\r\nSSUBSCRIBE c\r\n*2\r\n$4\r\nhalf");
        broker.sleep_ms(9000);
        assert!(used(&mut broker) > before + 500);
        ["a", "b", "c", "d"].iter().for_each(|client| broker.close(client));
        for db in ["1", "0"] {
            broker.given(&format!("SELECT {db}"));
            let keys = broker.ask("KEYS *");
            keys.items().iter().for_each(|key| broker.send_words("admin", &["DEL", &key.text()]));
            broker.receive_all("admin");
        }
        // Empty tables keep a few slots.
        assert!(used(&mut broker) < before + 1500, "seed {seed}");
        assert_eq!(
            ["total_blocking_keys", "total_watched_keys"].map(|field| broker.info(field)),
            ["0", "0"]
        );
    }
}

#[test]
fn counters_stop_at_the_top_of_their_range() {
    let mut broker = Simulation::new("");
    broker.given("XADD s 1 f v\nXSETID s 1 ENTRIESADDED 9223372036854775807\nXADD s 2 f v");
    assert_eq!(broker.ask("XINFO STREAM s").field("entries-added").number(), i64::MAX);
}
