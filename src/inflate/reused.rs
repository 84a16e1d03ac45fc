//! Inflates a small stream on the calling thread, with the decoder that the thread has used before.
//!
//! A decoder's state is an aligned allocation, whose place glibc's malloc seldom gives out again. With a new one for
//! each member, PyTorch and its requirements leave up to 175 MB of holes.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use flate2::bufread::DeflateDecoder;

type Decoder = DeflateDecoder<Box<dyn BufRead>>;

thread_local! {
    static SPARE: Cell<Option<Decoder>> = const { Cell::new(None) };
}

/// Reads a raw DEFLATE stream. It holds the decoder until it is dropped.
pub struct ReusedDecoder(Option<Decoder>);

impl ReusedDecoder {
    pub fn new(packed: impl BufRead + 'static) -> Self {
        let mut decoder = SPARE
            .take()
            .unwrap_or_else(|| Decoder::new(Box::new(io::empty())));
        decoder.reset(Box::new(packed));
        Self(Some(decoder))
    }
}

impl Read for ReusedDecoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.as_mut().map_or(Ok(0), |decoder| decoder.read(out))
    }
}

impl Drop for ReusedDecoder {
    fn drop(&mut self) {
        if let Some(mut decoder) = self.0.take() {
            // The spare must not keep the file open.
            *decoder.get_mut() = Box::new(io::empty());
            SPARE.set(Some(decoder));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Read};

    use super::ReusedDecoder;

    fn reading(text: &str) -> ReusedDecoder {
        let mut packed = Vec::new();
        flate2::read::DeflateEncoder::new(text.as_bytes(), flate2::Compression::best())
            .read_to_end(&mut packed)
            .unwrap();
        ReusedDecoder::new(Cursor::new(packed))
    }

    #[test]
    fn nothing_of_an_earlier_stream_remains() {
        reading("left after a byte").read_exact(&mut [0]).unwrap();
        let damaged = ReusedDecoder::new(Cursor::new([0xff; 8]));
        assert!(std::io::read_to_string(damaged).is_err());
        let (outer, inner) = (reading("outer"), reading("inner"));
        assert_eq!(std::io::read_to_string(inner).unwrap(), "inner");
        assert_eq!(std::io::read_to_string(outer).unwrap(), "outer");
    }
}
