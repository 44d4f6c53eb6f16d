//! Threads for what blocks. They are handed owned data, and answer over a channel.

use crate::process;
use mio::Waker;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

/// Where helpers' jobs run.
#[derive(Clone)]
pub enum Helpers {
    /// On threads, which start on first need and wake the loop when they have news.
    Threads(Arc<Waker>),
    /// On the loop, one job whenever this says so for the helper of that name. It lets a test
    /// replay any interleaving from a seed.
    Stepped(Rc<dyn Fn(&str) -> bool>),
}

type Job<S, N> = Box<dyn FnOnce(&mut S) -> N + Send>;

/// Runs jobs in order. They share a state `S`, and each answers with news `N`.
pub struct Helper<S, N> {
    name: &'static str,
    helpers: Helpers,
    thread: Option<Sender<Job<S, N>>>,
    /// These two are for running jobs here: when stepped, or if no thread could be had.
    state: Option<S>,
    queue: VecDeque<Job<S, N>>,
    news: (Sender<N>, Receiver<N>),
    unanswered: usize,
}

impl<S: Default + Send + 'static, N: Send + 'static> Helper<S, N> {
    pub fn new(name: &'static str, helpers: Helpers) -> Self {
        Self {
            name,
            helpers,
            state: None,
            thread: None,
            queue: VecDeque::new(),
            news: mpsc::channel(),
            unanswered: 0,
        }
    }

    pub fn unanswered(&self) -> usize {
        self.unanswered
    }

    pub fn submit(&mut self, job: impl FnOnce(&mut S) -> N + Send + 'static) {
        self.unanswered += 1;
        if let (None, None, Helpers::Threads(waker)) = (&self.thread, &self.state, &self.helpers) {
            self.thread = self.spawn(waker.clone());
        }
        match &self.thread {
            Some(jobs) => jobs.send(Box::new(job)).expect("a helper has panicked"),
            None => self.queue.push_back(Box::new(job)),
        }
        if let Helpers::Threads(waker) = self.helpers.clone()
            && self.run_one_here()
        {
            let _ = waker.wake();
        }
    }

    fn spawn(&self, waker: Arc<Waker>) -> Option<Sender<Job<S, N>>> {
        let ((jobs, queue), news) = (mpsc::channel::<Job<S, N>>(), self.news.0.clone());
        let work = move || {
            let mut state = S::default();
            for job in queue {
                // Either fails only if the loop is gone, and then nobody needs to know.
                let _ = news.send(job(&mut state));
                let _ = waker.wake();
            }
        };
        let spawned = process::spawn_helper(self.name, work);
        spawned
            .inspect_err(|error| {
                log::warn!("No thread for {}, so its work will pause the loop: {error}", self.name)
            })
            .ok()
            .and(Some(jobs))
    }

    fn run_one_here(&mut self) -> bool {
        let Some(job) = self.queue.pop_front() else { return false };
        self.news.0.send(job(self.state.get_or_insert_default())).is_ok()
    }

    pub fn take_news(&mut self) -> Option<N> {
        if self.unanswered == 0 {
            return None;
        }
        if matches!(&self.helpers, Helpers::Stepped(is_time) if is_time(self.name)) {
            self.run_one_here();
        }
        self.news.1.try_recv().ok().inspect(|_| self.unanswered -= 1)
    }

    /// Like [`take_news`](Self::take_news), but waits for it if any is owed.
    pub fn wait_for_news(&mut self) -> Option<N> {
        self.unanswered = self.unanswered.checked_sub(1)?;
        self.run_one_here();
        self.news.1.recv().ok()
    }
}
