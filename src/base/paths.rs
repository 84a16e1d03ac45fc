//! Paths and library names inside a target, handled as text. Nothing here follows a link.

/// `name` under `folder`, unless it is absolute.
pub fn join(folder: &str, name: &str) -> String {
    if name.starts_with('/') || folder.is_empty() {
        return name.to_owned();
    }
    [folder.trim_end_matches('/'), name].join("/")
}

pub fn parent(path: &str) -> &str {
    match path.rfind('/') {
        Some(0) => "/",
        Some(at) => &path[..at],
        None => "",
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/')
        .filter(|part| !part.is_empty() && *part != ".")
}

/// An absolute path without `.`, `..` or doubled slashes. `..` stops at the root.
pub fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for part in components(path) {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    format!("/{}", parts.join("/"))
}

/// What follows `folder` in `path`.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    path.strip_prefix(folder.trim_end_matches('/'))?
        .strip_prefix('/')
}

/// Whether `path` is one of `folders`, or below one.
pub fn is_within(path: &str, folders: &[String]) -> bool {
    folders
        .iter()
        .any(|folder| path == folder || below(path, folder).is_some())
}

/// The way from the folder `from` to `to`; empty where they are the same.
pub fn relative(from: &str, to: &str) -> String {
    let [up, down] = after_shared(from, to);
    up.iter()
        .map(|_| "..")
        .chain(down)
        .collect::<Vec<_>>()
        .join("/")
}

/// The components of two paths that follow those they share.
pub fn after_shared<'a>(a: &'a str, b: &'a str) -> [Vec<&'a str>; 2] {
    let shared = components(a)
        .zip(components(b))
        .take_while(|(a, b)| a == b)
        .count();
    [a, b].map(|path| components(path).skip(shared).collect())
}

/// Splits `libz.so.1.3` into `libz` and `.1.3`.
pub fn split_library(name: &str) -> Option<(&str, &str)> {
    let at = name
        .find(".so.")
        .or_else(|| name.strip_suffix(".so").map(str::len))?;
    Some((&name[..at], &name[at + 3..]))
}

/// A library's name without its version: `libz` for `/lib/libz.so.1`.
pub fn stem(name: &str) -> &str {
    let name = file_name(name);
    split_library(name).map_or(name, |(stem, _)| stem)
}

/// A name without the hashes that a wheel repair tool adds: `libgomp.so.1` for `libgomp-a34b3233.so.1`.
pub fn without_hash(name: &str) -> String {
    let (mut head, tail) = name.split_at(name.find('.').unwrap_or(name.len()));
    while let Some((rest, last)) = head.rsplit_once('-')
        && is_hash(last)
    {
        head = rest;
    }
    format!("{head}{tail}")
}

fn is_hash(text: &str) -> bool {
    text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_dot_never_leaves_the_root() {
        assert_eq!(normalize("./a//b/../../../c/"), "/c");
    }

    #[test]
    fn relative_paths_climb_then_descend() {
        assert_eq!(
            relative("/site/cudnn/lib", "/site/nvrtc/lib"),
            "../../nvrtc/lib"
        );
        assert_eq!(relative("/a", "/a"), "");
    }

    #[test]
    fn library_names_lose_versions_and_hashes() {
        assert_eq!(stem("/lib/libpython3.11.so.1.0"), "libpython3.11");
        assert_eq!(
            without_hash("libgfortran-040039e1-0352e75f.so.5"),
            "libgfortran.so.5"
        );
        assert_eq!(
            without_hash("libnvrtc-builtins.so.12.4"),
            "libnvrtc-builtins.so.12.4"
        );
    }
}
