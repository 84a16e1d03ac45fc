//! The import statements of a source, wherever they stand.

use ruff_python_ast::statement_visitor::{StatementVisitor, walk_body, walk_stmt};
use ruff_python_ast::{self as ast, Stmt};
use ruff_text_size::Ranged;

use super::lower::LineNumbers;
use super::{absolute_name, nesting, parse};

pub struct WrittenImport {
    /// Absolute.
    pub module: String,
    /// What `from` takes from it.
    pub names: Vec<String>,
    pub line: u32,
}

/// The wanted imports that stand in no `try` or `with`, and in no `if` outside a function. `package` is the one that the source lies in.
pub fn unguarded(
    source: &str,
    package: &str,
    is_wanted: &dyn Fn(&WrittenImport) -> bool,
) -> Vec<WrittenImport> {
    // Parsing takes far longer than a look at the lines, which rules out nearly every source.
    if !candidates(source, package).any(|import| is_wanted(&import)) {
        return Vec::new();
    }
    let Ok(_turn) = parse::admit(source) else {
        return Vec::new();
    };
    let parsed = ruff_python_parser::parse_unchecked_source(source, ast::PySourceType::Python);
    let mut collector = Collector {
        package,
        lines: LineNumbers::new(source, 1),
        imports: Vec::new(),
    };
    if parsed.errors().is_empty() {
        collector.visit_body(&parsed.syntax().body);
    }
    nesting::discard(parsed.into_syntax(), source.len());
    collector.imports.retain(is_wanted);
    collector.imports
}

/// The lines that look like imports, be they in code or in a string.
fn candidates<'a>(source: &'a str, package: &'a str) -> impl Iterator<Item = WrittenImport> + 'a {
    memchr::memmem::find_iter(source.as_bytes(), "import ").filter_map(move |at| {
        let start = source[..at].rfind('\n').map_or(0, |end| end + 1);
        let after = source[at + "import ".len()..].trim_start_matches(['(', ' ', '\n']);
        let first = after.split([' ', ',', ';', ')', '\r', '\n']).next()?;
        let before = source[start..at].trim();
        if before.is_empty() {
            return Some(written(package, 0, first, Vec::new(), 0));
        }
        let module = before.strip_prefix("from ")?.trim();
        let relative = module.trim_start_matches('.');
        Some(written(
            package,
            module.len() - relative.len(),
            relative,
            vec![first.to_owned()],
            0,
        ))
    })
}

fn written(
    package: &str,
    level: usize,
    module: &str,
    names: Vec<String>,
    line: u32,
) -> WrittenImport {
    WrittenImport {
        module: absolute_name(package, level, module),
        names,
        line,
    }
}

struct Collector<'a> {
    package: &'a str,
    lines: LineNumbers,
    imports: Vec<WrittenImport>,
}

impl StatementVisitor<'_> for Collector<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        let line = self.lines.at(statement.start());
        match statement {
            Stmt::Import(import) => {
                for alias in &import.names {
                    self.imports
                        .push(written(self.package, 0, &alias.name, Vec::new(), line));
                }
            }
            Stmt::ImportFrom(import) => {
                let module = import.module.as_deref().unwrap_or_default();
                let names = import
                    .names
                    .iter()
                    .map(|alias| alias.name.to_string())
                    .collect();
                self.imports.push(written(
                    self.package,
                    import.level as usize,
                    module,
                    names,
                    line,
                ));
            }
            // Within a function, a condition most often picks a feature. At the top it picks a platform or a type checker.
            Stmt::FunctionDef(function) => self.visit_function(&function.body),
            Stmt::ClassDef(_) => walk_stmt(self, statement),
            _ => {}
        }
    }
}

impl Collector<'_> {
    fn visit_function(&mut self, body: &[Stmt]) {
        for statement in body {
            match statement {
                Stmt::If(branch) => {
                    self.visit_function(&branch.body);
                    for clause in &branch.elif_else_clauses {
                        self.visit_function(&clause.body);
                    }
                }
                Stmt::For(repeat) => self.visit_function(&repeat.body),
                _ => walk_body(self, std::slice::from_ref(statement)),
            }
        }
    }
}
