// Shapes in Rust that were written without sight of the rule. shapes.h describes the interface.
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::rc::Rc;

const TICKS: f64 = 2000.0;
const KIB: f64 = 1024.0;

extern "C" {
    fn shapes_random() -> f64;
    fn shapes_growth() -> usize;
}

fn between(low: f64, high: f64) -> f64 {
    low + (high - low) * unsafe { shapes_random() }
}

fn dither(mean: f64) -> usize {
    (mean + between(0.0, 1.0)) as usize
}

// Returns how many blocks of this size make up the growth.
fn blocks(size: f64) -> f64 {
    unsafe { shapes_growth() as f64 / size }
}

// A parameter that is drawn once in a run.
#[derive(Default)]
struct Drawn(Option<f64>);

impl Drawn {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        *self.0.get_or_insert_with(|| between(low, high))
    }
}

type Bytes = Vec<u8>;

#[derive(Default)]
struct Service {
    reads: (Drawn, VecDeque<Rc<Bytes>>, Vec<Rc<Bytes>>),
    reordering: (Drawn, BinaryHeap<(Reverse<usize>, Bytes)>),
    spans: (Drawn, Vec<String>),
    gossip: (Drawn, HashMap<usize, Bytes>),
    watchers: (Drawn, Vec<Bytes>),
    versions: (Drawn, BTreeMap<(usize, usize), Bytes>),
    reservoir: (Drawn, Vec<String>, f64),
    archive: (Drawn, [VecDeque<Bytes>; 3]),
    raft: (Drawn, VecDeque<Bytes>),
    templates: (Drawn, HashMap<usize, String>),
    windows: (Drawn, BTreeMap<usize, Vec<Bytes>>),
    uploads: (Drawn, Vec<(f64, Bytes)>),
}

thread_local!(static SERVICE: RefCell<Service> = RefCell::default());

// Now and then a small key is kept, which holds on to the whole buffer it was read into.
#[inline(never)]
fn grows_by_slices_that_pin_buffers(service: &mut Service) {
    let (size, recent, keys) = &mut service.reads;
    let size = size.between(64.0, 512.0) * KIB;
    for _ in 0..4 {
        let buffer = Rc::new(Vec::with_capacity(size as usize));
        if dither(2.0 * blocks(size) / TICKS / 4.0) > 0 {
            keys.push(Rc::clone(&buffer));
        }
        recent.push_front(buffer);
    }
    recent.truncate(between(40.0, 80.0) as usize);
}

// Messages leave in order, until the one that is due next never comes.
#[inline(never)]
fn grows_behind_a_missing_message(service: &mut Service, tick: f64) {
    let (lost_at, waiting) = &mut service.reordering;
    let lost_at = lost_at.between(0.2, 0.8) * TICKS;
    for _ in 0..dither(between(0.0, 2.6) * blocks(20.0 * KIB) / (TICKS - lost_at)) {
        let body = Vec::with_capacity((between(1.0, 39.0) * KIB) as usize);
        waiting.push((Reverse(tick as usize), body));
    }
    if tick < lost_at && between(0.0, 1.0) < 0.1 {
        waiting.clear();
    }
}

// The root span of a trace never closes, and collects events as the daily load brings them.
#[inline(never)]
fn grows_by_events_of_an_open_span(service: &mut Service, tick: f64) {
    let (days, events) = &mut service.spans;
    let load = 1.0 + 0.9 * (tick / TICKS * days.between(4.0, 14.0) * std::f64::consts::TAU).sin();
    for _ in 0..dither(1.3 * load * blocks(700.0) / TICKS) {
        events.push(String::with_capacity(between(40.0, 1360.0) as usize));
    }
}

// Each peer's state is replaced often, and lists every member that has ever joined.
#[inline(never)]
fn grows_by_ever_larger_gossip(service: &mut Service, tick: f64) {
    let (peers, states) = &mut service.gossip;
    let peers = peers.between(20.0, 200.0).floor();
    for _ in 0..dither(peers / 30.0) {
        let size = blocks(peers) * (0.3 + 1.5 * tick / TICKS);
        states.insert(between(0.0, peers) as usize, Vec::with_capacity(size as usize));
    }
}

// Each reconnection registers a share of the watchers again, earlier duplicates included.
#[inline(never)]
fn grows_by_multiplying_watchers(service: &mut Service, tick: f64) {
    let (period, watchers) = &mut service.watchers;
    let period = period.between(40.0, 160.0).floor();
    if tick % period == 0.0 {
        let wanted = 2.0 * blocks(48.0 * KIB) * 40f64.powf(tick / TICKS - 1.0);
        watchers.resize_with(wanted as usize, || Vec::with_capacity(48 << 10));
    }
}

