//! ACL categories. A command has those of its family, and those that follow from its flags.

use super::Flag::{self, *};
use super::table::{Command, Table};

pub struct Category {
    pub name: &'static str,
    rule: Rule,
}

enum Rule {
    Family,
    AnyOf(&'static [Flag]),
    Test(fn(&Command) -> bool),
}

const fn family(name: &'static str) -> Category {
    Category { name, rule: Rule::Family }
}

const fn flagged(name: &'static str, flags: &'static [Flag]) -> Category {
    Category { name, rule: Rule::AnyOf(flags) }
}

const fn tested(name: &'static str, test: fn(&Command) -> bool) -> Category {
    Category { name, rule: Rule::Test(test) }
}

/// In Redis's order, with those that no command here has.
pub static CATEGORIES: [Category; 22] = [
    family("keyspace"),
    tested("read", |command| command.spec.has(ReadOnly) && !family("scripting").includes(command)),
    flagged("write", &[Write]),
    family("set"),
    family("sortedset"),
    family("list"),
    family("hash"),
    family("string"),
    family("array"),
    family("bitmap"),
    family("hyperloglog"),
    family("geo"),
    family("stream"),
    flagged("pubsub", &[PubSub]),
    flagged("admin", &[Admin, AdminCategory]),
    flagged("fast", &[Fast]),
    tested("slow", |command| !command.spec.has(Fast)),
    flagged("blocking", &[Blocking]),
    flagged("dangerous", &[Admin, AdminCategory, Dangerous]),
    family("connection"),
    family("transaction"),
    family("scripting"),
];

impl Category {
    fn includes(&self, command @ Command { spec, .. }: &Command) -> bool {
        let is_container = spec.arity < -1 && !spec.subcommands.is_empty();
        match self.rule {
            Rule::Family => !is_container && command.family.categories.contains(&self.name),
            Rule::AnyOf(flags) => flags.iter().any(|&flag| spec.has(flag)),
            Rule::Test(test) => test(command),
        }
    }
}

impl Command {
    pub fn categories(&self) -> Vec<&'static str> {
        CATEGORIES
            .iter()
            .filter(|category| category.includes(self))
            .map(|category| category.name)
            .collect()
    }
}

impl Table {
    pub(super) fn in_category(
        &self,
        category: &'static Category,
    ) -> impl Iterator<Item = &Command> {
        self.all().filter(|command| category.includes(command))
    }
}
