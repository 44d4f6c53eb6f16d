//! TLS, with certificates made for each test.

use crate::frameworks::succeed;
use crate::program::refusal;
use crate::support::server::{IN_MEMORY, Server, free_port, peer_program, scratch_dir, wait_until};
use crate::support::tls::{self, FILES, make_certificates};
use crate::support::value::{Value, encode};
use std::io::{self, BufReader, Write};
use std::path::Path;

fn start(arguments: &[&str]) -> (Server, u16) {
    let (dir, port) = (scratch_dir(), free_port());
    make_certificates(dir.path());
    (
        Server::aeddy_in(
            &dir,
            &[IN_MEMORY, &FILES, &["--tls-port", &port.to_string()], arguments].concat(),
        ),
        port,
    )
}

struct Secure(BufReader<tls::Stream>);

impl Secure {
    fn new(port: u16, trusted: &Path, own: Option<&Path>) -> Self {
        Self(BufReader::new(tls::connect(port, trusted, own)))
    }

    fn call(&mut self, words: &[&str]) -> io::Result<Value> {
        let mut request = Vec::new();
        encode(&mut request, words);
        self.0.get_mut().write_all(&request)?;
        Value::read(&mut self.0)
    }
}

#[test]
fn requests_and_replies_of_any_size_get_through() {
    let (server, port) = start(&[]);
    let mut client = Secure::new(port, server.dir.path(), Some(server.dir.path()));
    for size in [0, 16_384, 70_000, 20 << 20] {
        let text = "x".repeat(size);
        assert!(client.call(&["ECHO", &text]).unwrap().text() == text);
    }
    client.call(&["SUBSCRIBE", "c"]).unwrap();
    server.client().call("PUBLISH c m");
    assert_eq!(Value::read(&mut client.0).unwrap(), "['message' 'c' 'm']");
    client.0.get_mut().conn.send_close_notify();
    client.0.get_mut().flush().unwrap();
    wait_until("it has gone", || server.client().call("PUBLISH c m") == ":0");
}

#[test]
fn client_certificates_are_checked_as_the_directive_says() {
    let stranger = scratch_dir();
    make_certificates(stranger.path());
    let (server, port) = start(&[]);
    let dir = server.dir.path();
    for (mode, admitted) in
        [("yes", [true, false, false]), ("optional", [true, true, false]), ("no", [true; 3])]
    {
        assert_eq!(server.client().call(&format!("CONFIG SET tls-auth-clients {mode}")), "+OK");
        let outcomes = [Some(dir), None, Some(stranger.path())]
            .map(|own| Secure::new(port, dir, own).call(&["PING"]).is_ok());
        assert_eq!(outcomes, admitted, "{mode}");
    }
    let mut plain = crate::support::client::Client::connect(port).unwrap();
    plain.send(&["SET", "k", "v"]);
    assert!(std::io::read_to_string(plain.0).is_ok_and(|alert| !alert.contains("OK")));
    assert_eq!(server.client().call("DBSIZE"), ":0");
}

#[test]
fn a_renewed_certificate_is_taken_up() {
    let (server, port) = start(&[]);
    let dir = server.dir.path();
    make_certificates(dir);
    wait_until("it is in use", || Secure::new(port, dir, Some(dir)).call(&["PING"]).is_ok());
}

#[test]
fn a_start_without_what_tls_needs_names_the_directive() {
    let port = free_port().to_string();
    let start = ["--port", "0", "--bind", "127.0.0.1", "--tls-port", &port];
    assert!(refusal(&start).starts_with("aeddy: tls-ca-cert-file: there is no certificate"));
    assert_eq!(
        refusal(&[&start[..], &["--tls-auth-clients", "no"]].concat()),
        "aeddy: tls-cert-file: TLS needs it to be set"
    );
    assert!(refusal(&["--tls-protocols", "TLSv1.1"]).ends_with("offers only TLSv1.2, TLSv1.3"));
}

#[test]
#[ignore = "needs redis-benchmark"]
fn openssl_clients_connect_with_either_version() {
    for version in ["TLSv1.2", "TLSv1.3"] {
        let (server, port) = start(&["--tls-protocols", version]);
        let arguments = format!(
            "--tls --cacert ca --cert cert --key key -p {port} -q -n 2000 -P 20 -c 5 XADD s * f v"
        );
        succeed(
            std::process::Command::new(peer_program("redis-benchmark"))
                .args(arguments.split(' '))
                .current_dir(server.dir.path()),
        );
        assert_eq!(server.client().call("XLEN s"), ":2000");
    }
}
