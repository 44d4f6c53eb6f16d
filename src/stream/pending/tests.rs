use super::*;

/// What each ID should be: its owner, its delivery time, and when it was last put.
type Model = BTreeMap<StreamId, (Option<ConsumerId>, Option<u64>, u64)>;

fn id(ms: u64) -> StreamId {
    StreamId::new(ms, 0)
}

fn assert_same(list: &mut PendingList, model: &Model, random: &mut fastrand::Rng, now: u64) {
    assert_eq!(list.len(), model.len());
    assert_eq!(list.last().map(Pending::id).as_ref(), model.keys().next_back());

    let (start, end) = (id(random.u64(..1000)), id(random.u64(1000..3000)));
    let (owner, idle) = (random.bool().then(|| ConsumerId(random.u32(..5))), random.u64(..50));
    let expected = model.range(start..=end).filter(|(_, (has, at, _))| {
        (owner.is_none() || *has == owner) && at.is_none_or(|at| now - at >= idle)
    });
    assert!(
        list.select(start, end, owner, idle, now).map(Pending::id).eq(expected.map(|(id, _)| *id))
    );

    let chunks_with_owner =
        model.iter().map(|(id, (owner, _, _))| (owner.unwrap_or(NOBODY), list.key_for(*id)));
    assert_eq!(list.indexes.by_owner, chunks_with_owner.collect());

    let mut by_age: Vec<_> = model.iter().map(|(id, (_, at, order))| (*at, *order, *id)).collect();
    by_age.sort();
    assert_eq!(list.oldest_delivery_ms(), by_age.iter().find_map(|(at, _, _)| *at));
    let (count, mut visited) = (random.usize(1..400), Vec::new());
    list.visit_oldest(|entry| {
        visited.push(entry.id());
        if visited.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert!(visited.iter().eq(by_age.iter().take(count).map(|(_, _, id)| id)));
}

#[test]
fn agrees_with_a_plain_map_in_all_three_orders() {
    let mut random = fastrand::Rng::with_seed(6);
    let (mut list, mut model) = (PendingList::default(), Model::new());
    for step in 0..60_000 {
        let now = 1000 + step / 100;
        let is_filling = step / 10_000 % 2 == 0;
        let id = id(if random.bool() { step % 3000 } else { random.u64(..3000) });
        let (before, expected) = match random.u8(..20) {
            0 if is_filling => (list.release(id, 1), model.insert(id, (None, None, step))),
            1..16 if is_filling => {
                let (owner, at) = (ConsumerId(random.u32(..5)), now - random.u64(..3));
                (list.assign(id, owner, at, 1), model.insert(id, (Some(owner), Some(at), step)))
            }
            _ => (list.remove(id), model.remove(&id)),
        };
        let before = before.map(|entry| (entry.owner(), entry.delivered_at_ms()));
        assert_eq!(before, expected.map(|(owner, at, _)| (owner, at)));
        if step % 97 == 0 {
            assert_same(&mut list, &model, &mut random, now);
        }
    }
}

#[test]
fn memory_follows_the_entries_that_remain() {
    let mut list = PendingList::default();
    for ms in 0..128_000 {
        list.assign(id(ms), ConsumerId(0), 1, 1);
    }
    assert!(list.bytes() <= 39 * list.len(), "{} bytes", list.bytes());
    for ms in (0..128_000).filter(|ms| ms % 128 != 5) {
        list.remove(id(ms));
    }
    assert_eq!(list.len(), 1000);
    assert!(list.bytes() <= 100 * list.len(), "{} bytes", list.bytes());
}
