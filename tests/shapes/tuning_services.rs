// The shapes in Rust that are modelled on services. The rule was tuned on them too.
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::f64::consts::TAU;
use std::rc::Rc;

const TICKS: f64 = 2000.0;

extern "C" {
    fn shapes_random() -> f64;
    fn shapes_growth() -> usize;
}

fn between(low: f64, high: f64) -> f64 {
    low + (high - low) * unsafe { shapes_random() }
}

// Returns how many blocks of this size make up so many growths.
fn blocks(growths: f64, size: usize) -> f64 {
    growths * unsafe { shapes_growth() } as f64 / size as f64
}

// Returns one tick's share of a total for the run, rounded at random.
fn this_tick(total: f64) -> usize {
    (total / TICKS + between(0.0, 1.0)) as usize
}

// A shape's container, with two numbers from the seed that pick its parameters.
struct Shape<T> {
    held: T,
    dials: [f64; 2],
}

impl<T: Default> Default for Shape<T> {
    fn default() -> Self {
        Shape { held: T::default(), dials: [between(0.0, 1.0), between(0.0, 1.0)] }
    }
}

impl<T> Shape<T> {
    fn size(&self, low: f64, high: f64) -> usize {
        (low * (high / low).powf(self.dials[0])) as usize
    }

    fn setting(&self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.dials[1]
    }
}

struct Node {
    parent: RefCell<Option<Rc<Node>>>,
    _text: String,
}

#[derive(Default)]
struct Service {
    names: Shape<Vec<Box<[u8]>>>,
    versions: Shape<BTreeMap<(i32, usize), Vec<u8>>>,
    documents: Shape<VecDeque<Rc<Node>>>,
    replies: Shape<HashMap<u64, String>>,
    outbox: Shape<(f64, VecDeque<Vec<u8>>)>,
    slowest: Shape<BinaryHeap<Reverse<(u64, String)>>>,
    segments: Shape<VecDeque<Vec<Vec<u8>>>>,
    players: Shape<Vec<Vec<u8>>>,
    imports: Shape<Vec<String>>,
    leases: Shape<BTreeMap<(i32, usize), Vec<u8>>>,
    counters: Shape<HashMap<u32, Box<[u64; 6]>>>,
}

thread_local!(static SERVICE: RefCell<Service> = RefCell::default());

// Every name, of some tens of bytes, is interned for good.
#[inline(never)]
fn grows_by_tiny_interned_names(names: &mut Shape<Vec<Box<[u8]>>>) {
    let size = names.size(80.0, 100.0);
    for _ in 0..this_tick(blocks(1.05, size)) {
        names.held.push(vec![b'n'; size].into_boxed_slice());
    }
}

// Old versions are collected until a reader gets stuck and pins them all.
#[inline(never)]
fn grows_behind_a_stuck_reader(versions: &mut Shape<BTreeMap<(i32, usize), Vec<u8>>>, tick: i32) {
    let size = versions.size(6e4, 2e5);
    let stuck = versions.setting(900.0, 1600.0);
    for row in 0..this_tick(blocks(1.5, size) * TICKS / (TICKS - stuck)) {
        versions.held.insert((tick, row), Vec::with_capacity(size));
    }
    if f64::from(tick) < stuck && tick % 60 == 0 {
        versions.held = versions.held.split_off(&(tick - 20, 0));
    }
}

// The cache of documents fills early, but some of those it evicts are their own ancestors.
#[inline(never)]
fn grows_by_cycles_behind_a_full_cache(documents: &mut Shape<VecDeque<Rc<Node>>>) {
    let size = documents.size(1e5, 2e5);
    let capacity = blocks(documents.setting(1.0, 2.5), size);
    let cyclic = this_tick(blocks(1.6, size));
    for i in 0..cyclic + this_tick(8.0 * capacity) {
        let node = Rc::new(Node { parent: RefCell::new(None), _text: String::with_capacity(size) });
        if i < cyclic {
            *node.parent.borrow_mut() = Some(node.clone());
        }
        documents.held.push_front(node);
    }
    documents.held.truncate(capacity as usize);
}

// The key holds a timestamp, so nothing is ever found again, and a rare reply is huge.
#[inline(never)]
fn grows_by_memoised_replies_of_any_size(replies: &mut Shape<HashMap<u64, String>>) {
    let smallest = replies.size(1.2e4, 2.5e4);
    for _ in 0..this_tick(blocks(0.45, smallest)) {
        let size = (smallest as f64 / between(1e-4, 1.0).powf(0.85)).min(blocks(0.1, 1));
        replies.held.insert(replies.held.len() as u64, String::with_capacity(size as usize));
    }
}

// The subscriber reads in fits and starts, and on the whole more slowly than the publisher writes.
#[inline(never)]
fn grows_for_a_slow_subscriber(outbox: &mut Shape<(f64, VecDeque<Vec<u8>>)>) {
    let size = outbox.size(8e4, 2e5);
    let read = outbox.setting(3.0, 8.0);
    let (credit, queue) = &mut outbox.held;
    for _ in 0..this_tick(blocks(read + 2.2, size)) {
        queue.push_back(Vec::with_capacity(size));
    }
    *credit += blocks(read, size) / TICKS;
    if between(0.0, 1.0) < 0.05 {
        queue.drain(..queue.len().min(*credit as usize));
        *credit = credit.fract();
    }
}

