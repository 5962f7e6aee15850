//! Runs one piece of work from Rust, and prints what `bench/work.py` says that every driver prints.

mod queues;

use std::time::Instant;

use queues::{Dialogs, Queue, Sqlite};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The fields of `Work`, in `bench/work.py`.
struct Work {
    style: String,
    messages: usize,
    batch: usize,
    workers: usize,
    size: usize,
    lanes: usize,
    drain: usize,
}

/// Returns the seconds that each transaction took.
fn drive(mut queue: impl Queue, work: &Work) -> Outcome<Vec<f64>> {
    let rounds = work.messages / work.batch / work.workers;
    let (passes, sends, take) = if work.drain > 0 { (1, rounds, work.drain) } else { (rounds, 1, work.batch) };
    let mut times = Vec::with_capacity(2 * rounds);
    for _ in 0..passes {
        for step in 0..sends + sends * work.batch / take {
            let started = Instant::now();
            if step < sends {
                queue.send()?;
            } else {
                assert_eq!(queue.receive(take)?, take * work.size);
            }
            times.push(started.elapsed().as_secs_f64());
        }
    }
    Ok(times)
}

fn measure<Q: Queue + Send>(work: &Work, open: impl Fn() -> Outcome<Q>) -> Outcome {
    let queues = (0..work.workers).map(|_| open()).collect::<Outcome<Vec<Q>>>()?;
    let started = Instant::now();
    let times = std::thread::scope(|scope| {
        let workers: Vec<_> = queues.into_iter().map(|queue| scope.spawn(|| drive(queue, work))).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker failed")).collect::<Outcome<Vec<_>>>()
    });
    let (seconds, mut times) = (started.elapsed().as_secs_f64(), times?.concat());
    times.sort_by(f64::total_cmp);
    println!("{seconds} {} {}", times[times.len() / 2], times[times.len() * 99 / 100]);
    Ok(())
}

fn main() -> Outcome {
    let [peer, path, style, numbers @ ..] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("run this through `make bench`".into());
    };
    let numbers = numbers.iter().map(|number| number.parse()).collect::<Result<Vec<usize>, _>>()?;
    let [messages, batch, workers, size, lanes, drain] = numbers[..] else { return Err("too few numbers".into()) };
    let work = Work { style: style.clone(), messages, batch, workers, size, lanes, drain };
    if peer == "sqlite" {
        return measure(&work, || Sqlite::open(path, &work));
    }
    let broker = broker_core::Broker::open(path)?;
    measure(&work, || Dialogs::open(broker.clone(), &work))
}
