//! `[[language]]`: each program and each option of a runtime, before a file that is absent.

use super::binary::Binary;
use super::examples::{example, examples};
use super::scene::Scene;
use crate::base::paths;
use crate::catalog::Language;
use crate::fix::tests::layout::CATALOG;
use crate::judge::Severity;

struct Subject<'a> {
    language: &'a Language,
    program: String,
    script: String,
}

/// The languages that are told a file to run.
fn subjects() -> Vec<Subject<'static>> {
    let mut all = Vec::new();
    for language in &CATALOG.languages {
        for glob in language.files.iter() {
            for program in examples(&language.programs) {
                let script = paths::join("/srv", &example(glob.as_str()));
                all.push(Subject {
                    language,
                    program,
                    script,
                });
            }
        }
    }
    all
}

impl Subject<'_> {
    fn scene(&self, options: &[&str]) -> Scene {
        let words = [&[self.program.as_str()], options, &[&self.script]].concat();
        let scene = Scene::image().command(&words);
        scene.binary(&format!("/usr/bin/{}", self.program), Binary::program())
    }

    fn check_needs_script(&self, options: &[&str]) {
        let case = format!("{} {options:?}", self.program);
        let scene = self.scene(options);
        scene
            .lint(&case)
            .has_problem(&["cannot-start", &self.script]);
        scene.file(&self.script, "").lint(&case).has_no_error();
    }
}

#[test]
fn every_runtime_needs_its_file_under_one_of_its_endings() {
    for subject in subjects() {
        let scene = subject.scene(&[]);
        let absent = scene.lint(&subject.program);
        absent.has(Severity::Error, &["cannot-start", &subject.script]);
        for ending in subject
            .language
            .endings
            .iter()
            .map(String::as_str)
            .chain([""])
        {
            let path = format!("{}{ending}", subject.script);
            scene.clone().file(&path, "").lint(&path).is_clean();
        }
    }
}

#[test]
fn every_option_of_a_runtime_leads_to_its_file_or_away_from_it() {
    let mut subjects = subjects();
    subjects.dedup_by_key(|subject| &subject.language.name);
    for subject in subjects {
        let language = subject.language;
        for option in &language.valued {
            subject.check_needs_script(&[option, "value"]);
        }
        for word in examples(&language.flags).iter().chain(&language.verbs) {
            subject.check_needs_script(&[word]);
        }
        for word in examples(&language.unfollowed).iter().chain(&language.stops) {
            subject.scene(&[word]).lint(word).lacks(&subject.script);
        }
    }
}
