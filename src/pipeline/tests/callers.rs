//! `[[caller]]`: each name of each `opens`, and each `optional`, for each library of the entry.

use super::binary::Binary;
use super::examples::{example_with, examples, library_example};
use super::scene::{GONE, SYSTEM, Scene};
use crate::base::paths;
use crate::base::text::numbers;
use crate::catalog::{Caller, Opens, PluginNeed};
use crate::elf::Mention;
use crate::fix::tests::layout::CATALOG;
use crate::judge::Severity;

/// Deep enough for every `$ORIGIN/..` of the catalog.
const FOLDER: &str = "/opt/app/a/b/c/lib";
/// Every caller is built for the CUDA that it links a library of. None opens this one.
const CUDA_LIBRARY: &str = "libnvJitLink.so.12";
const CUDA: u64 = 12;
const RELEASE: [&str; 3] = ["9", "9.1", "9.1.2"];

/// One library of an entry.
struct Subject<'a> {
    caller: &'a Caller,
    name: String,
}

fn subjects() -> Vec<Subject<'static>> {
    let mut all = Vec::new();
    for caller in &CATALOG.callers {
        let mut templates = caller.opens.iter().flat_map(|opens| &opens.names);
        let asks_for_release = templates.any(|template| template.contains("{release"));
        for mut name in examples(&caller.library) {
            if asks_for_release {
                name = format!("{}.so.{}", paths::stem(&name), RELEASE[2]);
            }
            all.push(Subject { caller, name });
        }
    }
    all
}

impl Subject<'_> {
    /// With the entry's own mark, and none of an `opens`.
    fn binary(&self) -> Binary {
        let binary = Binary::library(&self.name).importing("dlopen");
        binary.holding(self.caller.string.as_deref().unwrap_or_default())
    }

    /// A program that links with the caller, which holds `mention`.
    fn scene(&self, binary: &Binary, mention: Option<&str>) -> Scene {
        let mut elf = binary.clone().holding(mention.unwrap_or("")).scanned();
        // The scanner takes any other name only from code that opens it, and these files have no code.
        if let Some(name) = mention.filter(|name| !name.starts_with("lib")) {
            elf.mentions.push(Mention {
                name: name.to_owned(),
                called: true,
            });
        }
        let path = paths::join(FOLDER, &self.name);
        let mut scene = Scene::image().linking(&[&path]);
        scene.layout.elf(&path, elf);
        scene
    }

    fn check_opens(&self, opens: &Opens, template: &str) {
        let mention = opens.mention.as_ref();
        let mention = mention.map(|glob| example_with(glob.as_str(), "y"));
        let path = expand(template, mention.as_deref().unwrap_or_default());
        let name = paths::file_name(&path);
        let case = format!("{} opens {path}", self.name);

        let unmarked = self.binary().needing(CUDA_LIBRARY);
        let mut marked = unmarked.clone();
        if let Some(symbol) = &opens.export {
            marked = marked.exporting(symbol);
        }
        if let Some(text) = &opens.string {
            marked = marked.holding(text);
        }
        let scene = with_cuda(self.scene(&marked, mention.as_deref()));
        let sound = Binary::library(name);
        let broken = sound.clone().needing(GONE);

        scene.clone().binary(&path, sound).lint(&case).is_clean();
        let unloadable = scene.clone().binary(&path, broken.clone()).lint(&case);
        if opens.need == PluginNeed::Optional {
            unloadable.has(Severity::Note, &[GONE]);
        } else {
            unloadable.has(Severity::Error, &[GONE]);
        }
        let absent = scene.lint(&case);
        if opens.need == PluginNeed::Required {
            absent.has(Severity::Error, &["missing-plugin", &self.name]);
        } else {
            absent.is_clean();
        }
        let without_marks = with_cuda(self.scene(&unmarked, None)).binary(&path, broken);
        without_marks.lint(&case).has_no_error();
    }

    /// A library that it merely names, and that does not load, is a note. For any other caller it is a warning.
    fn check_optional(&self, glob: &str) {
        let mention = library_example(glob);
        let name = match mention.strip_suffix('.') {
            Some(start) => format!("{start}.1"),
            None => mention.clone(),
        };
        if paths::stem(&name) == paths::stem(&self.name) {
            return;
        }
        let stranger = Subject {
            caller: self.caller,
            name: "libstranger.so".to_owned(),
        };
        for (subject, severity) in [(self, Severity::Note), (&stranger, Severity::Warning)] {
            let scene = subject.scene(&subject.binary(), Some(&mention));
            let scene = scene.installing(&name, Binary::library(&name).needing(GONE));
            let case = format!("{} may open {glob}", subject.name);
            scene.lint(&case).has(severity, &[GONE]);
        }
    }
}

/// Also installs the data and tools that a caller may need as a GPU stack.
fn with_cuda(scene: Scene) -> Scene {
    scene
        .plain(CUDA_LIBRARY)
        .file("/usr/local/cuda/nvvm/libdevice/libdevice.10.bc", "")
        .file("/usr/local/cuda/bin/ptxas", "")
}

/// Where the file that the template names is found.
fn expand(template: &str, mention: &str) -> String {
    let suffix = paths::split_library(mention).map_or("", |(_, suffix)| suffix);
    let mut name = template
        .replace("$ORIGIN", FOLDER)
        .replace("{name}", mention)
        .replace("{suffix}", suffix);
    for release in RELEASE {
        name = name.replace(&format!("{{release{}}}", numbers(release).len()), release);
    }
    for (key, version) in &CATALOG.cuda(CUDA).unwrap().sonames {
        name = name.replace(&format!("{{{key}}}"), version);
    }
    for library in &CATALOG.nvidia.majors {
        name = name.replace(&format!("{{{}}}", library.variable), RELEASE[0]);
    }
    assert!(!name.contains('{'), "{template} has an unknown variable");
    paths::normalize(&paths::join(SYSTEM, &name))
}

#[test]
fn every_name_that_a_caller_opens_weighs_as_its_need_says() {
    for subject in subjects() {
        for opens in &subject.caller.opens {
            if opens.names.is_empty() {
                subject.check_opens(opens, "{name}");
            }
            for template in &opens.names {
                subject.check_opens(opens, template);
            }
        }
    }
}

#[test]
fn what_a_caller_can_do_without_is_a_note() {
    for subject in subjects() {
        for glob in subject.caller.optional.iter() {
            subject.check_optional(glob.as_str());
        }
    }
}
