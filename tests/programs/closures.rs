// A thread's closure leaks 100 blocks of 10,000 bytes.
fn main() {
    println!("this gives standard output its buffer");
    let worker = std::thread::spawn(|| {
        for _ in 0..100 {
            let block = Vec::<u8>::with_capacity(10_000);
            unsafe { std::ptr::read_volatile(&block.as_ptr()) };
            std::mem::forget(block);
        }
    });
    worker.join().unwrap();
}
