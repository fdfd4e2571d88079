// Threads that keep buffers, and a panic that is caught.
use std::{panic, thread};

#[inline(never)]
fn hoard(count: usize) -> Vec<Vec<u8>> {
    let mut buffers = Vec::new();
    for i in 0..count {
        buffers.push(vec![i as u8; 100_000]);
    }
    buffers
}

fn main() {
    let workers: Vec<_> = (0..4).map(|_| thread::spawn(|| hoard(200))).collect();
    let buffers: usize = workers.into_iter().map(|w| w.join().unwrap().len()).sum();
    panic::set_hook(Box::new(|_| {}));
    let caught = panic::catch_unwind(|| panic!("on purpose")).is_err();
    println!("{} {}", buffers, caught);
}
