//! The gems that a Ruby command is known to use.

use crate::base::paths;
use crate::model::Target;
use crate::simulate::runtime_launch::RuntimeLaunch;

pub enum UsedGems {
    /// Those of the application's `Gemfile.lock`.
    Locked(Vec<String>),
    /// What the script and `-r` pass to `require`.
    Required(Vec<String>),
}

impl UsedGems {
    pub fn of(target: &Target, launched: Option<&RuntimeLaunch>) -> Self {
        let Some(runtime) = launched else {
            return Self::Required(Vec::new());
        };
        let main = runtime.main_path(target);
        let script_folder = main.as_deref().map(paths::parent);
        for folder in script_folder.into_iter().chain([&*runtime.launch.folder]) {
            if let Some(names) = target.tree.excerpt(&paths::join(folder, "Gemfile.lock")) {
                return Self::Locked(names.lines().map(str::to_owned).collect());
            }
        }
        let script = main.and_then(|path| target.tree.excerpt(&path));
        let mut names = Vec::new();
        for line in script.unwrap_or_default().lines() {
            if let Some(quoted) = line.strip_prefix("require ") {
                names.push(quoted.trim_matches('\'').to_owned());
            }
        }
        for option in &runtime.options {
            if let Some(attached) = option.name.strip_prefix("-r") {
                names.push(option.value.unwrap_or(attached).to_owned());
            }
        }
        Self::Required(names)
    }

    /// `extension` is the path of a file of `gem`.
    pub fn includes(&self, gem: &str, extension: &str) -> bool {
        match self {
            Self::Locked(gems) => gems.iter().any(|locked| locked == gem),
            // The gem `google-protobuf` is required as `google/protobuf`.
            Self::Required(names) => names.iter().any(|name| {
                name.replace('/', "-") == gem || extension.ends_with(&format!("/{name}.so"))
            }),
        }
    }
}