// Only the slowest queries are kept, so they are replaced ever more rarely.
#[inline(never)]
fn flat_heap_of_the_slowest_queries(slowest: &mut Shape<BinaryHeap<Reverse<(u64, String)>>>) {
    let size = slowest.size(8e4, 2e5);
    let capacity = blocks(1.3, size);
    for _ in 0..this_tick(capacity * slowest.setting(3.0, 15.0)) {
        slowest.held.push(Reverse((between(0.0, 1e12) as u64, String::with_capacity(size))));
        if slowest.held.len() as f64 > capacity {
            slowest.held.pop();
        }
    }
}

// Whole segments expire, the first of them after up to half of the run.
#[inline(never)]
fn flat_segments_under_retention(segments: &mut Shape<VecDeque<Vec<Vec<u8>>>>, tick: i32) {
    let size = segments.size(3e4, 1e5);
    let span = segments.setting(60.0, 125.0) as i32;
    if tick % span == 0 {
        segments.held.push_front(Vec::new());
        segments.held.truncate(8);
    }
    for _ in 0..this_tick(blocks(4.0, size)) {
        segments.held[0].push(Vec::with_capacity(size));
    }
}

// Players leave at random, and the load has a daily cycle with quiet weekends.
#[inline(never)]
fn flat_players_over_several_weeks(players: &mut Shape<Vec<Vec<u8>>>, tick: i32) {
    let size = players.size(1.5e5, 4e5);
    let day = 7.0 * players.dials[0] + f64::from(tick) / TICKS * players.setting(21.0, 35.0);
    let load = (1.0 - 0.6 * (TAU * day).cos()) * if day % 7.0 < 5.0 { 1.0 } else { 0.4 };
    for _ in 0..this_tick(blocks(100.0 * load, size)) {
        players.held.push(Vec::with_capacity(size));
    }
    for _ in 0..this_tick(100.0 * players.held.len() as f64) {
        players.held.swap_remove(between(0.0, players.held.len() as f64) as usize);
    }
}

// An import builds up for a while and is then let go, all but a small steady remainder.
#[inline(never)]
fn flat_after_a_start_up_import(imports: &mut Shape<Vec<String>>, tick: i32) {
    let size = imports.size(8e4, 3e5);
    let done = imports.setting(200.0, 700.0);
    let importing = f64::from(tick) < done;
    for _ in 0..this_tick(blocks(if importing { 2.0 * TICKS / done } else { 3.0 }, size)) {
        imports.held.push(String::with_capacity(size));
    }
    for _ in 0..if importing { 0 } else { 20 } {
        if imports.held.len() as f64 > blocks(0.5, size) {
            imports.held.swap_remove(between(0.0, imports.held.len() as f64) as usize);
        }
    }
}

// Most leases are brief, and a few last for up to a third of the run.
#[inline(never)]
fn flat_leases_of_very_unequal_length(
    leases: &mut Shape<BTreeMap<(i32, usize), Vec<u8>>>,
    tick: i32,
) {
    let size = leases.size(8e4, 2e5);
    let longest = leases.setting(300.0, 660.0);
    for i in 0..this_tick(blocks(35.0, size)) {
        let expiry = tick + longest.powf(between(0.0, 1.0)) as i32;
        leases.held.insert((expiry, (tick as usize) << 16 | i), Vec::with_capacity(size));
    }
    leases.held = leases.held.split_off(&(tick, 0));
}

// The table of tiny counters is cleared for each interval, and keeps its capacity.
#[inline(never)]
fn flat_rate_limiter_cleared_each_interval(
    counters: &mut Shape<HashMap<u32, Box<[u64; 6]>>>,
    tick: i32,
) {
    let interval = counters.setting(250.0, 480.0) as i32;
    if tick % interval == 0 {
        counters.held.clear();
    }
    for _ in 0..counters.size(40.0, 90.0) {
        counters.held.entry(between(0.0, 3e5) as u32).or_default()[0] += 1;
    }
}

#[no_mangle]
pub extern "C" fn shapes_tick(tick: i32) {
    SERVICE.with(|service| {
        let service = &mut *service.borrow_mut();
        grows_by_tiny_interned_names(&mut service.names);
        grows_behind_a_stuck_reader(&mut service.versions, tick);
        grows_by_cycles_behind_a_full_cache(&mut service.documents);
        grows_by_memoised_replies_of_any_size(&mut service.replies);
        grows_for_a_slow_subscriber(&mut service.outbox);
        flat_heap_of_the_slowest_queries(&mut service.slowest);
        flat_segments_under_retention(&mut service.segments, tick);
        flat_players_over_several_weeks(&mut service.players, tick);
        flat_after_a_start_up_import(&mut service.imports, tick);
        flat_leases_of_very_unequal_length(&mut service.leases, tick);
        flat_rate_limiter_cleared_each_interval(&mut service.counters, tick);
    });
}

#[no_mangle]
pub extern "C" fn shapes_shut_down() {
    SERVICE.with(|service| {
        let service = &mut *service.borrow_mut();
        service.replies.held.clear();
        service.segments.held.clear();
    });
}
