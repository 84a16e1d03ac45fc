//! The modules that nginx's `load_module` names.

use std::ops::ControlFlow;

use super::modules::{Module, Modules};
use super::options;
use crate::base::nginx::{self, Directive};
use crate::base::paths;
use crate::loader::Object;
use crate::model::Target;

/// Files that include each other would never end.
const MOST_FILES: usize = 200;

struct ConfigReader<'a> {
    target: &'a Target,
    /// What the path of a module is relative to.
    prefix: String,
    /// What the path of an included file is relative to: the folder of the main file.
    folder: String,
    modules: Modules,
}

pub fn modules(target: &Target, program: &Object, arguments: &[String]) -> Modules {
    let known = &target.catalog.module_hosts.nginx;
    let options = options::parse(&known.options, arguments);
    let has = |letters: &str| options.iter().any(|option| letters.contains(option.letter));
    // Unless it is to test its configuration too, it prints its version or its help and ends.
    if has("vVh?") && !has("tT") {
        return Modules::default();
    }
    let prefix = options::last(&options, 'p').or_else(|| default_of(program, &known.prefix));
    let main = options::last(&options, 'c').or_else(|| default_of(program, &known.configuration));
    let (Some(prefix), Some(main)) = (prefix, main) else {
        return Modules {
            unknown: vec!["nginx.conf".to_owned()],
            ..Modules::default()
        };
    };
    // A build without a prefix takes the working folder.
    let prefix = target.absolute(if prefix == "NONE" { "." } else { prefix });
    let main = paths::join(&prefix, main);
    let mut reader = ConfigReader {
        target,
        prefix,
        folder: paths::parent(&main).to_owned(),
        modules: Modules::default(),
    };
    let global = options::last(&options, 'g').unwrap_or_default();
    if reader.follow(global, "the option -g").is_continue() {
        let _ = reader.follow_file(&main);
    }
    reader.modules
}

/// The default that the program's help gives after `words`.
fn default_of<'a>(program: &'a Object, words: &str) -> Option<&'a str> {
    let mut marks = program.elf.marks.iter();
    marks.find_map(|mark| mark.strip_prefix(words)?.strip_suffix(')'))
}

impl ConfigReader<'_> {
    fn follow_file(&mut self, path: &str) -> ControlFlow<()> {
        if self.modules.sources.len() >= MOST_FILES {
            self.modules.unknown.push(self.target.show(path));
            return ControlFlow::Break(());
        }
        match self.modules.read(self.target, path) {
            Some(text) => self.follow(&text, &self.target.show(path)),
            None => ControlFlow::Continue(()),
        }
    }

    /// Breaks at the first block, since nginx takes no module after `events` or `http`.
    fn follow(&mut self, text: &str, source: &str) -> ControlFlow<()> {
        let head = nginx::head(text);
        for directive in &head.directives {
            self.perform(directive, source)?;
        }
        if head.ends_at_block {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn perform(&mut self, directive: &Directive, source: &str) -> ControlFlow<()> {
        let Directive { name, argument } = directive;
        if name == "load_module" {
            self.modules.named.push(Module {
                path: paths::join(&self.prefix, argument),
                named_by: source.to_owned(),
                is_built_in: false,
            });
        } else if name == "include" {
            let pattern = paths::join(&self.folder, argument);
            if !argument.contains(['*', '?', '[']) {
                return self.follow_file(&pattern);
            }
            for path in self.target.tree.glob(&pattern) {
                self.follow_file(&path)?;
            }
        }
        ControlFlow::Continue(())
    }
}
