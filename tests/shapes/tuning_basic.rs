// The shapes in Rust that the rule was tuned on. shapes.h describes the interface.
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::mpsc::{channel, Receiver, Sender};

const TICKS: i32 = 2000;
const BLOCK: usize = 16 << 10;

extern "C" {
    fn shapes_random() -> f64;
    fn shapes_growth() -> usize;
}

fn random() -> f64 {
    unsafe { shapes_random() }
}

fn all_blocks() -> usize {
    unsafe { shapes_growth() / BLOCK }
}

fn due(share: f64) -> usize {
    (all_blocks() as f64 / (share * f64::from(TICKS)) + random()) as usize
}

struct State {
    words: HashMap<u64, Vec<u8>>,
    mail: (Sender<Vec<u8>>, Receiver<Vec<u8>>),
    recent: VecDeque<Vec<u8>>,
    snapshot: BTreeMap<usize, Vec<u8>>,
    jobs: Vec<Vec<u8>>,
}

thread_local!(static STATE: RefCell<State> = RefCell::new(State {
    words: HashMap::new(),
    mail: channel(),
    recent: VecDeque::new(),
    snapshot: BTreeMap::new(),
    jobs: Vec::new(),
}));

// New words become rarer as the text goes on, but never stop coming.
#[inline(never)]
fn grows_like_a_vocabulary(state: &mut State, tick: i32) {
    let progress = f64::from(tick + 1) / f64::from(TICKS);
    for _ in 0..due(progress.powf(0.25) / 0.9) {
        state.words.insert(state.words.len() as u64, Vec::with_capacity(BLOCK));
    }
}

// The reader keeps up for the first half of the run.
#[inline(never)]
fn grows_in_a_channel(state: &mut State, tick: i32) {
    for _ in 0..3 + if tick > TICKS / 2 { due(0.5) } else { 0 } {
        state.mail.0.send(Vec::with_capacity(BLOCK)).unwrap();
    }
    state.mail.1.try_iter().take(3).for_each(drop);
}

#[inline(never)]
fn flat_ring(state: &mut State) {
    for _ in 0..due(0.1) {
        state.recent.push_front(Vec::with_capacity(BLOCK));
    }
    state.recent.truncate(all_blocks());
}

#[inline(never)]
fn flat_snapshot_that_is_replaced(state: &mut State, tick: i32) {
    if tick % (TICKS / 7) == 0 {
        let mut fresh = BTreeMap::new();
        for key in 0..all_blocks() {
            fresh.insert(key, Vec::with_capacity(BLOCK));
        }
        state.snapshot = fresh;
    }
}

// Bursts of any size arrive at random, and are worked off.
#[inline(never)]
fn flat_queue_with_bursts(state: &mut State) {
    let burst = if random() < 0.015 { -(1.0 - random()).ln() * all_blocks() as f64 / 2.0 } else { 0.0 };
    for _ in 0..burst as usize {
        state.jobs.push(Vec::with_capacity(BLOCK));
    }
    state.jobs.truncate(state.jobs.len().saturating_sub(due(0.04)));
}

#[no_mangle]
pub extern "C" fn shapes_tick(tick: i32) {
    STATE.with(|state| {
        let state = &mut state.borrow_mut();
        grows_like_a_vocabulary(state, tick);
        grows_in_a_channel(state, tick);
        flat_ring(state);
        flat_snapshot_that_is_replaced(state, tick);
        flat_queue_with_bursts(state);
    });
}

#[no_mangle]
pub extern "C" fn shapes_shut_down() {
    STATE.with(|state| state.borrow_mut().words.clear());
}
