//! usage: mutex contended|healthy
//! Four threads take jobs from channels and update a table, which "sweeper" holds for 15 ms in
//! every 25 when contended.
use std::sync::{mpsc, Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

fn spawn(name: String, work: impl FnOnce() + Send + 'static) {
    thread::Builder::new().name(name).spawn(work).unwrap();
}

#[inline(never)]
fn sweep(table: &Mutex<u64>, time: Duration) {
    let mut entries = table.lock().unwrap();
    let start = Instant::now();
    while start.elapsed() < time {
        *entries += 1;
    }
}

fn main() {
    let contended = std::env::args().nth(1).unwrap() == "contended";
    let table = Arc::new(Mutex::new(0));
    let mut queues = Vec::new();
    for i in 0..4 {
        let (queue, jobs) = mpsc::channel::<u64>();
        let table = table.clone();
        queues.push(queue);
        spawn(format!("shard{i}"), move || {
            for job in jobs {
                *table.lock().unwrap() += job;
            }
        });
    }
    spawn("sweeper".into(), move || loop {
        thread::sleep(Duration::from_millis(10));
        sweep(&table, Duration::from_micros(if contended { 15000 } else { 10 }));
    });
    println!("ready");
    for queue in queues.iter().cycle() {
        thread::sleep(Duration::from_millis(1));
        queue.send(1).unwrap();
    }
}
