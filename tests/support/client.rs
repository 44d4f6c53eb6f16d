//! A blocking client.

use super::value::{Value, encode, words};
use socket2::Socket;
use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub struct Client(pub BufReader<Socket>);

impl Client {
    pub fn connect(port: u16) -> io::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        Ok(Self::over(stream))
    }

    pub fn over(socket: impl Into<Socket>) -> Self {
        let socket = socket.into();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, words: &[impl AsRef<[u8]>]) {
        let mut request = Vec::new();
        encode(&mut request, words);
        self.send_bytes(&request);
    }

    pub fn receive(&mut self) -> io::Result<Value> {
        Value::read(&mut self.0)
    }

    pub fn call(&mut self, line: &str) -> Value {
        self.send(&words(line));
        self.receive().unwrap_or_else(|error| panic!("no reply to {line}: {error}"))
    }
}
