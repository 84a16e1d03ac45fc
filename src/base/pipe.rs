//! Runs a reader on a thread of its own, a few buffers ahead of whoever reads from it.

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{Receiver, Sender, channel, sync_channel};
use std::thread::Scope;

const BUFFER: usize = 512 << 10;
const AHEAD: usize = 8;

pub struct Pipe {
    full: Receiver<io::Result<(Vec<u8>, usize)>>,
    spent: Sender<Vec<u8>>,
    buffer: Vec<u8>,
    unread: std::ops::Range<usize>,
    ended: bool,
}

impl Pipe {
    /// The thread ends with the stream, at its first error, or when the pipe is dropped.
    pub fn spawn<'scope>(
        scope: &'scope Scope<'scope, '_>,
        mut source: impl Read + Send + 'scope,
    ) -> io::Result<Self> {
        let (deliver, full) = sync_channel(AHEAD);
        let (spent, reuse) = channel::<Vec<u8>>();
        std::thread::Builder::new().spawn_scoped(scope, move || {
            loop {
                let mut buffer = reuse.try_recv().unwrap_or_default();
                buffer.resize(BUFFER, 0);
                let filled = fill(&mut source, &mut buffer);
                let last = !matches!(filled, Ok(1..));
                if deliver.send(filled.map(|length| (buffer, length))).is_err() || last {
                    break;
                }
            }
        })?;
        Ok(Self {
            full,
            spent,
            buffer: Vec::new(),
            unread: 0..0,
            ended: false,
        })
    }
}

/// Reads until `buffer` is full or the stream ends.
pub fn fill(source: &mut (impl Read + ?Sized), buffer: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match source.read(&mut buffer[length..]) {
            Ok(0) => break,
            Ok(count) => length += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(length)
}

impl BufRead for Pipe {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() && !self.ended {
            let (buffer, length) = self
                .full
                .recv()
                .map_err(|_| io::Error::other("reading has already failed"))??;
            let _ = self.spent.send(std::mem::replace(&mut self.buffer, buffer));
            self.unread = 0..length;
            self.ended = length == 0;
        }
        Ok(&self.buffer[self.unread.clone()])
    }

    fn consume(&mut self, count: usize) {
        self.unread.start = self.unread.end.min(self.unread.start + count);
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
