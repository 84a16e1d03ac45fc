//! Finds the classes that `java` starts with, and their versions.

use super::launch::JavaLaunch;
use crate::base::paths;
use crate::model::Target;
use crate::tree::{ClassStamp, Jar};

pub struct MainClass {
    pub name: String,
    /// The jar or class file.
    pub path: String,
    /// Its own, or that of another class in its jar.
    pub stamp: ClassStamp,
    /// The stamp is of another package's class.
    pub is_inferred: bool,
}

/// The main class, and after it the one that Spring Boot's launcher runs.
pub fn main_classes(target: &Target, java: &JavaLaunch) -> Vec<MainClass> {
    let (Some(name), Some(place)) = (&java.main_class, place_of_main(target, java)) else {
        return Vec::new();
    };
    let mut classes = Vec::new();
    if let Some(jar) = target.tree.file(place).and_then(|file| file.jar()) {
        classes.extend(in_jar(jar, place, name));
        if jar.manifest.main_class == java.main_class
            && let Some(start) = &jar.manifest.start_class
        {
            classes.extend(in_jar(jar, place, start).filter(|class| class.stamp.name == *start));
        }
    } else {
        classes.extend(in_folder(target, place, name));
        if let Some(start) = java.start_class_in(target, place) {
            let folders = Jar::START_FOLDERS.map(|folder| paths::join(place, folder));
            classes.extend(
                folders
                    .iter()
                    .find_map(|folder| in_folder(target, folder, &start)),
            );
        }
    }
    classes
}

/// The first jar or folder that has the main class. `None` too where a jar that was not read comes before it.
pub(super) fn place_of_main<'j>(target: &Target, java: &'j JavaLaunch) -> Option<&'j str> {
    let name = java.main_class.as_ref()?;
    for place in &java.class_path {
        let has_it = match target.tree.file(place) {
            Some(file) => file.jar()?.has_class(name),
            None => in_folder(target, place, name).is_some(),
        };
        if has_it {
            return Some(place);
        }
    }
    None
}

fn in_jar(jar: &Jar, path: &str, name: &str) -> Option<MainClass> {
    let own = jar.stamps.iter().find(|stamp| stamp.name == name);
    let mut stamp = own.or(jar.stamps.first())?.clone();
    // A package is compiled in one go, but only the classes that use preview features are marked so.
    stamp.is_preview &= own.is_some();
    Some(MainClass {
        name: name.to_owned(),
        path: path.to_owned(),
        is_inferred: package_of(&stamp.name) != package_of(name),
        stamp,
    })
}

fn in_folder(target: &Target, folder: &str, name: &str) -> Option<MainClass> {
    let path = paths::normalize(&paths::join(folder, &Jar::file_of_class(name)));
    Some(MainClass {
        name: name.to_owned(),
        stamp: ClassStamp::read(name, target.tree.file(&path)?.data()?)?,
        path,
        is_inferred: false,
    })
}

fn package_of(class: &str) -> &str {
    class.rsplit_once('.').map_or("", |(package, _)| package)
}