// The vacuum removes old row versions, but skips the last few tables.
#[inline(never)]
fn grows_in_tables_that_the_vacuum_skips(service: &mut Service, tick: f64) {
    let (skipped, versions) = &mut service.versions;
    let skipped = skipped.between(2.0, 6.0).floor();
    let batch = 1.5 * blocks(32.0 * KIB) * 20.0 / skipped / TICKS;
    for i in 0..dither(batch) {
        let key = (between(0.0, 20.0) as usize, tick as usize * 1000 + i);
        versions.insert(key, Vec::with_capacity(32 << 10));
    }
    if tick as usize % 130 == 129 {
        *versions = versions.split_off(&(20 - skipped as usize, 0));
    }
}

// A uniform sample of all requests so far, whose entries are replaced ever more rarely.
#[inline(never)]
fn flat_reservoir_sample(service: &mut Service) {
    let (fill_time, kept, seen) = &mut service.reservoir;
    let limit = blocks(24.0 * KIB);
    for _ in 0..dither(limit / fill_time.between(100.0, 600.0)) {
        *seen += 1.0;
        let request = String::with_capacity((between(2.0, 46.0) * KIB) as usize);
        if *seen <= limit {
            kept.push(request);
        } else if let Some(slot) = kept.get_mut(between(0.0, *seen) as usize) {
            *slot = request;
        }
    }
}

// Metrics are kept at three resolutions, and the coarsest takes up to half the run to fill.
#[inline(never)]
fn flat_round_robin_archive(service: &mut Service, tick: f64) {
    let (length, tiers) = &mut service.archive;
    let length = length.between(30.0, 60.0);
    for (tier, step) in tiers.iter_mut().zip([1, 4, 16]) {
        if tick as usize % step == 0 {
            tier.push_front(Vec::with_capacity(blocks(2.0 * length) as usize));
            tier.truncate(length as usize);
        }
    }
}

// A snapshot cuts the log back to a tail that is kept for slow followers.
#[inline(never)]
fn flat_replicated_log(service: &mut Service) {
    let (snapshots, log) = &mut service.raft;
    let limit = blocks(40.0 * KIB);
    for _ in 0..dither(between(0.0, 2.0) * snapshots.between(4.5, 9.0) * limit / TICKS) {
        log.push_front(Vec::with_capacity((between(1.0, 79.0) * KIB) as usize));
    }
    if log.len() as f64 > 1.4 * limit {
        log.truncate((between(0.3, 0.5) * limit) as usize);
    }
}

// Nothing is evicted, but there are only so many templates, some far more popular than others.
#[inline(never)]
fn flat_compiled_templates(service: &mut Service) {
    let (count, compiled) = &mut service.templates;
    let count = count.between(300.0, 3000.0).floor();
    for _ in 0..dither(count / 90.0) {
        let id = (count * between(0.0, 1.0).powi(3)) as usize;
        let size = blocks(count) * between(0.1, 1.9);
        compiled.entry(id).or_insert_with(|| String::with_capacity(size as usize));
    }
}

// Events are grouped by their own time, and a window closes once late ones are no longer expected.
#[inline(never)]
fn flat_windows_behind_a_watermark(service: &mut Service, tick: f64) {
    let (width, windows) = &mut service.windows;
    let width = width.between(60.0, 200.0);
    for _ in 0..dither(between(0.0, 1.0) * blocks(32.0 * KIB) / width) {
        let window = ((tick - between(0.0, width)) / width) as usize;
        windows.entry(window).or_default().push(Vec::with_capacity(32 << 10));
    }
    windows.retain(|&window, _| (window + 3) as f64 * width > tick);
}

// A limited number of uploads, of very unequal sizes, are held whole until they finish.
#[inline(never)]
fn flat_uploads_in_progress(service: &mut Service, tick: f64) {
    let (slots, uploads) = &mut service.uploads;
    uploads.retain(|(end, _)| *end > tick);
    if (uploads.len() as f64) < slots.between(15.0, 40.0) {
        let size = 2f64.powf(between(4.0, 13.0)) * KIB;
        let end = tick + between(5.0, 30.0) + size / (80.0 * KIB);
        uploads.push((end, Vec::with_capacity(size as usize)));
    }
}

#[no_mangle]
pub extern "C" fn shapes_tick(tick: i32) {
    let tick = f64::from(tick);
    SERVICE.with(|service| {
        let service = &mut service.borrow_mut();
        grows_by_slices_that_pin_buffers(service);
        grows_behind_a_missing_message(service, tick);
        grows_by_events_of_an_open_span(service, tick);
        grows_by_ever_larger_gossip(service, tick);
        grows_by_multiplying_watchers(service, tick);
        grows_in_tables_that_the_vacuum_skips(service, tick);
        flat_reservoir_sample(service);
        flat_round_robin_archive(service, tick);
        flat_replicated_log(service);
        flat_compiled_templates(service);
        flat_windows_behind_a_watermark(service, tick);
        flat_uploads_in_progress(service, tick);
    });
}

#[no_mangle]
pub extern "C" fn shapes_shut_down() {
    SERVICE.with(|service| drop(service.take()));
}
