//! Taking a message to its subscribers.

use super::clients::Frame;
use super::{ClientId, Clients, State};
use crate::pubsub::{Audience, Kind};
use crate::resp::{Protocol, Writer};
use std::time::Duration;

/// The client whose command is running. Its own copy of a message must not land inside its reply.
pub struct Publisher<'a> {
    pub id: ClientId,
    pub pushes: &'a mut Vec<u8>,
}

/// What a message needs beyond being sent.
#[derive(Clone, Copy, Default)]
pub struct Care {
    /// It leaves once the journal is safe this far.
    pub position: u64,
    pub pauses_publisher: bool,
}

impl State {
    pub fn send_to_monitors(&mut self, line: &[u8], except: ClientId) {
        let mut frame = Frame::new(line, self.monitors.len());
        for &id in self.monitors.iter().filter(|&&id| id != except) {
            if !self.clients.send_frame(id, &mut frame, 0) {
                let is_dropped = self.clients.check_limits(id, 0, self.clock.uptime());
                self.stats.output_buffer_disconnections += u64::from(is_dropped);
            }
        }
    }

    /// Returns how many get the message.
    #[inline(always)]
    pub fn publish(
        &mut self,
        kind: Kind,
        channel: &[u8],
        message: &[u8],
        publisher: Option<&mut Publisher>,
        care: Care,
    ) -> usize {
        let mut fan_out = FanOut {
            uptime: self.clock.uptime(),
            clients: &mut self.clients,
            publisher,
            care,
            slow: Vec::new(),
            receivers: 0,
            dropped: 0,
        };
        if let Some(audience) = self.pubsub.channels(kind).get(channel) {
            match kind {
                Kind::Shard => fan_out.send(audience, b"$8\r\nsmessage\r\n", [channel, message]),
                _ => fan_out.send(audience, b"$7\r\nmessage\r\n", [channel, message]),
            }
        }
        if kind == Kind::Channel {
            self.pubsub.match_patterns(channel, |pattern, audience| {
                fan_out.send(audience, b"$8\r\npmessage\r\n", [pattern, channel, message]);
            });
        }
        let FanOut { publisher, slow, receivers, dropped, .. } = fan_out;
        self.stats.output_buffer_disconnections += dropped;
        if let Some(id) = publisher.map(|publisher| publisher.id) {
            slow.into_iter().for_each(|subscriber| self.pause_for(subscriber, id));
        }
        receivers
    }
}

/// One publish, on its way to any number of audiences.
struct FanOut<'a, 'b> {
    clients: &'a mut Clients,
    uptime: Duration,
    publisher: Option<&'a mut Publisher<'b>>,
    care: Care,
    /// The subscribers that the publisher is to wait for.
    slow: Vec<ClientId>,
    receivers: usize,
    dropped: u64,
}

impl FanOut<'_, '_> {
    /// Encodes the message once for each protocol that the audience speaks.
    #[inline(never)]
    fn send<const V: usize, const N: usize>(
        &mut self,
        audience: &Audience<ClientId>,
        verb: &[u8; V],
        words: [&[u8]; N],
    ) {
        self.receivers += audience.len();
        let mut unsent = audience.len();
        let Some(&first) = audience.iter().next() else { return };
        let mut writer = Writer::new(self.clients.buffers.take(), self.clients[first].protocol);
        while unsent > 0 {
            writer.bytes.clear();
            writer.push(1 + N);
            writer.raw(verb);
            for word in words {
                writer.bulk(word);
            }
            let mut frame = Frame::new(&writer.bytes, audience.len());
            for &id in audience.iter() {
                if self.clients[id].protocol == writer.protocol {
                    self.deliver(id, &mut frame);
                    unsent -= 1;
                }
            }
            writer.protocol = if writer.is_resp3() { Protocol::Resp2 } else { Protocol::Resp3 };
        }
        self.clients.buffers.give_back(writer.bytes);
    }

    #[inline(always)]
    fn deliver(&mut self, id: ClientId, frame: &mut Frame) {
        if let Some(publisher) = self.publisher.as_mut().filter(|publisher| publisher.id == id) {
            publisher.pushes.extend_from_slice(frame.bytes());
            return;
        }
        let is_clear = self.clients.send_frame(id, frame, self.care.position);
        if self.care.pauses_publisher && self.is_nearly_full(id) {
            self.clients[id].excused_bytes += frame.bytes().len();
            self.slow.push(id);
        } else if !is_clear {
            self.dropped += u64::from(self.clients.check_limits(id, 0, self.uptime));
        }
    }

    fn is_nearly_full(&self, id: ClientId) -> bool {
        let client = &self.clients[id];
        client.closing().is_none()
            && client.owed_bytes() >= self.clients.limits[client.class()].lower_bytes() / 4 * 3
    }
}
