//! Opens the files that a command's streams are redirected to, and follows what is written to them.

use brush_parser::ast::{IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect};

use super::files::{Attempt, Hindrance, NULL_DEVICE};
use super::interpreter::{Shell, ShellFlow, Tail};
use super::modes::Dialect;
use super::values::{is_known, unknown};

const STANDARD_INPUT: i32 = 0;
const STANDARD_OUTPUT: i32 = 1;
/// The status after a redirection that fails. Other shells give 1.
const DASH_FAILURE: u8 = 2;
/// They are always open for writing, and keep nothing.
const STREAM_DEVICES: [&str; 4] = [NULL_DEVICE, "/dev/stdout", "/dev/stderr", "/dev/fd/2"];

/// What redirections need to know of their command.
#[derive(Clone, Copy)]
pub struct Redirected {
    /// Whether the shell ends if one of them fails.
    pub tail: Tail,
    /// The command only prints, so what it writes to a file is followed.
    pub only_prints: bool,
}

impl Redirected {
    pub fn compound(tail: Tail) -> Self {
        Self {
            tail,
            only_prints: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Opening {
    Truncate,
    Append,
}

#[derive(Default)]
enum Sink {
    #[default]
    Inherited,
    Elsewhere,
    File {
        path: String,
        /// What it holds once it is opened.
        start: Option<String>,
    },
}

#[derive(Default)]
enum Source {
    #[default]
    Inherited,
    Text(Option<String>),
}

#[derive(Default)]
struct Streams {
    input: Source,
    output: Sink,
    /// Messages go where the output does, and their text is not known.
    has_messages: bool,
    /// The file that was last opened.
    last_path: String,
}

impl Shell<'_> {
    /// Runs `work` with its streams redirected, unless a file cannot be opened.
    pub fn redirected<'r>(
        &mut self,
        redirects: impl Iterator<Item = &'r IoRedirect>,
        command: Redirected,
        work: impl FnOnce(&mut Self) -> ShellFlow,
    ) -> ShellFlow {
        let mut streams = Streams::default();
        let mut may_have_failed = false;
        // Expanding a file's name must not disturb `$?`.
        let last_status = self.state.status;
        for redirect in redirects {
            if self.state.dialect == Dialect::BusyBox
                && matches!(redirect, IoRedirect::HereString(..))
            {
                return self.stop_at_bashism("<<<");
            }
            let attempt = self.open(redirect, &mut streams);
            self.check_expansions()?;
            match attempt {
                Ok(()) => {}
                Err(Hindrance::Unknown) => may_have_failed = true,
                failure => {
                    let flow = self.conclude(failure, &streams.last_path, command.tail);
                    if self.state.dialect == Dialect::Dash {
                        self.state.status = Some(DASH_FAILURE);
                    }
                    // `set -e` holds for the redirection of a compound command too.
                    if flow.is_ok() && self.state.exits_on_error && !self.state.is_tested {
                        return self.fail();
                    }
                    return flow;
                }
            }
        }
        self.state.status = last_status;
        let flow = self.run_with(streams, command, work);
        if may_have_failed && self.state.status == Some(0) {
            self.state.status = None;
        }
        flow
    }

    fn run_with(
        &mut self,
        streams: Streams,
        command: Redirected,
        work: impl FnOnce(&mut Self) -> ShellFlow,
    ) -> ShellFlow {
        let outer_input = match streams.input {
            Source::Inherited => None,
            Source::Text(text) => Some(std::mem::replace(&mut self.state.input, text)),
        };
        let outer_output = match streams.output {
            Sink::Inherited => None,
            Sink::File { .. } if command.only_prints => {
                Some(self.state.output.replace(String::new()))
            }
            _ => Some(self.state.output.take()),
        };
        let mark = self.departures.len();
        let flow = work(self);
        if streams.has_messages && !(command.only_prints && self.state.status == Some(0)) {
            self.state.output = self.state.output.as_ref().map(|_| unknown());
        }
        if outer_input.is_some() || outer_output.is_some() {
            self.lose_streams_of_departures(mark);
        }
        if let Some(input) = outer_input {
            self.state.input = input;
        }
        let Some(outer_output) = outer_output else {
            return flow;
        };
        let printed = std::mem::replace(&mut self.state.output, outer_output);
        if let Sink::File { path, start } = streams.output {
            let text = start.zip(printed).map(|(start, printed)| start + &printed);
            // It has been opened already, which is where a failure shows.
            let _ = self.write_file(&path, text.as_deref());
        }
        flow
    }

    fn open(&mut self, redirect: &IoRedirect, streams: &mut Streams) -> Attempt {
        match redirect {
            IoRedirect::HereDocument(descriptor, document) => {
                let text = self.here_document(document);
                streams.read_from(*descriptor, Some(text));
            }
            IoRedirect::HereString(descriptor, word) => {
                let text = self.expand_text(&word.value) + "\n";
                streams.read_from(*descriptor, Some(text));
            }
            IoRedirect::OutputAndError(word, appends) => {
                let opening = if *appends {
                    Opening::Append
                } else {
                    Opening::Truncate
                };
                streams.has_messages = true;
                return self.open_for_writing(None, &word.value, opening, streams);
            }
            IoRedirect::File(descriptor, kind, Target::Filename(word)) => {
                let opening = match kind {
                    Kind::Read => return self.open_for_reading(*descriptor, &word.value, streams),
                    Kind::ReadAndWrite => {
                        streams.read_from(*descriptor, None);
                        let descriptor = descriptor.or(Some(STANDARD_INPUT));
                        return self.open_for_writing(
                            descriptor,
                            &word.value,
                            Opening::Append,
                            streams,
                        );
                    }
                    Kind::Append => Opening::Append,
                    _ => Opening::Truncate,
                };
                return self.open_for_writing(*descriptor, &word.value, opening, streams);
            }
            IoRedirect::File(descriptor, Kind::Read, Target::ProcessSubstitution(_, inner)) => {
                let text = self.captured(|shell| shell.list(&inner.list, Tail::No));
                streams.read_from(*descriptor, Some(text));
            }
            IoRedirect::File(descriptor, kind, target) => {
                if let Target::ProcessSubstitution(_, inner) = target {
                    let _ = self.in_background(|shell| shell.list(&inner.list, Tail::No));
                }
                streams.connect(*descriptor, kind, &target.to_string());
            }
        }
        Ok(())
    }

    fn open_for_reading(
        &mut self,
        descriptor: Option<i32>,
        word: &str,
        streams: &mut Streams,
    ) -> Attempt {
        let name = self.expand_text(word);
        streams.read_from(descriptor, None);
        match self.read_file(&self.path_of(&name)) {
            Ok(text) => streams.read_from(descriptor, text),
            Err(Hindrance::Unknown) => return Err(Hindrance::Unknown),
            Err(_) => return Err(Hindrance::Fails),
        }
        Ok(())
    }

    fn open_for_writing(
        &mut self,
        descriptor: Option<i32>,
        word: &str,
        opening: Opening,
        streams: &mut Streams,
    ) -> Attempt {
        let name = self.expand_text(word);
        let path = self.path_of(&name);
        let is_output = descriptor.is_none_or(|number| number == STANDARD_OUTPUT);
        if STREAM_DEVICES.contains(&path.as_str()) {
            if is_output && path != "/dev/stdout" {
                streams.output = Sink::Elsewhere;
            }
            return Ok(());
        }
        let start = match opening {
            Opening::Truncate => Some(String::new()),
            Opening::Append => self.text_to_append_to(&path),
        };
        streams.last_path.clone_from(&path);
        let attempt = self.write_file(&path, None);
        if is_output {
            streams.output = Sink::File { path, start };
        }
        attempt
    }
}

impl Streams {
    fn read_from(&mut self, descriptor: Option<i32>, text: Option<String>) {
        if descriptor.is_none_or(|number| number == STANDARD_INPUT) {
            self.input = Source::Text(text.filter(|text| is_known(text)));
        }
    }

    /// Joins a stream to another, or to a process.
    fn connect(&mut self, descriptor: Option<i32>, kind: &Kind, target: &str) {
        if matches!(kind, Kind::Read | Kind::DuplicateInput) {
            return self.read_from(descriptor, None);
        }
        match (descriptor.unwrap_or(STANDARD_OUTPUT), target) {
            (STANDARD_OUTPUT, "1") => {}
            (STANDARD_OUTPUT, _) => self.output = Sink::Elsewhere,
            (_, "1") => self.has_messages = true,
            _ => {}
        }
    }
}
