//! What a snapshot holds, whether it is in a file or on its way to a replica: keys, and the
//! scheduled entries, which are in auxiliary fields that Redis skips.

use crate::config::MAX_DATABASES;
use crate::rdb::{FileReader, FileWriter, Item};
use crate::resp::{Writer, decode_words, parse_digits};
use crate::state::{DbIndex, Keyspace, Record, Schedules};
use crate::stream::Defaults;
use std::io::{self, ErrorKind, Read, Write};

const LAST_TICKET: &str = "aeddy-last-ticket";
const SCHEDULED: &str = "aeddy-scheduled";

/// The kind of error for data that is sound, and uses a database that `databases` leaves out.
pub const TOO_FEW_DATABASES: ErrorKind = ErrorKind::QuotaExceeded;

/// Many entries go into one field, since Redis logs each field that it does not know.
pub fn write_schedules(
    writer: &mut FileWriter<impl Write>,
    schedules: &Schedules,
) -> io::Result<()> {
    const FIELD_BYTES: usize = 1 << 20;
    if schedules.last_ticket > 0 {
        writer.add_fact(LAST_TICKET, schedules.last_ticket.to_string().as_bytes())?;
    }
    for (db, schedule) in &schedules.by_database {
        let mut entries = schedule.iter().peekable();
        while entries.peek().is_some() {
            let (mut field, mut count) = (Writer::default(), 1);
            let words = field.open_array(10_000);
            field.bulk_number(*db);
            while let Some((key, ticket, fields)) = entries.next_if(|_| field.len() < FIELD_BYTES) {
                field.bulk(key);
                field.bulk_pair(ticket.ms, ticket.seq);
                field.bulk(fields);
                count += 3;
            }
            field.close(words, count);
            writer.add_fact(SCHEDULED, &field.bytes)?;
        }
    }
    Ok(())
}

/// Keys that have expired are loaded too, since what follows the snapshot may yet renew them.
/// `hear` is given the other auxiliary fields.
pub fn load(
    reader: &mut FileReader<impl Read>,
    keyspace: &mut Keyspace,
    defaults: Defaults,
    mut hear: impl FnMut(&[u8], &[u8]),
) -> io::Result<()> {
    while let Some(item) = reader.next(defaults)? {
        match item {
            Item::Key { db, key, value, expires_at_ms } => {
                let db = database(keyspace, db)?;
                if keyspace[db].get(&key).is_some() {
                    return Err(damaged("it holds a key twice"));
                }
                keyspace.insert(db, &key, Record::new(value, expires_at_ms));
            }
            Item::Fact { name, value } if name == SCHEDULED.as_bytes() => {
                load_scheduled(keyspace, &value)?
            }
            Item::Fact { name, value } if name == LAST_TICKET.as_bytes() => {
                keyspace.last_ticket = parse_digits(&value).unwrap_or(0).min(i64::MAX as u64);
            }
            Item::Fact { name, value } => hear(&name, &value),
        }
    }
    Ok(())
}

fn load_scheduled(keyspace: &mut Keyspace, field: &[u8]) -> io::Result<()> {
    let damaged = || damaged("its scheduled entries make no sense");
    let words = decode_words(field).ok_or_else(damaged)?;
    let Some((db, (entries, []))) = words.split_first().map(|(db, rest)| (db, rest.as_chunks()))
    else {
        return Err(damaged());
    };
    let db = database(keyspace, parse_digits(db).ok_or_else(damaged)?)?;
    let restore =
        |&[key, ticket, fields]: &[&[u8]; 3]| keyspace.restore_scheduled(db, key, ticket, fields);
    entries.iter().try_for_each(restore).ok_or_else(damaged)
}

fn database(keyspace: &Keyspace, number: u64) -> io::Result<DbIndex> {
    if number >= MAX_DATABASES as u64 {
        return Err(damaged("it names an impossible database"));
    }
    let left_out = || format!("it uses database {number}, which `databases` leaves out");
    keyspace.find_db(number as usize).ok_or_else(|| io::Error::new(TOO_FEW_DATABASES, left_out()))
}

fn damaged(problem: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem)
}
