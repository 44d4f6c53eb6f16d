//! An event loop in the shape of Redis's `ae`, built on mio. It knows nothing of Redis.
//!
//! A [`Reactor`] waits for two kinds of event and hands them to a [`Handler`]:
//!
//! - a **file event**: a socket can be read or written without blocking;
//! - a **time event**: a moment has come, once or again and again.
//!
//! Everything happens in [`Reactor::turn`], which is short enough to read first.
//!
//! The handler and the reactor are siblings. Neither owns the other, and each callback borrows
//! both, so a handler changes its own state and the set of events with plain `&mut`.
//!
//! With a logger at the `trace` level, it says what it does in each turn.
//!
//! ```
//! use aeddy::ae::{Handler, Next, Reactor};
//! use std::time::Duration;
//!
//! struct Countdown(u32);
//!
//! impl Handler for Countdown {
//!     type File = ();
//!     type Timer = ();
//!
//!     fn timer(&mut self, reactor: &mut Reactor<Self>, (): ()) -> Next {
//!         self.0 -= 1;
//!         if self.0 > 0 {
//!             return Next::After(Duration::from_millis(1));
//!         }
//!         reactor.stop();
//!         Next::NoMore
//!     }
//! }
//!
//! let mut countdown = Countdown(3);
//! let mut reactor = Reactor::new()?;
//! reactor.add_timer(Duration::ZERO, ());
//! reactor.run(&mut countdown)?;
//! assert_eq!(countdown.0, 0);
//! # Ok::<(), std::io::Error>(())
//! ```

mod figures;
mod files;
mod handler;
mod reactor;
mod step;
mod table;
mod timers;

pub use figures::Figures;
pub use files::FileId;
pub use handler::{Handler, Next, Progress};
pub use reactor::Reactor;
pub use step::Step;
pub use timers::TimerId;
