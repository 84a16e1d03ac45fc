//! A wheel's RECORD file, which lists each member with its hash and size.

use std::io::{self, Read, Write};

use aws_lc_rs::digest::{self, SHA256};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

#[derive(Default)]
pub struct RecordFile {
    text: String,
}

impl RecordFile {
    pub fn add(&mut self, name: &str, mut content: impl Read) -> io::Result<()> {
        let mut hasher = Sha256Writer(digest::Context::new(&SHA256));
        let size = io::copy(&mut content, &mut hasher)?;
        let hash = URL_SAFE_NO_PAD.encode(hasher.0.finish());
        self.text += &format!("{},sha256={hash},{size}\n", csv_field(name));
        Ok(())
    }

    /// The file's text. It lists itself last, as `name` and without a hash.
    pub fn finish(self, name: &str) -> String {
        format!("{}{},,\n", self.text, csv_field(name))
    }
}

struct Sha256Writer(digest::Context);

impl Write for Sha256Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn csv_field(text: &str) -> String {
    if text.contains([',', '"', '\n', '\r']) {
        format!("\"{}\"", text.replace('"', "\"\""))
    } else {
        text.to_owned()
    }
}
