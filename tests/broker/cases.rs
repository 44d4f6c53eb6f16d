//! Runs each script in `tests/cases`, and compares the replies with those recorded from Redis 8.8.
//!
//! | line | meaning |
//! | --- | --- |
//! | `a> PING` | client `a` sends a request and reads one reply |
//! | `a>> PING` | it sends without reading |
//! | `a<` | it reads one reply or push |
//! | `a close` | it hangs up |
//! | `sleep 50` | 50 ms pass |

use crate::mask::mask;
use crate::simulation::Simulation;
use crate::support::client::Client;
use crate::support::server::Server;
use crate::support::value::{Value, words};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[test]
fn aeddy_gives_the_recorded_replies() {
    for case in all_cases() {
        assert_transcript(&case, &transcript(&case, &mut Simulation::new("")));
    }
}

/// With `RECORD=1`, this writes the recordings.
#[test]
#[ignore = "needs Redis 8.8"]
fn redis_gives_the_recorded_replies() {
    for case in all_cases() {
        let transcript =
            transcript(&case, &mut Sockets { server: Server::redis(&[]), clients: HashMap::new() });
        if std::env::var_os("RECORD").is_some() {
            fs::write(case.with_extension("replies"), &transcript).unwrap();
        }
        assert_transcript(&case, &transcript);
    }
}

fn all_cases() -> Vec<PathBuf> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap();
    let cases: Vec<_> = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().unwrap() == "case")
        .filter(|path| {
            cfg!(feature = "lua")
                || !path.file_name().unwrap().as_encoded_bytes().starts_with(b"script-")
        })
        .collect();
    assert!(cases.len() >= 30);
    cases
}

fn assert_transcript(case: &Path, transcript: &str) {
    let recorded = fs::read_to_string(case.with_extension("replies")).unwrap();
    let differences: Vec<_> =
        transcript.lines().zip(recorded.lines()).filter(|(got, wanted)| got != wanted).collect();
    assert!(transcript == recorded, "{}, as (got, recorded): {differences:#?}", case.display());
}

trait Stage {
    fn send(&mut self, client: &str, words: &[String]);
    fn receive(&mut self, client: &str) -> Option<Value>;
    fn close(&mut self, client: &str);
    fn sleep_ms(&mut self, ms: u64);
}

fn transcript(case: &Path, stage: &mut impl Stage) -> String {
    let (mut transcript, mut requests, mut clock_ids) = (String::new(), HashMap::new(), Vec::new());
    let script = fs::read_to_string(case).unwrap();
    for line in script.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (head, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (client, action) = head.split_at(1);
        match action {
            _ if head == "sleep" => stage.sleep_ms(rest.parse().unwrap()),
            "" => stage.close(client),
            ">" | ">>" => {
                let request: Vec<_> =
                    words(rest).into_iter().map(|word| real_id(word, &clock_ids)).collect();
                stage.send(client, &request);
                requests.insert(client, request);
            }
            _ => assert_eq!(action, "<"),
        }
        if matches!(action, ">" | "<") {
            let mut reply = stage
                .receive(client)
                .unwrap_or_else(|| panic!("{}: no reply at {line}", case.display()));
            mask(&requests[client], &mut reply);
            number_clock_ids(&mut reply, &mut clock_ids);
            transcript += &format!("{line} => {reply}\n");
        }
    }
    transcript
}

/// IDs that the clock chose become `@1`, `@2`... in order of appearance.
fn number_clock_ids(value: &mut Value, ids: &mut Vec<String>) {
    let text = value.text();
    if matches!(value, Value::Bulk(..))
        && text.starts_with(['1', '2'])
        && text.find('-') == Some(13)
    {
        if !ids.contains(&text) {
            ids.push(text.clone());
        }
        *value = Value::Bulk(
            b'$',
            format!("@{}", ids.iter().position(|id| *id == text).unwrap() + 1).into(),
        );
    }
    value.items_mut().iter_mut().for_each(|item| number_clock_ids(item, ids));
}

/// A script can use those numbers too.
fn real_id(word: String, ids: &[String]) -> String {
    word.strip_prefix('@')
        .and_then(|number| number.parse::<usize>().ok())
        .map_or(word, |number| ids[number - 1].clone())
}

impl Stage for Simulation {
    fn send(&mut self, client: &str, words: &[String]) {
        self.send_words(client, words);
    }

    /// A reply may be a timeout's.
    fn receive(&mut self, client: &str) -> Option<Value> {
        (0..1000).find_map(|_| {
            self.receive(client).or_else(|| {
                self.sleep_ms(1);
                None
            })
        })
    }

    fn close(&mut self, client: &str) {
        self.close(client);
    }

    fn sleep_ms(&mut self, ms: u64) {
        self.sleep_ms(ms);
    }
}

struct Sockets {
    server: Server,
    clients: HashMap<String, Client>,
}

impl Stage for Sockets {
    fn send(&mut self, client: &str, words: &[String]) {
        self.clients.entry(client.into()).or_insert_with(|| self.server.client()).send(words);
    }

    fn receive(&mut self, client: &str) -> Option<Value> {
        self.clients.get_mut(client)?.receive().ok()
    }

    fn close(&mut self, client: &str) {
        self.clients.remove(client);
    }

    fn sleep_ms(&mut self, ms: u64) {
        std::thread::sleep(Duration::from_millis(ms));
    }
}
