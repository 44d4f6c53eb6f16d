//! Keeping each client in step with its user.

use super::{ClientId, Closing, State};
use crate::acl::{Attempt, Name};
use crate::pubsub::Kind;

impl State {
    pub fn set_user(&mut self, id: ClientId, name: Name, has_proved_it: bool) {
        let is_unrestricted = self.users.get(&name).is_some_and(|(_, user)| user.is_unrestricted());
        let client = &mut self.clients[id];
        client.has_proved_it = has_proved_it;
        client.is_logged_in = has_proved_it || self.users.are_open();
        client.is_trusted = client.is_logged_in && is_unrestricted;
        client.user = Some(name);
    }

    /// After any change to the users. Those who have lost theirs are disconnected, and so are
    /// subscribers of a channel that is no longer theirs.
    pub fn follow_users(&mut self, caller: ClientId) {
        let with_users =
            self.clients.iter().filter_map(|(id, client)| Some((id, client.user.clone()?)));
        for (id, name) in with_users.collect::<Vec<_>>() {
            let client = &self.clients[id];
            let may_stay = self.users.get(&name).is_some_and(|(_, user)| {
                let allows = |channel: &[u8], kind| {
                    let are_patterns = kind == Kind::Pattern;
                    user.check(&Attempt {
                        channels: &[channel],
                        are_patterns,
                        ..Attempt::default()
                    })
                    .is_ok()
                };
                user.is_unrestricted()
                    || [Kind::Channel, Kind::Pattern, Kind::Shard].into_iter().all(|kind| {
                        client.subscriptions.names(kind).iter().all(|channel| allows(channel, kind))
                    })
            });
            self.set_user(id, name, client.has_proved_it && may_stay);
            if !may_stay {
                // The rest of a transaction that is under way must not run with no rules at all.
                self.clients[id].is_logged_in = false;
                self.clients[id].is_trusted = false;
                self.close_client(
                    id,
                    if id == caller { Closing::AfterReply } else { Closing::Now },
                );
            }
        }
    }
}
