//! Finds a command by name, in any letter case, without allocating.

use super::error::{excerpt, shown};
use super::parse::is;
use super::{Error, FAMILIES, Family, Result, Spec};
use crate::resp::Args;
use crate::short;
use crate::state::CommandId;
use hashbrown::HashTable;
use std::cell::Cell;
use std::ops::Index;

pub struct Command {
    pub id: CommandId,
    pub spec: &'static Spec,
    pub family: &'static Family,
}

/// Every command, each container followed by its subcommands.
pub struct Table {
    commands: Vec<Command>,
    top_level: HashTable<(Name, CommandId)>,
    /// The name that was last found, as it was spelled. Pipelines repeat one.
    recent: Cell<(Name, CommandId)>,
}

impl Table {
    pub fn new() -> Self {
        let recent = Cell::new((Name { start: 0, end: 0, len: usize::MAX }, CommandId(0)));
        let mut table = Self { commands: Vec::new(), top_level: HashTable::new(), recent };
        for &family in FAMILIES {
            for spec in family.commands {
                let next_id = |commands: &Vec<_>| CommandId(commands.len() as u16);
                let id = next_id(&table.commands);
                for spec in [spec].into_iter().chain(spec.subcommands) {
                    table.commands.push(Command { id: next_id(&table.commands), spec, family });
                }
                assert!(spec.name.len() <= short::MAX_PACKED_BYTES);
                let name = Name::new(spec.name.as_bytes());
                table.top_level.insert_unique(name.hash(), (name, id), |(name, _)| name.hash());
            }
        }
        assert!(table.commands.len() <= crate::acl::MAX_COMMANDS);
        table
    }

    /// Subcommands included.
    pub(super) fn all(&self) -> impl Iterator<Item = &Command> {
        self.commands.iter()
    }

    pub(super) fn top_level(&self) -> impl Iterator<Item = &Command> {
        self.all().filter(|command| !command.spec.name.contains('|'))
    }

    pub(super) fn subcommands(&self, command: &Command) -> &[Command] {
        &self.commands[usize::from(command.id.0) + 1..][..command.spec.subcommands.len()]
    }

    /// Takes names like `xgroup|create` too.
    pub(super) fn find(&self, name: &[u8]) -> Option<&Command> {
        self.find_top_level(name).or_else(|| self.all().find(|command| is(name, command.spec.name)))
    }

    #[inline(always)]
    pub(super) fn find_top_level(&self, name: &[u8]) -> Option<&Command> {
        let (spelled, (recent, id)) = (Name::new(name), self.recent.get());
        if spelled == recent {
            return Some(&self[id]);
        }
        let name = spelled.lowered();
        let &(_, id) = self.top_level.find(name.hash(), |(known, _)| *known == name)?;
        self.recent.set((spelled, id));
        Some(&self[id])
    }

    /// The command or subcommand that a request names. `args` must not be empty.
    #[inline(always)]
    pub(super) fn resolve(&self, args: Args) -> Result<&Command> {
        let command = self.find_top_level(args[0]).ok_or_else(|| unknown_command(args))?;
        if command.spec.subcommands.is_empty() || args.len() == 1 {
            Ok(command)
        } else {
            self.resolve_within(command, args)
        }
    }

    #[inline(never)]
    fn resolve_within(&self, container: &Command, args: Args) -> Result<&Command> {
        let found = self.subcommands(container).iter().find(|sub| is(args[1], sub.spec.own_name()));
        found.ok_or_else(|| {
            let (container, name) = (shown(args[0]).to_uppercase(), excerpt(args[1], 128));
            format!("ERR unknown subcommand '{name}'. Try {container} HELP.").into()
        })
    }
}

impl Index<CommandId> for Table {
    type Output = Command;

    #[inline]
    fn index(&self, id: CommandId) -> &Command {
        &self.commands[usize::from(id.0)]
    }
}

/// A command's name as three numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Name {
    start: u64,
    end: u64,
    len: usize,
}

impl Name {
    #[inline]
    fn new(name: &[u8]) -> Self {
        let (start, end) = short::pack(name);
        Self { start, end, len: name.len() }
    }

    #[inline]
    fn lowered(self) -> Self {
        Self { start: short::lower(self.start), end: short::lower(self.end), ..self }
    }

    /// Only our own names are ever inserted, so it needs no secret.
    #[inline]
    fn hash(&self) -> u64 {
        (self.start ^ self.end.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(20)
    }
}

#[cold]
fn unknown_command(args: Args) -> Error {
    let mut text = format!("ERR unknown command '{}'", excerpt(args[0], 128));
    let mut beginning = String::new();
    for word in &args[1..] {
        let Some(room @ 1..) = 128_usize.checked_sub(beginning.len()) else { break };
        beginning += &format!("'{}' ", excerpt(word, room));
    }
    if !beginning.is_empty() {
        text += &format!(", with args beginning with: {beginning}");
    }
    text.into()
}
