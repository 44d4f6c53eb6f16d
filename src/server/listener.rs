//! Opening the sockets that clients connect to.

use super::StartError;
use crate::config::Config;
use mio::unix::SourceFd;
use socket2::{SockAddr, Socket, Type};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

pub struct Listener {
    pub socket: Socket,
    /// Accepting failed, and a timer is trying again.
    pub is_failing: bool,
    pub is_tls: bool,
    fd: RawFd,
    address: Address,
}

impl Listener {
    /// As on Redis, port 0 means no TCP.
    pub fn bind_all(config: &Config) -> Result<Vec<Self>, StartError> {
        let mut listeners = Vec::new();
        if config.tls.port != 0 && !cfg!(feature = "tls") {
            return Err(StartError::setting("tls-port")(io::Error::other("this build has no TLS")));
        }
        let plain = (config.port != 0 || config.picks_port).then_some((config.port, false));
        let secure = (config.tls.port != 0).then_some((config.tls.port, true));
        for (port, is_tls) in plain.into_iter().chain(secure) {
            for name in &config.bind {
                let host = name.trim_start_matches('-');
                match Self::tcp(host, port, config) {
                    Ok(mut listener) => {
                        listener.is_tls = is_tls;
                        listeners.push(listener);
                    }
                    // A dash allows the machine not to have the address. It does not excuse a taken port.
                    Err(cause) if host != name && is_unavailable(&cause) => {
                        log::debug!("Not listening on {host}: {cause}")
                    }
                    Err(cause) => {
                        let host =
                            if host.contains(':') { format!("[{host}]") } else { host.into() };
                        return Err(StartError::Address {
                            address: format!("{host}:{port}"),
                            cause,
                        });
                    }
                }
            }
        }
        if !config.unixsocket.as_os_str().is_empty() {
            let path = config.dir.join(&config.unixsocket);
            let failed = |cause| StartError::Address { address: path.display().to_string(), cause };
            listeners.push(Self::unix(&path, config).map_err(failed)?);
        }
        if listeners.is_empty() && !config.is_embedded {
            Err(StartError::Nowhere)
        } else {
            Ok(listeners)
        }
    }

    fn tcp(host: &str, port: u16, config: &Config) -> io::Result<Self> {
        let host = match host {
            "*" => "0.0.0.0",
            "::*" => "::",
            _ => host,
        };
        let address = (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
        let address = address.ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = Socket::new(SockAddr::from(address).domain(), Type::STREAM, None)?;
        // A restart need not wait for the last run's connections to time out.
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        socket.bind(&address.into())?;
        let address = socket.local_addr()?.as_socket().unwrap_or(address);
        Self::new(socket, Address::Tcp(address)).listen(config)
    }

    fn unix(path: &Path, config: &Config) -> io::Result<Self> {
        // Replace what a crashed server left, but never a live server's socket or another file.
        let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
        if is_socket
            && UnixStream::connect(path)
                .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        {
            fs::remove_file(path)?;
        }
        let address = SockAddr::unix(path)?;
        let socket = Socket::new(address.domain(), Type::STREAM, None)?;
        socket.bind(&address)?;
        let listener = Self::new(socket, Address::Unix(path.into()));
        if config.unixsocketperm != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(config.unixsocketperm))?;
        }
        listener.listen(config)
    }

    fn new(socket: Socket, address: Address) -> Self {
        Self { fd: socket.as_raw_fd(), is_failing: false, is_tls: false, socket, address }
    }

    fn listen(self, config: &Config) -> io::Result<Self> {
        self.socket.set_nonblocking(true)?;
        self.socket.listen(config.tcp_backlog)?;
        Ok(self)
    }

    pub fn tcp_address(&self) -> Option<SocketAddr> {
        if let (&Address::Tcp(address), false) = (&self.address, self.is_tls) {
            Some(address)
        } else {
            None
        }
    }

    pub fn source(&self) -> SourceFd<'_> {
        SourceFd(&self.fd)
    }
}

fn is_unavailable(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EADDRNOTAVAIL | libc::EAFNOSUPPORT | libc::EPROTONOSUPPORT)
    )
}

impl fmt::Display for Listener {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.address {
            Address::Tcp(address) if self.is_tls => write!(f, "{address} (TLS)"),
            Address::Tcp(address) => address.fmt(f),
            Address::Unix(path) => path.display().fmt(f),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address
            && let Err(error) = fs::remove_file(path)
        {
            log::warn!("Cannot remove {}: {error}", path.display());
        }
    }
}
