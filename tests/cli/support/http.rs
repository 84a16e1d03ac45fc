//! A small HTTP server on loopback or a unix socket, which records its requests and can misbehave.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    headers: BTreeMap<String, String>,
    pub body: String,
    /// How many earlier requests had the same path.
    pub repeat: usize,
}

impl Request {
    pub fn header(&self, lower_case_name: &str) -> Option<&str> {
        self.headers.get(lower_case_name).map(String::as_str)
    }

    /// A field of the query or of a posted form.
    pub fn field(&self, name: &str) -> Option<String> {
        let fields = self
            .path
            .split_once('?')
            .map_or(self.body.as_str(), |(_, query)| query);
        url::form_urlencoded::parse(fields.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
    sent: usize,
    stalls: bool,
    trickles: bool,
}

impl Reply {
    pub fn new(status: u16, body: impl AsRef<[u8]>) -> Self {
        let body = body.as_ref().to_vec();
        Self {
            status,
            headers: String::new(),
            sent: body.len(),
            body,
            stalls: false,
            trickles: false,
        }
    }

    pub fn status(status: u16) -> Self {
        Self::new(status, "")
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self {
            headers: format!("{}{name}: {value}\r\n", self.headers),
            ..self
        }
    }

    /// Promises the whole body, and hangs up half-way.
    pub fn cut(self) -> Self {
        Self {
            sent: self.body.len() / 2,
            ..self
        }
    }

    /// Sends the body a byte at a time, ten a second.
    pub fn trickle(self) -> Self {
        Self {
            trickles: true,
            ..self
        }
    }

    /// Hangs up after one byte of the body.
    pub fn one_byte(self) -> Self {
        Self { sent: 1, ..self }
    }

    /// Falls silent half-way, until the client hangs up.
    pub fn stall(self) -> Self {
        Self {
            stalls: true,
            ..self.cut()
        }
    }
}

type Handler = dyn Fn(&Request) -> Reply + Send + Sync;

/// It serves until the tests end.
#[derive(Clone)]
pub struct Server {
    /// `127.0.0.1:PORT`, or the socket's path.
    pub address: String,
    log: Arc<Mutex<Vec<Request>>>,
    handler: Arc<Handler>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        Self::listen(
            listener.local_addr().unwrap().to_string(),
            Arc::new(handler),
            move || Ok(listener.accept()?.0),
        )
    }

    pub fn on_socket(
        path: &str,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = UnixListener::bind(path).unwrap();
        Self::listen(path.to_owned(), Arc::new(handler), move || {
            Ok(listener.accept()?.0)
        })
    }

    /// The requests so far whose path contains `part`.
    pub fn requests(&self, part: &str) -> Vec<Request> {
        self.log
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.path.contains(part))
            .cloned()
            .collect()
    }

    fn listen<S: Read + Write + Send + 'static>(
        address: String,
        handler: Arc<Handler>,
        accept: impl Fn() -> io::Result<S> + Send + 'static,
    ) -> Self {
        let server = Self {
            address,
            log: Arc::default(),
            handler,
        };
        let own = server.clone();
        thread::spawn(move || {
            while let Ok(stream) = accept() {
                let own = own.clone();
                thread::spawn(move || own.serve(BufReader::new(stream)));
            }
        });
        server
    }

    fn serve(&self, mut stream: BufReader<impl Read + Write>) -> io::Result<()> {
        // A TLS handshake does not start with a letter.
        if !stream
            .fill_buf()?
            .first()
            .is_some_and(u8::is_ascii_alphabetic)
        {
            return stream
                .get_mut()
                .write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        }
        let request = self.read(&mut stream)?;
        let Reply {
            status,
            headers,
            body,
            sent,
            stalls,
            trickles,
        } = (self.handler)(&request);
        // As a proxy, it plays the far end of the tunnel too.
        if request.method == "CONNECT" && status == 200 {
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            return self.serve(stream);
        }
        let head = format!(
            "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n",
            body.len()
        );
        let (at_once, slowly) = body[..sent].split_at(if trickles { 0 } else { sent });
        stream
            .get_mut()
            .write_all(&[head.as_bytes(), at_once].concat())?;
        for byte in slowly {
            thread::sleep(std::time::Duration::from_millis(100));
            stream.get_mut().write_all(&[*byte])?;
        }
        if stalls {
            io::copy(&mut stream, &mut io::sink())?;
        }
        Ok(())
    }

    fn read(&self, stream: &mut impl BufRead) -> io::Result<Request> {
        let lines: Vec<_> = stream
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let words: Vec<_> = lines[0].split(' ').map(str::to_owned).collect();
        let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
        let headers: BTreeMap<_, _> = headers
            .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
            .collect();
        let mut body = String::new();
        stream
            .take(
                headers
                    .get("content-length")
                    .map_or(0, |text| text.parse().unwrap()),
            )
            .read_to_string(&mut body)?;
        let mut log = self.log.lock().unwrap();
        let repeat = log
            .iter()
            .filter(|earlier| earlier.path == words[1])
            .count();
        let request = Request {
            method: words[0].clone(),
            path: words[1].clone(),
            headers,
            body,
            repeat,
        };
        log.push(request.clone());
        Ok(request)
    }
}
