//! An echo server on the event loop alone. Start it, and talk to the address that it prints:
//!
//! ```sh
//! RUST_LOG=trace cargo run --example echo
//! ```

use aeddy::ae::{FileId, Handler, Progress, Reactor};
use mio::net::{TcpListener, TcpStream};
use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};

#[derive(Clone, Copy, Debug)]
enum File {
    Listener,
    Client(u64),
}

struct Client {
    socket: TcpStream,
    file: FileId,
    /// What has been read and not yet written back.
    unsent: Vec<u8>,
}

struct Echo {
    listener: TcpListener,
    clients: HashMap<u64, Client>,
    accepted: u64,
}

impl Handler for Echo {
    type File = File;
    type Timer = ();

    fn readable(&mut self, reactor: &mut Reactor<Self>, file: File) -> Progress {
        match file {
            File::Listener => self.accept(reactor).unwrap_or(Progress::WouldBlock),
            File::Client(number) => self.serve(reactor, number),
        }
    }

    fn writable(&mut self, reactor: &mut Reactor<Self>, file: File) -> Progress {
        self.readable(reactor, file)
    }
}

impl Echo {
    fn accept(&mut self, reactor: &mut Reactor<Self>) -> io::Result<Progress> {
        let (mut socket, _) = self.listener.accept()?;
        self.accepted += 1;
        let file = reactor.add_file(&mut socket, File::Client(self.accepted))?;
        self.clients.insert(self.accepted, Client { socket, file, unsent: Vec::new() });
        Ok(Progress::More)
    }

    fn serve(&mut self, reactor: &mut Reactor<Self>, number: u64) -> Progress {
        let Some(client) = self.clients.get_mut(&number) else { return Progress::WouldBlock };
        match client.echo(reactor) {
            Ok(()) => return Progress::More,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(_) => {
                let _ = reactor.remove_file(&mut client.socket, client.file);
                self.clients.remove(&number);
            }
        }
        Progress::WouldBlock
    }
}

impl Client {
    /// One read and one write. A client that does not take its echo is not read, so it costs no memory.
    fn echo(&mut self, reactor: &mut Reactor<Echo>) -> io::Result<()> {
        if self.unsent.is_empty() {
            let mut buffer = [0; 4096];
            match self.socket.read(&mut buffer)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                count => self.unsent.extend(&buffer[..count]),
            }
        }
        match self.socket.write(&self.unsent) {
            Ok(count) => {
                self.unsent.drain(..count);
                reactor.resume_reading(self.file);
                reactor.remove_write_event(&mut self.socket, self.file)
            }
            Err(error) => reactor.add_write_event(&mut self.socket, self.file).and(Err(error)),
        }
    }
}

fn main() -> io::Result<()> {
    env_logger::init();
    let mut listener = TcpListener::bind(([127, 0, 0, 1], 0).into())?;
    println!("Echoing on {}", listener.local_addr()?);
    let mut reactor = Reactor::new()?;
    reactor.add_file(&mut listener, File::Listener)?;
    reactor.run(&mut Echo { listener, clients: HashMap::new(), accepted: 0 })
}
