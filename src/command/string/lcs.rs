//! LCS: the longest common subsequence of two strings.

use crate::collection::Text;
use crate::command::parse::{clamped, integer, upper};
use crate::command::{Call, Error, Result};
use crate::resp::Args;

#[derive(Default)]
struct Options {
    wants_len: bool,
    wants_runs: bool,
    with_run_len: bool,
    min_run_len: usize,
}

impl Options {
    fn parse(mut words: Args) -> Result<Self> {
        let mut options = Self::default();
        while let [option, rest @ ..] = words {
            match (&*upper(option), rest) {
                (b"LEN", _) => (options.wants_len, words) = (true, rest),
                (b"IDX", _) => (options.wants_runs, words) = (true, rest),
                (b"WITHMATCHLEN", _) => (options.with_run_len, words) = (true, rest),
                (b"MINMATCHLEN", [len, rest @ ..]) => {
                    (options.min_run_len, words) = (clamped(integer(len)?), rest)
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        if options.wants_len && options.wants_runs {
            return Err("ERR If you want both the length and indexes, please just use IDX.".into());
        }
        Ok(options)
    }
}

pub fn lcs(call: &mut Call, args: Args) -> Result {
    let [a, b] = [args[1], args[2]].map(|key| {
        let text = call.state.keyspace.read_as::<Text>(call.db, key);
        let text = text.map_err(|_| "ERR The specified keys must contain string values");
        text.map(|text| text.map_or(&[][..], Text::as_ref))
    });
    let (a, b, options) = (a?, b?, Options::parse(&args[3..])?);
    if (a.len() + 1).saturating_mul(b.len() + 1) > call.state.config.proto_max_bulk_len / 4 {
        return Err(
            "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len".into()
        );
    }

    let (pairs, reply) = (common_positions(a, b), &mut call.reply);
    if options.wants_len {
        reply.count(pairs.len());
    } else if options.wants_runs {
        let runs = pairs.chunk_by(|later, earlier| *later == earlier.map(|at| at + 1));
        let runs: Vec<_> = runs.filter(|run| run.len() >= options.min_run_len).collect();
        reply.map(2);
        reply.field("matches").array(runs.len());
        for run in runs {
            reply.array(2 + usize::from(options.with_run_len));
            for last in run[0] {
                reply.array(2);
                reply.count(last + 1 - run.len());
                reply.count(last);
            }
            if options.with_run_len {
                reply.count(run.len());
            }
        }
        reply.field("len").count(pairs.len());
    } else {
        reply.bulk(pairs.iter().rev().map(|&[at, _]| a[at]).collect::<Vec<_>>());
    }
    Ok(())
}

/// Where each byte of the subsequence stands in `a` and in `b`, last first.
fn common_positions(a: &[u8], b: &[u8]) -> Vec<[usize; 2]> {
    // `longest[i * width + j]` is the answer's length for the first `i` of `a` and `j` of `b`.
    let width = b.len() + 1;
    let mut longest = vec![0_u32; (a.len() + 1) * width];
    for (i, x) in a.iter().enumerate() {
        let (above, row) = longest[i * width..].split_at_mut(width);
        for (j, y) in b.iter().enumerate() {
            row[j + 1] = if x == y { above[j] + 1 } else { above[j + 1].max(row[j]) };
        }
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), a.len(), b.len());
    while i > 0 && j > 0 {
        if a[i - 1] == b[j - 1] {
            (i, j) = (i - 1, j - 1);
            pairs.push([i, j]);
        } else if longest[(i - 1) * width + j] > longest[i * width + j - 1] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    pairs
}
