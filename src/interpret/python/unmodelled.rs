//! A call of code that is not known, and what it may do with its arguments.
//!
//! It may change any container or instance that it is given, so their contents become guesses. It may also call any
//! function that it is given. Each is therefore followed in a *trial*: as undecided code, in which nothing is loaded or
//! imported. What it writes stays as guesses. The call is a gap if the function would load, import or set a module's
//! variable, or if the trial is cut short.

use rustc_hash::FxHashSet;

use super::calls::Arguments;
use super::machine::{Eval, Interpreter, Trial, UNDECIDED_STEPS, Write, is_model};
use super::record::{Event, Lookup, UnfollowedKind};
use super::value::{DictEntry, HeapObject, Key, Ref, Symbol, Value, name};

/// Steps for one trial, with the trials within it. A function that takes more is not shown to have no effect.
const TRIAL_STEPS: u64 = 30_000;

/// Whether an event of a trial shows that the function could fail to load or import something.
fn shows_an_effect(event: &Event) -> bool {
    match event {
        Event::NotFound(Lookup::Module(_), _) => true,
        Event::Gap(gap) => !matches!(gap.kind, UnfollowedKind::TooMuchUndecided),
        _ => false,
    }
}

/// Whether unknown code that is given a module's globals is taken to be able to replace this one. It adds functions
/// and modules, but leaves those that are there.
fn is_plain_variable(entry: &DictEntry) -> bool {
    let is_special = entry.key.text().is_some_and(|key| key.starts_with("__"));
    !is_special && entry.value.object().is_none()
}

