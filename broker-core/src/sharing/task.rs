//! Futures that are polled by whichever thread wakes them, which spares each answer a hop to another thread.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use crate::model::lock;
use futures_util::future::BoxFuture;

use crate::host::Patience;

thread_local! {
    /// `Some` while this thread polls a task. Those that it wakes meanwhile wait here, so no two are locked at once.
    static WOKEN: RefCell<Option<VecDeque<Arc<Task>>>> = const { RefCell::new(None) };
}

pub(super) struct Task(Mutex<Option<BoxFuture<'static, ()>>>);

impl Task {
    /// Polls the future for the first time, and returns its task unless that finished it.
    pub fn start(future: impl Future<Output = ()> + Send + 'static) -> Option<Arc<Self>> {
        let task = Arc::new(Self(Mutex::new(Some(Box::pin(future)))));
        task.clone().run(Patience::Gathering);
        (!task.is_finished()).then_some(task)
    }

    pub fn is_finished(&self) -> bool {
        lock(&self.0).is_none()
    }

    /// It does nothing more once this returns.
    pub fn cancel(&self) {
        let future = lock(&self.0).take();
        drop(future);
    }

    fn run(self: Arc<Self>, mut patience: Patience) {
        let mut next = WOKEN.with_borrow_mut(|woken| match woken {
            Some(queue) => {
                queue.push_back(self);
                None
            }
            None => {
                *woken = Some(VecDeque::new());
                Some(self)
            }
        });
        while let Some(task) = next {
            let waker = Waker::from(task.clone());
            let poll = |future: &mut BoxFuture<()>| future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready();
            std::mem::replace(&mut patience, Patience::None).during(|| drop(lock(&task.0).take_if(poll)));
            next = WOKEN.with_borrow_mut(|woken| {
                let next = woken.as_mut().and_then(VecDeque::pop_front);
                woken.take_if(|_| next.is_none());
                next
            });
        }
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.run(Patience::None);
    }
}
