//! The threads that read chunks in turn, and decode each from the first block that they can find in it.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::Scope;

use super::Framing;
use super::chunk::{Chunk, Chunks};
use super::decoder::Decoder;
use super::tokens::TokenBuffer;
use crate::base::budget::{Budget, Loan};

/// Copying matches and scanning cannot be shared out, so more workers than this would only wait.
const MOST_WORKERS: usize = 6;
/// Jobs that a stream may always have. Any more come from [`SPARE_JOBS`], so memory does not grow with the cores.
const GUARANTEED_JOBS: usize = 3;
static SPARE_JOBS: Budget = Budget::new(16);

/// A chunk, and what was decoded of it.
pub struct InflateJob {
    pub chunk: Chunk,
    /// The block that `tokens` start at. It is a guess until the stream is decoded up to there.
    pub start: Option<usize>,
    pub tokens: TokenBuffer,
    /// As it was after the last of them.
    pub decoder: Decoder,
    _loan: Option<Loan<'static>>,
}

impl InflateJob {
    /// Decodes from each likely block start in turn, until one works or false starts have cost as much as the chunk.
    fn guess(&mut self) {
        /// What a false start is charged at least, in bits.
        const ATTEMPT: usize = 1 << 10;
        let mut allowance = self.chunk.length * 8;
        self.start = None;
        for start in self.chunk.candidates() {
            self.decoder.start_at_block(start);
            if self
                .decoder
                .run(&self.chunk, None, &mut self.tokens)
                .is_ok()
            {
                self.start = Some(start);
                return;
            }
            let Some(left) = allowance.checked_sub(ATTEMPT.max(self.decoder.position - start))
            else {
                return;
            };
            allowance = left;
        }
    }
}

/// Where a job will arrive once it is decoded. These are queued in the order of the chunks.
type PendingJob = Receiver<io::Result<InflateJob>>;

/// What a worker holds while it reads.
struct Feed<R> {
    chunks: Chunks<R>,
    format: Framing,
    pending: Sender<PendingJob>,
    spent: Receiver<InflateJob>,
    jobs: usize,
    most_jobs: usize,
}

impl<R: Read> Feed<R> {
    fn idle_job(&mut self) -> Option<InflateJob> {
        if let Ok(job) = self.spent.try_recv() {
            return Some(job);
        }
        let mut loan = None;
        if self.jobs >= GUARANTEED_JOBS {
            if self.jobs < self.most_jobs {
                loan = SPARE_JOBS.lend(1);
            }
            if loan.is_none() {
                return self.spent.recv().ok();
            }
        }
        self.jobs += 1;
        Some(InflateJob {
            chunk: Chunk::default(),
            start: None,
            tokens: TokenBuffer::new(),
            decoder: Decoder::new(self.format),
            _loan: loan,
        })
    }

    /// The next job, and where to deliver it.
    fn next(&mut self) -> Option<(io::Result<InflateJob>, Sender<io::Result<InflateJob>>)> {
        let mut job = self.idle_job()?;
        let (deliver, arrival) = channel();
        self.pending.send(arrival).ok()?;
        Some((self.chunks.read(&mut job.chunk).map(|()| job), deliver))
    }
}

fn work(feed: &Mutex<Option<Feed<impl Read>>>) -> Option<()> {
    loop {
        let mut feed = feed.lock().ok()?;
        let (mut job, deliver) = feed.as_mut()?.next()?;
        // Dropping the feed, after an error or the last chunk, ends the other workers.
        if !job.as_ref().is_ok_and(|job| !job.chunk.is_last) {
            *feed = None;
        }
        drop(feed);
        if let Ok(job) = &mut job {
            job.guess();
        }
        deliver.send(job).ok()?;
    }
}

/// The threads end with the stream, at its first error, or when this is dropped.
pub struct Workers {
    pending: Receiver<PendingJob>,
    spent: Sender<InflateJob>,
}

impl Workers {
    pub fn spawn<'scope>(
        scope: &'scope Scope<'scope, '_>,
        chunks: Chunks<impl Read + Send + 'scope>,
        format: Framing,
    ) -> io::Result<Self> {
        // With one, nothing would be decoded while a download is waited for.
        let count = rayon::current_num_threads().clamp(2, MOST_WORKERS);
        let (pending_sender, pending) = channel();
        let (spent, spent_receiver) = channel();
        let feed = Feed {
            chunks,
            format,
            pending: pending_sender,
            spent: spent_receiver,
            jobs: 0,
            most_jobs: 2 * count + 2,
        };
        for feed in std::iter::repeat_n(Arc::new(Mutex::new(Some(feed))), count) {
            std::thread::Builder::new().spawn_scoped(scope, move || work(&feed))?;
        }
        Ok(Self { pending, spent })
    }

    /// The job for the next chunk.
    pub fn next(&self) -> io::Result<InflateJob> {
        let job = self.pending.recv().and_then(|arrival| arrival.recv());
        job.map_err(|_| io::Error::other("reading has already failed"))?
    }

    pub fn reuse(&self, job: InflateJob) {
        let _ = self.spent.send(job);
    }
}
