//! The folders of a random layout, and the many ways in which a search path can name them or fail to.

use crate::dice::Dice;
use crate::host::{Host, Libc};
use crate::layout::{Layout, Step};

/// A folder is written without a trailing slash, so the root is the empty string.
pub struct Folders {
    /// Those that hold libraries and that search paths aim at. `/alias/N` is a link to number N.
    pub in_use: Vec<String>,
    /// Those that the loader searches unasked.
    pub built_in: Vec<String>,
    libc: Libc,
    /// What `$LIB` stands for.
    lib_token: String,
    /// Whether `/lib` is a link to `/usr/lib`.
    merged_usr: bool,
}

impl Folders {
    pub fn new(dice: &mut Dice, host: &Host, layout: &mut Layout) -> Self {
        let lib_token = host
            .system_folder
            .trim_start_matches("/usr")
            .trim_start_matches('/')
            .to_owned();
        let app_lib = format!("/app/{lib_token}");
        let pool = [
            "",
            "/app/bin",
            "/app/lib",
            &app_lib,
            "/opt/a",
            "/opt/b/lib",
            "/opt/$FOO",
            "/usr/local/lib",
            "/usr/lib",
        ];
        let in_use = dice.sample(&pool.map(str::to_owned), 2, 4);
        let built_in = match host.libc {
            Libc::Glibc => [&host.system_folder, "/lib", "/usr/lib"],
            Libc::Musl => ["/lib", "/usr/local/lib", "/usr/lib"],
        };
        let built_in = built_in.map(str::to_owned).to_vec();
        let folders = Self {
            in_use,
            built_in,
            libc: host.libc,
            lib_token,
            merged_usr: dice.chance(30),
        };

        if folders.merged_usr {
            layout.add("/usr/lib", Step::Folder);
            layout.add("/lib", Step::Symlink("usr/lib".to_owned()));
        }
        layout.add("/alias/loop", Step::Symlink("loop".to_owned()));
        for (number, folder) in folders.in_use.iter().enumerate() {
            let target = if dice.chance(50) {
                format!("{folder}/")
            } else {
                format!("..{folder}")
            };
            layout.add(&format!("/alias/{number}"), Step::Symlink(target));
        }
        folders
    }

    /// The path with no symlink among its folders.
    pub fn real(&self, path: &str) -> String {
        if self.merged_usr && path.starts_with("/lib/") {
            format!("/usr{path}")
        } else {
            path.to_owned()
        }
    }

    /// A search path for an object that lies in `origin`.
    pub fn search_path(&self, dice: &mut Dice, origin: &str, separators: &[&str]) -> String {
        let numbers: Vec<usize> = (0..self.in_use.len()).collect();
        let mut entries: Vec<_> = dice
            .sample(&numbers, 1, 4)
            .into_iter()
            .map(|n| self.spell(dice, n, origin))
            .collect();
        if dice.chance(20) {
            let odd = [
                "",
                ".",
                "/gone",
                "/alias/loop",
                "/oracle/oracle.so",
                "$ORIGIN",
                "$ORIGINAL",
                "/opt/$PLATFORM",
            ];
            entries.insert(dice.between(0, entries.len()), dice.pick(&odd).to_owned());
        }
        entries.join(dice.pick(separators))
    }

    fn spell(&self, dice: &mut Dice, number: usize, origin: &str) -> String {
        let folder = &self.in_use[number];
        // On musl this token voids the whole path, so it is kept rare there.
        if let Some(prefix) = folder.strip_suffix(&self.lib_token)
            && dice.chance(if self.libc == Libc::Glibc { 50 } else { 5 })
        {
            return format!("{prefix}{}", dice.pick(&["$LIB", "${LIB}"]));
        }
        match dice.percentile() {
            0..25 => format!("$ORIGIN{}", route(origin, folder)),
            25..35 => format!("${{ORIGIN}}{}", route(origin, folder)),
            35..43 => folder.trim_start_matches('/').to_owned(),
            43..48 => format!("{folder}//"),
            48..56 => format!("/alias/{number}"),
            // The kernel and a reader who folds `..` as text see these three differently.
            56..62 => format!("/alias/{number}/../{}", split(folder).1),
            62..66 => format!("/alias/{number}/../..{folder}"),
            66..70 => format!("/gone/..{folder}"),
            _ => folder.clone(),
        }
    }
}

/// The folder and the file name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// What to append to the folder `from` to arrive at `to`, such as `/../lib`.
pub fn route(from: &str, to: &str) -> String {
    let (from, to): (Vec<_>, Vec<_>) = (from.split('/').collect(), to.split('/').collect());
    let common = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    "/..".repeat(from.len() - common)
        + &to[common..]
            .iter()
            .flat_map(|name| ["/", name])
            .collect::<String>()
}
