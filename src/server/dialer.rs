//! Connecting to the primary. Looking up a name blocks, so each try has a thread.

use crate::process;
use crate::state::{LinkState, State};
use mio::Waker;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

const RETRY: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Dialer {
    waker: Arc<Waker>,
    /// The generation of the link that the last try was for, and its uptime.
    tried: Option<(u64, Duration)>,
    answer: Option<Receiver<io::Result<TcpStream>>>,
}

impl Dialer {
    pub fn new(waker: Arc<Waker>) -> Self {
        Self { waker, tried: None, answer: None }
    }

    /// Starts a try if one is due. Returns what came of one that has ended.
    #[inline]
    pub fn turn(&mut self, state: &State) -> Option<io::Result<TcpStream>> {
        let (link, now) = (&state.replication.link, state.clock.uptime());
        let primary =
            state.config.replication.primary.as_ref().filter(|_| link.state == LinkState::Down)?;
        match (self.tried.filter(|&(generation, _)| generation == link.generation), &self.answer) {
            (Some(_), Some(answer)) => {
                return answer.try_recv().ok().inspect(|_| self.answer = None);
            }
            // Each copy costs a Redis primary a fork.
            (Some((_, at)), None) if now - at < RETRY * (1 << link.failed_copies.min(6)) => {
                return None;
            }
            _ => {}
        }
        let ((sender, answer), primary, waker) =
            (mpsc::channel(), primary.clone(), self.waker.clone());
        let spawned = process::spawn_helper("aeddy-dial", move || {
            let connected =
                (&*primary.host, primary.port).to_socket_addrs().and_then(|addresses| {
                    let first_error = Err(io::ErrorKind::AddrNotAvailable.into());
                    addresses.fold(first_error, |earlier, address| {
                        earlier.or_else(|_| TcpStream::connect_timeout(&address, PATIENCE))
                    })
                });
            let _ = sender.send(connected).map(|()| waker.wake());
        });
        (self.tried, self.answer) =
            (Some((link.generation, now)), spawned.is_ok().then_some(answer));
        spawned.err().map(Err)
    }
}
