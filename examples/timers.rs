//! Time events on the event loop alone: one that repeats, one that is slow, and one that ends it all.

use aeddy::ae::{Handler, Next, Reactor};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug)]
enum Timer {
    Tick,
    Slow,
    End,
}

struct Clock(Instant);

impl Handler for Clock {
    type File = ();
    type Timer = Timer;

    fn timer(&mut self, reactor: &mut Reactor<Self>, timer: Timer) -> Next {
        println!("{:4} ms  {timer:?}", self.0.elapsed().as_millis());
        match timer {
            Timer::Tick => return Next::After(Duration::from_millis(100)),
            // Nothing interrupts a callback, so the next tick is late, and is not made up for.
            Timer::Slow => std::thread::sleep(Duration::from_millis(200)),
            Timer::End => reactor.stop(),
        }
        Next::NoMore
    }
}

fn main() -> std::io::Result<()> {
    env_logger::init();
    let mut reactor = Reactor::new()?;
    for (ms, timer) in [(100, Timer::Tick), (250, Timer::Slow), (700, Timer::End)] {
        reactor.add_timer(Duration::from_millis(ms), timer);
    }
    reactor.run(&mut Clock(Instant::now()))
}
