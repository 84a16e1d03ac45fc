//! Reads and assigns variables, and forgets those that something unknown may have changed.

use std::rc::Rc;

use brush_parser::ast::{Assignment, AssignmentName, AssignmentValue, Word};

use super::UNKNOWN;
use super::arithmetic::number_text;
use super::interpreter::{Shell, ShellFlow, Tail};
use super::modes::Dialect;
use super::state::{DEFAULT_IFS, MOST_FIELDS, bounded};
use super::values::{ANY_WORDS, Conversion, ShellValue, as_one_word, is_known, is_name, unknown};
use crate::gap::GapKind;

/// Every shell, or the container runtime, sets these to values that only the running one knows.
const SET_AT_RUN_TIME: [&str; 7] = ["HOSTNAME", "PPID", "LINENO", "PATH", "PS2", "PS4", "_"];
/// So does bash, and all that start with `BASH`.
const SET_BY_BASH: [&str; 20] = [
    "RANDOM",
    "SRANDOM",
    "SECONDS",
    "EPOCHSECONDS",
    "EPOCHREALTIME",
    "FUNCNAME",
    "PIPESTATUS",
    "SHELLOPTS",
    "SHLVL",
    "SHELL",
    "TERM",
    "GROUPS",
    "DIRSTACK",
    "HOSTTYPE",
    "MACHTYPE",
    "OSTYPE",
    "OPTERR",
    "HISTCMD",
    "UID",
    "EUID",
];

/// `name[index]`.
pub fn split_subscript(word: &str) -> Option<(&str, &str)> {
    word.strip_suffix(']')?.split_once('[')
}

