//! The least that a server can do: find where each request ends, and write a reply. What this
//! costs is the kernel's share, which no server can save.

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use slab::Slab;
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;

const LISTENER: Token = Token(usize::MAX);

pub fn serve(port: u16) -> io::Result<()> {
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(1024));
    let mut listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port).into())?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    println!("Ready to accept connections");
    let mut clients = Slab::<(TcpStream, Vec<u8>)>::new();
    let (mut buffer, mut replies, mut served) = (vec![0; 64 << 10], Vec::new(), 0);
    loop {
        poll.poll(&mut events, None)?;
        for token @ Token(slot) in events.iter().map(|event| event.token()) {
            if token == LISTENER {
                while let Ok((mut socket, _)) = listener.accept() {
                    socket.set_nodelay(true)?;
                    poll.registry().register(
                        &mut socket,
                        Token(clients.vacant_key()),
                        Interest::READABLE,
                    )?;
                    clients.insert((socket, Vec::new()));
                }
                continue;
            }
            // The load waits for each reply, so one read takes all, and one write has room.
            let (socket, input) = &mut clients[slot];
            let Ok(count @ 1..) = socket.read(&mut buffer) else {
                clients.remove(slot);
                continue;
            };
            input.extend_from_slice(&buffer[..count]);
            while let Some((name, length)) = frame(input) {
                answer(name, served, &mut replies);
                input.drain(..length);
                served += 1;
            }
            socket.write_all(&replies)?;
            replies.clear();
        }
    }
}

/// The first request's first word, and its length.
fn frame(input: &[u8]) -> Option<(&[u8], usize)> {
    let header = |rest: &mut &[u8]| {
        let line = rest.split_off(..rest.iter().position(|&byte| byte == b'\n')? + 1)?;
        str::from_utf8(&line[1..line.len() - 2]).ok()?.parse::<usize>().ok()
    };
    let (mut rest, mut name) = (input, None);
    for _ in 0..header(&mut rest)? {
        let length = header(&mut rest)?;
        name = name.or(Some(&rest.split_off(..length + 2)?[..length]));
    }
    Some((name?, input.len() - rest.len()))
}

/// Beside XADD, there is only what the benchmark asks of every server.
fn answer(name: &[u8], served: u64, replies: &mut Vec<u8>) {
    match name {
        b"XADD" => replies.extend(b"$15\r\n1800000000000-0\r\n"),
        b"INFO" => {
            let info = format!(
                "total_commands_processed:{served}\ntotal_error_replies:0\naof_rewrite_in_progress:0\n\
                 used_cpu_sys_children:0\nused_cpu_user_children:0"
            );
            replies.extend(format!("${}\r\n{info}\r\n", info.len()).bytes());
        }
        _ => replies.extend(b"*2\r\n$0\r\n\r\n$0\r\n\r\n"),
    }
}
