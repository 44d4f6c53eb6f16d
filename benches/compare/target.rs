//! What each row is meant to reach.

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// The better peer takes this many times aeddy's CPU time.
    Cpu(f64),
    /// aeddy does this many times the better peer's operations a second.
    Throughput(f64),
    /// aeddy takes at most a tenth more CPU time than the [floor](crate::floor).
    NearFloor,
}

/// For a figure of which less is better.
#[derive(Clone, Copy)]
pub enum Bound {
    Unset,
    AtMost(f64),
    TimesBetter(f64),
}

impl Bound {
    pub fn judge(self, ours: f64, better_peer: f64) -> String {
        match self {
            Self::Unset => String::new(),
            Self::AtMost(most) => verdict(&most.to_string(), ours <= most),
            Self::TimesBetter(ratio) => verdict(&format!("{ratio}x"), ours * ratio <= better_peer),
        }
    }
}

pub fn verdict(goal: &str, is_met: bool) -> String {
    format!("{goal}: {}", if is_met { "met" } else { "**short**" })
}
