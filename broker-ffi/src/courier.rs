//! The one thread that runs completions and the log callback, so that C is never called under a lock of the engine's.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use broker_core::lock;
use futures_util::future::BoxFuture;

const IDLE_TIME: Duration = Duration::from_secs(1);

struct Inbox {
    tasks: VecDeque<Arc<Task>>,
    /// The process in which the thread runs. A forked child inherits this, but not the thread.
    running_in: Option<u32>,
}

static INBOX: Mutex<Inbox> = Mutex::new(Inbox { tasks: VecDeque::new(), running_in: None });
static ARRIVAL: Condvar = Condvar::new();

pub struct Task(Mutex<Option<BoxFuture<'static, ()>>>);

impl Task {
    pub fn spawn(future: impl Future<Output = ()> + Send + 'static) {
        Arc::new(Self(Mutex::new(Some(Box::pin(future))))).wake();
    }

    fn poll(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        lock(&self.0).take_if(|future| future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready());
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let (mut inbox, process) = (lock(&INBOX), std::process::id());
        if inbox.running_in.is_some_and(|parent| parent != process) {
            std::mem::forget(std::mem::take(&mut inbox.tasks));
        }
        inbox.tasks.push_back(self);
        if inbox.running_in == Some(process) {
            ARRIVAL.notify_one();
        } else {
            inbox.running_in =
                std::thread::Builder::new().name("broker-courier".into()).spawn(run).ok().map(|_| process);
        }
    }
}

fn run() {
    loop {
        let waited = ARRIVAL.wait_timeout_while(lock(&INBOX), IDLE_TIME, |inbox| inbox.tasks.is_empty());
        let mut inbox = waited.unwrap_or_else(PoisonError::into_inner).0;
        let Some(task) = inbox.tasks.pop_front() else {
            inbox.running_in = None;
            return;
        };
        drop(inbox);
        task.poll();
    }
}