impl Interpreter<'_> {
    /// A call of something that is neither followed nor modelled.
    pub fn unknown_call(&mut self, arguments: &Arguments) -> Value {
        if self.only_registers_functions() {
            return self.skipped_call(arguments);
        }
        let was_guess = self.is_guess;
        let keywords = arguments.keywords.iter().map(|(_, value)| *value);
        let given = arguments.positional.iter().copied().chain(keywords);
        let mut pending: Vec<Ref> = given.filter_map(Value::object).collect();
        let mut seen = FxHashSet::default();
        while let Some(place) = pending.pop() {
            if seen.insert(place) {
                self.steps += 1;
                pending.extend(self.objects_within(place));
                self.hand_over(place);
            }
        }
        self.is_guess = was_guess;
        self.skipped_call(arguments)
    }

    /// A call that is left out, and is taken to run none of its arguments. It may raise, change a container, and
    /// add to a namespace that it is given, as in `register(globals())`.
    pub fn skipped_call(&mut self, arguments: &Arguments) -> Value {
        self.unseen_raises += 1;
        self.forget_arguments(arguments);
        for argument in &arguments.positional {
            if let Some(&HeapObject::View(owner)) = self.object(*argument) {
                self.open(owner);
            }
        }
        self.note_paths_among(arguments);
        let mut statements = self.running.iter().map(|(_, statement)| statement.file);
        if statements.all(|file| file.is_empty() || is_model(file)) {
            self.record(Event::MayExit);
        }
        Value::Unknown
    }

    fn note_paths_among(&mut self, arguments: &Arguments) {
        let keywords = arguments.keywords.iter().map(|(_, value)| value);
        for argument in arguments.positional.iter().chain(keywords) {
            // The model of `pathlib` keeps a path's text under this name.
            let inner = argument
                .object()
                .and_then(|path| self.peek(path, name!("_text")));
            if let Some(path) = inner.unwrap_or(*argument).whole_text()
                && path.starts_with('/')
            {
                self.record(Event::Handed(path.into()));
            }
        }
    }

    /// A call of a model, with arguments that it has no parameters for.
    pub(super) fn is_beyond_model(&self, function: Ref, arguments: &Arguments) -> bool {
        let HeapObject::Function(function) = self.heap.get(function) else {
            return false;
        };
        if !is_model(function.home.file) || function.home.file == name!("<string>") {
            return false;
        }
        let code = &function.code;
        if code.rest.is_none() && arguments.positional.len() > code.positional {
            return true;
        }
        let is_parameter = |keyword| code.parameters.iter().any(|(name, _)| *name == keyword);
        code.named_rest.is_none()
            && !arguments
                .keywords
                .iter()
                .all(|(name, _)| is_parameter(*name))
    }

    /// A call of an `async` function. Whatever runs the coroutine is not modelled.
    pub(super) fn unknown_coroutine(&mut self, function: Ref, arguments: Arguments) -> Value {
        self.try_out(|machine| machine.call(function.into(), arguments.clone()));
        Value::Unknown
    }

    /// For a load or an import: whether it is left out because a trial runs, which has then found an effect.
    pub(super) fn is_left_out_of_trial(&mut self) -> bool {
        self.note_in_trial(Trial::HasEffect);
        self.trial.is_some()
    }

    pub(super) fn note_in_trial(&mut self, shown: Trial) {
        self.trial = self.trial.map(|earlier| earlier.max(shown));
    }

    /// Whether the catalog says so of the running module.
    fn only_registers_functions(&self) -> bool {
        let module = self.peek(self.frame.home.globals, name!("__name__"));
        let registrars = &self.python.catalog.function_registrars;
        module
            .and_then(Value::text)
            .is_some_and(|module| registrars.matches(module))
    }

    /// The items of a container. One that was handed over before is not searched again.
    fn objects_within(&self, place: Ref) -> Vec<Ref> {
        match self.heap.get(place) {
            HeapObject::List { items, sure: true } | HeapObject::Tuple(items) => {
                items.iter().filter_map(|item| item.object()).collect()
            }
            HeapObject::Dict(table) if place != self.types.modules => {
                let entries = table.entries.values().filter(|entry| entry.sure);
                entries.filter_map(|entry| entry.value.object()).collect()
            }
            HeapObject::Instance { inner, .. } => Vec::from_iter(inner.and_then(Value::object)),
            _ => Vec::new(),
        }
    }

    /// Containers are left to `forget`.
    fn hand_over(&mut self, place: Ref) {
        if self.as_class(place.into()).is_some() && self.is_library_class(place) {
            return self.try_calling(place);
        }
        match *self.heap.get(place) {
            HeapObject::View(owner) => self.doubt_table(owner, is_plain_variable),
            HeapObject::Function(_) | HeapObject::Method { .. } => self.try_calling(place),
            HeapObject::Generator(_) => self.try_draining(place),
            HeapObject::Instance { class, .. } => self.hand_over_instance(place, class),
            _ => {}
        }
    }

    /// Modules, and instances of the models such as paths, are taken to stay as they are.
    fn hand_over_instance(&mut self, instance: Ref, class: Ref) {
        if let Some(Value::Object(_)) = self.inherited(class, name!("__call__"), None) {
            self.try_calling(instance);
        }
        let module = self.peek(class, name!("__module__")).and_then(Value::text);
        let is_of_target = module.is_some_and(|module| !super::is_standard(module));
        let is_enum_member = self.peek(instance, name!("_value_")).is_some();
        if is_of_target && !is_enum_member && !self.is_module(instance.into()) {
            self.doubt_table(instance, |_| true);
        }
    }

    /// `ctypes.CDLL`, or a class that inherits its constructor.
    fn is_library_class(&mut self, class: Ref) -> bool {
        let constructor = self.inherited(class, name!("__init__"), None);
        match constructor.and_then(|constructor| self.object(constructor)) {
            Some(HeapObject::Function(function)) => function.home.file == name!("<ctypes>"),
            _ => false,
        }
    }

    /// The table may have other entries from now on, and those that `may_change` selects become guesses.
    fn doubt_table(&mut self, table: Ref, may_change: fn(&DictEntry) -> bool) {
        let Some(contents) = self.heap.get(table).table() else {
            return;
        };
        let cost = contents.entries.len();
        let changing: Vec<(Key, DictEntry)> = contents
            .entries
            .iter()
            .filter(|(_, entry)| entry.sure && entry.value.is_known() && may_change(entry))
            .map(|(key, entry)| (*key, *entry))
            .collect();
        self.charge(cost / 4);
        for (key, mut entry) in changing {
            entry.sure = false;
            self.write(Write {
                table,
                key,
                entry: Some(entry),
                is_variable: false,
            });
        }
        self.open(table);
    }

    fn try_calling(&mut self, callable: Ref) {
        let arguments = Arguments {
            open: true,
            ..Arguments::default()
        };
        self.try_out(|machine| machine.call(callable.into(), arguments.clone()));
    }

    /// Nobody knows how many of its items are left afterwards.
    fn try_draining(&mut self, generator: Ref) {
        self.try_out(|machine| machine.collect(generator.into()).map(|_| Value::None));
        if let HeapObject::Generator(generator) = self.heap.get_mut(generator) {
            generator.ready.push_back((Value::Unknown, false));
        }
    }

    /// Follows `work` in a trial. What it writes stays as guesses.
    fn try_out(&mut self, mut work: impl FnMut(&mut Self) -> Eval) {
        if self.trial.is_some() {
            if self.perhaps(work).is_err() {
                self.note_in_trial(Trial::HasEffect);
            }
            return;
        }
        let first_event = self.events.len();
        let statement_ends = self.statement_ends;
        let undecided_steps_left =
            std::mem::replace(&mut self.undecided_steps_left, UNDECIDED_STEPS);
        let given_up = self.given_up;
        // What the function raises goes to the unknown code, not to the handlers around that.
        let catchers = std::mem::take(&mut self.catchers);
        self.statement_ends = statement_ends.min(self.steps + TRIAL_STEPS);
        self.trial = Some(Trial::NoEffect);

        let outcome = self.perhaps(|machine| {
            let first_write = machine.journal.len();
            let result = work(machine);
            let writes = machine.journal.get(first_write..).unwrap_or_default();
            if writes
                .iter()
                .any(|write| machine.is_module(write.table.into()))
            {
                machine.note_in_trial(Trial::HasEffect);
            }
            result
        });

        let trial = self.trial.take();
        self.statement_ends = statement_ends;
        self.undecided_steps_left = undecided_steps_left;
        self.given_up = given_up;
        self.catchers = catchers;
        let events = self.events.split_off(first_event);
        let has_effect = trial > Some(Trial::NoEffect)
            || events
                .iter()
                .any(|recorded| shows_an_effect(&recorded.event));
        let opens_library =
            trial == Some(Trial::Loads) || (outcome.is_err() && self.can_load(self.frame.home));
        if (has_effect || outcome.is_err())
            && !self.has_callback_gap_in(self.site().file, opens_library)
        {
            self.gap(UnfollowedKind::Callback { opens_library });
        }
    }

    /// A module that registers one function tends to register dozens, so the first stands for them all.
    fn has_callback_gap_in(&self, file: Symbol, opens: bool) -> bool {
        self.local_events().any(|event| match event {
            Event::Gap(gap) => {
                matches!(gap.kind, UnfollowedKind::Callback { opens_library } if opens_library || !opens) && gap.site.file == file
            }
            _ => false,
        })
    }
}
