//! What the importer is told to do in the place of a Python that the image's command starts.

use super::disagreement::is_predicted_to_fail;
use crate::model::Target;
use crate::simulate::{Main, Trace, holds_modules};

/// Before Python source, which the importer runs. Any other word is a module.
const SOURCE: char = '=';

/// A program is imported, so that no server starts. Only one that is predicted to fail is run as `__main__`, since
/// its failure may lie behind the guard.
pub fn importer_arguments(target: &Target, trace: &Trace) -> Vec<String> {
    let entry = &trace.entry;
    if !entry.is_command || entry.mains.is_empty() {
        return entry.imports.clone();
    }
    let mut arguments = Vec::new();
    if is_predicted_to_fail(trace) {
        arguments.extend(entry.mains.iter().map(|main| argument_for(target, main)));
        for framework in &target.catalog.launchers.frameworks {
            arguments.push(format!(
                "{SOURCE}import sys\nif {} in sys.modules: exec({})",
                literal(&framework.module),
                literal(&framework.source)
            ));
        }
        return arguments;
    }
    arguments.clone_from(&entry.imports);
    // Code that is not all that Python is to run is a launcher's search for its application.
    let has_launcher = entry.mains.len() > 1;
    for main in &entry.mains {
        if matches!(main, Main::Attribute(..)) || (has_launcher && matches!(main, Main::Code(_))) {
            arguments.push(argument_for(target, main));
        }
    }
    arguments
}

fn argument_for(target: &Target, main: &Main) -> String {
    let source = match main {
        Main::Import(module) => format!("__import__({})", literal(module)),
        Main::Attribute(module, name) => format!(
            "getattr(__import__({}, fromlist=[{1}]), {1})",
            literal(module),
            literal(name.split('.').next().unwrap_or_default())
        ),
        Main::Module(module) => format!(
            "import runpy; runpy.run_module({}, None, '__main__')",
            literal(module)
        ),
        Main::File(path) if holds_modules(target, path) => format!(
            "import runpy; runpy.run_path({}, None, '__main__')",
            literal(path)
        ),
        // `run_path` needs more of the standard library than Python does to run a file.
        Main::File(path) => format!(
            "__file__ = {}; exec(compile(open(__file__, 'rb').read(), __file__, 'exec'))",
            literal(path)
        ),
        Main::Code(source) => source.clone(),
    };
    format!("{SOURCE}{source}")
}

/// JSON's strings are Python's too.
fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