impl Shell<'_> {
    /// What a variable holds, whether the script has set it or the shell does.
    pub fn value_of(&self, name: &str) -> ShellValue {
        let state = &self.state;
        let Some(name) = state.resolve(name) else {
            return ShellValue::unknown();
        };
        if let Some(variable) = state.variables.get(name) {
            return variable.value.clone();
        }
        let is_bashs = name.starts_with("BASH") || SET_BY_BASH.contains(&name);
        ShellValue::Text(match name {
            "BASH_SOURCE"
                if state.is_bash()
                    && let Some(site) = &state.site =>
            {
                // Its further items name the callers.
                return ShellValue::list(vec![site.script.clone(), ANY_WORDS.to_owned()]);
            }
            "BASH" if state.is_bash() => state.shell.clone(),
            "BASH_VERSION" if state.is_bash() => format!("{UNKNOWN}.{UNKNOWN}"),
            "UID" | "EUID" if state.is_bash() => self.user_id(),
            "OSTYPE" if state.is_bash() => format!("linux{UNKNOWN}"),
            "PS1" if !state.is_bash() => unknown(),
            "BASH_ENV" => return ShellValue::Unset,
            "BASH_VERSION" | "BASH_SOURCE" | "BASH" if state.dialect == Dialect::BusyBox => {
                return ShellValue::Unset;
            }
            _ if is_bashs && state.dialect != Dialect::Dash => unknown(),
            _ if state.has_lost_track || SET_AT_RUN_TIME.contains(&name) => unknown(),
            _ => return ShellValue::Unset,
        })
    }

    /// IFS.
    pub fn separators(&self) -> String {
        self.state.get("IFS").unwrap_or(DEFAULT_IFS).to_owned()
    }

    /// `${name[subscript]}`, or `None` if it is unset.
    pub fn element(&mut self, name: &str, subscript: &str) -> Option<String> {
        let value = self.value_of(name);
        if let ShellValue::Associative(items) = &value {
            let key = self.expand_text(subscript);
            return if is_known(&key) {
                items.get(&key).cloned()
            } else {
                Some(unknown())
            };
        }
        match (self.place(&value, subscript), value.exact_items()) {
            (Some(0), _) => value.first().map(as_one_word),
            (Some(index), Some(mut items)) => items.remove(&index),
            _ => Some(unknown()),
        }
    }

    /// A negative subscript counts from the end.
    fn place(&mut self, array: &ShellValue, subscript: &str) -> Option<i64> {
        let index = self.arithmetic(subscript)?;
        if index >= 0 {
            return Some(index);
        }
        let last = *array.exact_items()?.keys().next_back()?;
        Some(last + (index + 1)).filter(|index| *index >= 0)
    }

    /// With `None`, unsets the element.
    pub fn store_element(&mut self, name: &str, subscript: &str, text: Option<String>) {
        let changed = self.with_element(self.value_of(name), subscript, text);
        self.store_value(name, changed.unwrap_or_else(ShellValue::unknown));
    }

    fn with_element(
        &mut self,
        array: ShellValue,
        subscript: &str,
        text: Option<String>,
    ) -> Option<ShellValue> {
        if let ShellValue::Associative(mut items) = array {
            let key = Some(self.expand_text(subscript)).filter(|key| is_known(key))?;
            match text {
                Some(text) => items.insert(key, text),
                None => items.remove(&key),
            };
            return Some(ShellValue::Associative(items));
        }
        let mut items = array.exact_items()?;
        let index = self.place(&array, subscript)?;
        match text {
            Some(text) => items.insert(index, text),
            None => items.remove(&index),
        };
        Some(ShellValue::Indexed(items))
    }

    /// Every assignment by the script ends here.
    pub fn store_value(&mut self, name: &str, value: ShellValue) {
        let Some(name) = self.state.resolve(name).map(str::to_owned) else {
            return self.not_modelled("an assignment to a name that is not known");
        };
        if self.state.variable(&name).is_read_only {
            return self.not_modelled("an assignment to a read-only variable");
        }
        let value = match (self.state.variable(&name).conversion, value) {
            (Conversion::None, ShellValue::Indexed(items)) if items.len() > MOST_FIELDS => {
                ShellValue::unknown()
            }
            (Conversion::None, value) => value,
            (Conversion::Integer, ShellValue::Text(text)) if !text.contains('=') => {
                ShellValue::Text(number_text(self.calculate(&text)))
            }
            _ => ShellValue::unknown(),
        };
        self.state.put(&name, value);
    }

    /// `name=text`, which in an array sets the first element.
    pub fn store(&mut self, name: &str, text: String) {
        match self.value_of(name) {
            ShellValue::Indexed(_) | ShellValue::Associative(_) => {
                self.store_element(name, "0", Some(text))
            }
            _ => self.store_value(name, ShellValue::Text(text)),
        }
    }

    /// For a built-in whose operand names a variable or an element.
    pub fn store_named(&mut self, word: &str, text: String) {
        match split_subscript(word) {
            Some((name, subscript)) => self.store_element(name, subscript, Some(text)),
            None => self.store(word, text),
        }
    }

    pub fn assign(&mut self, assignment: &Assignment) -> ShellFlow {
        match (&assignment.name, &assignment.value) {
            (name, AssignmentValue::Scalar(_)) if assignment.append && !self.state.is_bash() => {
                if self.state.dialect == Dialect::Other {
                    self.not_modelled("+=");
                } else {
                    // It is taken for the name of a command.
                    return self.miss_bash_command(&format!("{name}+="), Tail::No);
                }
            }
            (AssignmentName::VariableName(name), AssignmentValue::Scalar(word)) => {
                let text = self.expand_assigned(&word.value);
                self.check_expansions()?;
                if assignment.append {
                    self.append(name, &text);
                } else {
                    self.store(name, text);
                }
            }
            _ if self.state.dialect == Dialect::BusyBox => return self.stop_at_bashism("arrays"),
            _ if !self.state.is_bash() => self.not_modelled("arrays"),
            (AssignmentName::VariableName(name), AssignmentValue::Array(items)) => {
                let start = match self.value_of(name) {
                    old if assignment.append => old,
                    ShellValue::Associative(_) => ShellValue::Associative(Default::default()),
                    _ => ShellValue::Unset,
                };
                let array = self.with_items(start, items);
                self.store_value(name, array.unwrap_or_else(ShellValue::unknown));
            }
            (AssignmentName::ArrayElementName(name, subscript), AssignmentValue::Scalar(word))
                if !assignment.append =>
            {
                let text = self.expand_assigned(&word.value);
                self.store_element(name, subscript, Some(text));
            }
            (AssignmentName::ArrayElementName(name, _), _) => self.forget(name),
        }
        self.check_expansions()
    }

    fn append(&mut self, name: &str, text: &str) {
        let value = self.value_of(name);
        let old = value.first().unwrap_or_default();
        let variable = self
            .state
            .resolve(name)
            .and_then(|name| self.state.variables.get(name));
        if variable.is_some_and(|variable| variable.conversion == Conversion::Integer) {
            self.store(name, format!("{old}+({text})"));
        } else {
            self.store(name, bounded(as_one_word(&format!("{old}{text}"))));
        }
    }

    /// `(word [subscript]=word ...)`.
    fn with_items(
        &mut self,
        mut array: ShellValue,
        items: &[(Option<Word>, Word)],
    ) -> Option<ShellValue> {
        if !items.is_empty() && items.iter().all(|(subscript, _)| subscript.is_some()) {
            for (subscript, word) in items {
                let text = self.expand_text(&word.value);
                array = self.with_element(array, &subscript.as_ref()?.value, Some(text))?;
            }
            return Some(array);
        }
        if let ShellValue::Associative(_) = array {
            return if items.is_empty() { Some(array) } else { None };
        }
        let mut elements = array.items();
        for (subscript, word) in items {
            if subscript.is_some() || elements.len() > MOST_FIELDS {
                return None;
            }
            let next = elements
                .keys()
                .next_back()
                .map_or(Some(0), |last| last.checked_add(1))?;
            elements.extend((next..i64::MAX).zip(self.expand_fields(&word.value)));
        }
        Some(ShellValue::Indexed(elements))
    }

    pub fn forget(&mut self, name: &str) {
        if is_name(name) {
            self.store_value(name, ShellValue::unknown());
        }
    }

    /// Forgets every variable whose name occurs in `text`.
    pub fn forget_named(&mut self, text: &str) {
        for name in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            self.forget(name);
        }
    }

    /// Code that could not be followed has run in this shell, and may have set any variable. It is taken to have
    /// added to search paths, and to have put IFS back.
    pub fn lose_track(&mut self, kind: GapKind, name: Option<&str>) {
        self.gap(kind, name);
        for name in ["PATH", "LD_LIBRARY_PATH"] {
            self.state.variable(name).is_exported = true;
        }
        for (name, variable) in &mut self.state.variables {
            if name == "IFS" || variable.is_read_only {
                continue;
            }
            let text = match variable.value.first() {
                Some(list) if name.ends_with("PATH") && list.ends_with(UNKNOWN) => continue,
                Some(list) if name.ends_with("PATH") => format!("{list}:{UNKNOWN}"),
                _ => unknown(),
            };
            Rc::make_mut(variable).value = ShellValue::Text(text);
        }
        self.state.has_lost_track = true;
        self.prints_unknown();
    }

    /// The default for any part of the language that is not followed exactly: nothing after it is certain.
    pub fn not_modelled(&mut self, feature: &str) {
        self.lose_track(GapKind::ScriptNotModelled, Some(feature));
        self.state.is_undecided = true;
    }

    /// The shell may end at `feature`, and otherwise does what is modelled.
    pub fn may_not_get_past(&mut self, feature: &str) {
        self.gap(GapKind::ScriptNotModelled, Some(feature));
        self.state.is_undecided = true;
    }

    /// For an expansion that may not happen: what it assigns is not known afterwards.
    pub fn perhaps<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.state.clone();
        self.state.is_undecided = true;
        let result = work(self);
        self.state.is_undecided = before.is_undecided;
        self.state.must_end = before.must_end;
        self.state.join(before);
        result
    }
}
