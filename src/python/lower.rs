//! Parses Python and keeps its outline.

use std::sync::LazyLock;

use aho_corasick::packed::Searcher;
use ruff_python_ast as ast;
use ruff_text_size::Ranged;
use rustc_hash::FxHashSet;

use super::ir::{Call, Expr, Function, Handler, Module, Operator, Stmt};
use super::nesting;

const LOADING: [&str; 8] =
    ["CDLL", "cdll", "PyDLL", "LoadLibrary", "load_library", "load_nvidia_dynamic_lib", "dlopenflags", "preload"];
const LOCATING: [&str; 5] = ["__file__", "__path__", "find_spec", "sys.path", "sitepackages"];
const DEEPEST: u32 = 48;

/// Some words, and where the CPU allows it a vector search for them.
struct Words(Vec<&'static str>, Option<Searcher>);

impl Words {
    fn new(words: Vec<&'static str>) -> Self {
        let searcher = Searcher::new(&words);
        Self(words, searcher)
    }

    fn are_in(&self, text: &str) -> bool {
        match &self.1 {
            Some(searcher) => searcher.find(text).is_some(),
            None => self.0.iter().any(|word| text.contains(word)),
        }
    }
}

pub fn speaks_of_loading(text: &str) -> bool {
    static WORDS: LazyLock<Words> = LazyLock::new(|| Words::new(LOADING.to_vec()));
    WORDS.are_in(text)
}

fn speaks_of_files(text: &str) -> bool {
    static WORDS: LazyLock<Words> = LazyLock::new(|| Words::new([&LOADING[..], &LOCATING].concat()));
    WORDS.are_in(text)
}

pub fn lower(source: &str) -> Result<Module, String> {
    if nesting::is_too_nested(source) {
        return Err("it is nested too deeply".to_owned());
    }
    let lines: Vec<usize> = memchr::memchr_iter(b'\n', source.as_bytes()).collect();
    let parsed = ruff_python_parser::parse_unchecked_source(source, ast::PySourceType::Python);
    let module = match parsed.errors().first() {
        Some(error) => {
            Err(format!("line {} is not Python 3: {}", line_of(&lines, error.location.start().to_usize()), error.error))
        }
        None => Ok(outline(source, lines, &parsed.syntax().body)),
    };
    nesting::discard(parsed.into_syntax(), source.len());
    module
}

fn outline(source: &str, lines: Vec<usize>, statements: &[ast::Stmt]) -> Module {
    let relevant = speaks_of_files(source);
    let mut lowering = Lowering {
        lines,
        definitions: Vec::new(),
        called: FxHashSet::default(),
        largest_expression: if relevant || source.len() < 4096 { 4000 } else { 48 },
        nodes_left: 0,
        depth: 0,
    };
    let body = lowering.block(statements);

    // Keep the functions that speak of files, the short ones that answer a question, and their callers and callees.
    let mut functions: Vec<Option<Function>> = Vec::new();
    let mut loaders: Vec<String> = Vec::new();
    for _ in 0..8 {
        let mut grew = false;
        functions.resize_with(lowering.definitions.len(), || None);
        for (index, slot) in functions.iter_mut().enumerate().filter(|(_, slot)| slot.is_none()) {
            let definition = lowering.definitions[index];
            let text = &source[definition.range()];
            let is_loader = relevant && (speaks_of_files(text) || loaders.iter().any(|call| text.contains(call)));
            let is_question =
                text.len() < 300 && (definition.parameters.is_empty() || (relevant && text.contains("return ")));
            if is_loader || is_question || lowering.called.contains(definition.name.as_str()) {
                loaders.extend((is_loader && loaders.len() < 64).then(|| format!("{}(", definition.name)));
                *slot = Some(lowering.function(definition, speaks_of_loading(text)));
                grew = true;
            }
        }
        if !grew {
            break;
        }
    }
    let is_preamble = |(at, statement): &(usize, &ast::Stmt)| match statement {
        ast::Stmt::Expr(expr) => *at == 0 && expr.value.is_string_literal_expr(),
        ast::Stmt::ImportFrom(from) => from.module.as_ref().is_some_and(|module| module == "__future__"),
        _ => false,
    };
    let preamble = statements.iter().enumerate().take_while(is_preamble).last();
    let comments =
        source.trim_start_matches('\u{feff}').lines().take_while(|line| line.starts_with('#')).count() as u32;
    let preamble_lines = preamble.map_or(comments, |(_, last)| line_of(&lowering.lines, last.end().to_usize()));
    Module { body, preamble_lines, functions }
}

fn line_of(lines: &[usize], offset: usize) -> u32 {
    lines.partition_point(|newline| *newline < offset) as u32 + 1
}

struct Lowering<'a> {
    lines: Vec<usize>,
    definitions: Vec<&'a ast::StmtFunctionDef>,
    called: FxHashSet<&'a str>,
    largest_expression: i32,
    nodes_left: i32,
    depth: u32,
}

impl<'a> Lowering<'a> {
    fn function(&mut self, definition: &'a ast::StmtFunctionDef, loads: bool) -> Function {
        let parameters = definition.parameters.iter_non_variadic_params();
        let parameters =
            parameters.map(|p| (p.name().to_string(), p.default().map(|value| self.value(value)))).collect();
        let ast::Parameters { posonlyargs, args, vararg, .. } = &*definition.parameters;
        let rest = vararg.as_ref().map(|rest| (rest.name.to_string(), posonlyargs.len() + args.len()));
        Function { name: definition.name.to_string(), parameters, rest, body: self.block(&definition.body), loads }
    }

    fn block(&mut self, statements: &'a [ast::Stmt]) -> Vec<Stmt> {
        let mut out = Vec::new();
        if self.depth < DEEPEST {
            self.depth += 1;
            statements.iter().for_each(|statement| self.statement(statement, &mut out));
            self.depth -= 1;
        }
        out
    }

    fn statement(&mut self, statement: &'a ast::Stmt, out: &mut Vec<Stmt>) {
        let alias = |name: &ast::Alias| (name.name.to_string(), name.asname.as_ref().map(ToString::to_string));
        match statement {
            ast::Stmt::Import(import) if !import.is_lazy => {
                out.extend(import.names.iter().map(alias).map(|(module, alias)| Stmt::Import { module, alias }));
            }
            ast::Stmt::ImportFrom(from) if !from.is_lazy => out.push(Stmt::From {
                level: from.level,
                module: from.module.as_ref().map(ToString::to_string).unwrap_or_default(),
                names: from.names.iter().map(alias).collect(),
            }),
            ast::Stmt::Assign(assign) => {
                let Some((first, others)) = assign.targets.split_first() else { return };
                out.push(self.assign(first, &assign.value));
                out.extend(others.iter().take(16).map(|target| self.assign(target, first)));
            }
            ast::Stmt::AnnAssign(assign) => out.extend(assign.value.as_ref().map(|v| self.assign(&assign.target, v))),
            ast::Stmt::AugAssign(assign) => {
                let value = binary(assign.op, self.value(&assign.target), self.value(&assign.value));
                out.push(Stmt::Assign { target: self.value(&assign.target), value });
            }
            ast::Stmt::Expr(expr) if !expr.value.is_string_literal_expr() => {
                out.push(Stmt::Expr(self.value(&expr.value)))
            }
            ast::Stmt::If(branch) => {
                out.extend(self.branch(Some(&branch.test), &branch.body, &branch.elif_else_clauses))
            }
            ast::Stmt::For(each) => out.push(Stmt::For {
                target: self.value(&each.target),
                items: self.value(&each.iter),
                body: self.block(&each.body),
                otherwise: self.block(&each.orelse),
            }),
            // A loop over unknown items runs its body once, uncertainly, which suits `while` too.
            ast::Stmt::While(repeat) => {
                let body = self.block(&repeat.body);
                out.push(Stmt::For { target: Expr::Unknown, items: Expr::Unknown, body, otherwise: Vec::new() });
            }
            ast::Stmt::Match(choice) => {
                for case in &choice.cases {
                    out.push(Stmt::If { test: Expr::Unknown, then: self.block(&case.body), otherwise: Vec::new() });
                }
            }
            ast::Stmt::With(with) => self.with(with, out),
            ast::Stmt::Try(attempt) => out.push(Stmt::Try {
                body: self.block(&attempt.body),
                handlers: attempt.handlers.iter().map(|handler| self.handler(handler)).collect(),
                otherwise: self.block(&attempt.orelse),
                finally: self.block(&attempt.finalbody),
            }),
            ast::Stmt::FunctionDef(definition) if !definition.is_async => {
                out.push(Stmt::Def(self.definitions.len() as u32));
                self.definitions.push(definition);
            }
            ast::Stmt::ClassDef(class) => {
                let imports = class.body.iter().filter(|inner| inner.is_import_stmt() || inner.is_import_from_stmt());
                imports.for_each(|import| self.statement(import, out));
            }
            ast::Stmt::Global(global) => out.push(Stmt::Global(global.names.iter().map(ToString::to_string).collect())),
            ast::Stmt::Return(exit) => {
                out.push(Stmt::Return(exit.value.as_ref().map_or(Expr::None, |v| self.value(v))))
            }
            ast::Stmt::Raise(raise) => out.push(Stmt::Raise(raise.exc.as_deref().map(|error| match error {
                ast::Expr::Call(call) => self.value(&call.func),
                other => self.value(other),
            }))),
            ast::Stmt::Break(_) => out.push(Stmt::Break),
            ast::Stmt::Continue(_) => out.push(Stmt::Continue),
            _ => {}
        }
    }

    fn assign(&mut self, target: &'a ast::Expr, value: &'a ast::Expr) -> Stmt {
        Stmt::Assign { target: self.value(target), value: self.value(value) }
    }

    fn branch(
        &mut self,
        test: Option<&'a ast::Expr>,
        body: &'a [ast::Stmt],
        rest: &'a [ast::ElifElseClause],
    ) -> Vec<Stmt> {
        let Some(test) = test else { return self.block(body) };
        let (test, then) = (self.value(test), self.block(body));
        self.depth += 1;
        let next = rest.split_first().filter(|_| self.depth < DEEPEST);
        let otherwise = next.map(|(clause, rest)| self.branch(clause.test.as_ref(), &clause.body, rest));
        self.depth -= 1;
        vec![Stmt::If { test, then, otherwise: otherwise.unwrap_or_default() }]
    }

    /// `with suppress(Error)` is a `try`; any other context only binds a name.
    fn with(&mut self, with: &'a ast::StmtWith, out: &mut Vec<Stmt>) {
        let mut handlers = Vec::new();
        for item in &with.items {
            match (&item.context_expr, &item.optional_vars) {
                (ast::Expr::Call(call), _) if last_name(&call.func) == Some("suppress") => {
                    handlers.push(Handler { classes: class_names(&call.arguments.args), name: None, body: Vec::new() });
                }
                (context, Some(target)) => out.push(self.assign(target, context)),
                (context, None) => out.push(Stmt::Expr(self.value(context))),
            }
        }
        let body = self.block(&with.body);
        out.push(Stmt::Try { body, handlers, otherwise: Vec::new(), finally: Vec::new() });
    }

    fn handler(&mut self, ast::ExceptHandler::ExceptHandler(handler): &'a ast::ExceptHandler) -> Handler {
        let classes = match handler.type_.as_deref() {
            Some(ast::Expr::Tuple(classes)) => class_names(&classes.elts),
            Some(class) => class_names(std::slice::from_ref(class)),
            None => Vec::new(),
        };
        Handler { classes, name: handler.name.as_ref().map(ToString::to_string), body: self.block(&handler.body) }
    }

    /// One whole expression; a large one is a table of something else.
    fn value(&mut self, expr: &'a ast::Expr) -> Expr {
        self.nodes_left = self.largest_expression;
        let value = self.expr(expr);
        if self.nodes_left < 0 { Expr::Unknown } else { value }
    }

    fn expr(&mut self, expr: &'a ast::Expr) -> Expr {
        self.nodes_left -= 1;
        if self.nodes_left < 0 || self.depth >= DEEPEST {
            return Expr::Unknown;
        }
        self.depth += 1;
        let lowered = self.node(expr).unwrap_or(Expr::Unknown);
        self.depth -= 1;
        lowered
    }

    fn all(&mut self, exprs: &'a [ast::Expr]) -> Vec<Expr> {
        exprs.iter().map_while(|expr| (self.nodes_left >= 0).then(|| self.expr(expr))).collect()
    }

    fn optional(&mut self, expr: &'a Option<Box<ast::Expr>>) -> Expr {
        expr.as_ref().map_or(Expr::None, |expr| self.expr(expr))
    }

    fn node(&mut self, expr: &'a ast::Expr) -> Option<Expr> {
        use ast::Expr as E;
        Some(match expr {
            E::NoneLiteral(_) => Expr::None,
            E::BooleanLiteral(literal) => Expr::Bool(literal.value),
            E::NumberLiteral(literal) => Expr::Int(literal.value.as_int()?.as_i64()?),
            E::StringLiteral(literal) if literal.value.len() <= 300 => Expr::Str(literal.value.to_str().to_owned()),
            E::FString(text) => Expr::Join(self.f_string(text)),
            E::Name(name) => Expr::Name(name.id.to_string()),
            E::Attribute(of) => Expr::Attribute(Box::new(self.expr(&of.value)), of.attr.to_string()),
            E::Subscript(of) => match &*of.slice {
                E::Slice(slice) if slice.step.is_none() => Expr::Slice(Box::new([
                    self.expr(&of.value),
                    self.optional(&slice.lower),
                    self.optional(&slice.upper),
                ])),
                index => Expr::Index(Box::new(self.expr(&of.value)), Box::new(self.expr(index))),
            },
            E::List(ast::ExprList { elts, .. }) | E::Tuple(ast::ExprTuple { elts, .. }) => Expr::List(self.all(elts)),
            E::Set(set) => Expr::List(self.all(&set.elts)),
            E::Starred(starred) => Expr::Spread(Box::new(self.expr(&starred.value))),
            E::Dict(dict) => {
                let items = dict.items.iter().map(|item| Some((self.expr(item.key.as_ref()?), self.expr(&item.value))));
                Expr::Dict(items.collect::<Option<_>>()?)
            }
            E::Call(call) => self.call(call),
            E::UnaryOp(unary) => match (unary.op, self.expr(&unary.operand)) {
                (ast::UnaryOp::Not, operand) => Expr::Not(Box::new(operand)),
                (ast::UnaryOp::USub, Expr::Int(number)) => Expr::Int(number.checked_neg()?),
                _ => return None,
            },
            E::BinOp(pair) => binary(pair.op, self.expr(&pair.left), self.expr(&pair.right)),
            E::BoolOp(chain) if chain.values.len() <= 16 => {
                let operator = if chain.op.is_and() { Operator::And } else { Operator::Or };
                self.all(&chain.values).into_iter().reduce(|a, b| Expr::Binary(operator, Box::new([a, b])))?
            }
            E::Compare(comparison) => self.comparison(comparison)?,
            E::If(choice) => Expr::Choice(Box::new([&choice.test, &choice.body, &choice.orelse].map(|e| self.expr(e)))),
            E::Named(named) => Expr::Bind(Box::new([self.expr(&named.target), self.expr(&named.value)])),
            E::ListComp(ast::ExprListComp { elt, generators, .. })
            | E::SetComp(ast::ExprSetComp { elt, generators, .. })
            | E::Generator(ast::ExprGenerator { elt, generators, .. }) => {
                let [each] = &generators[..] else { return None };
                let test = match &each.ifs[..] {
                    [] => Expr::Bool(true),
                    [test] => self.expr(test),
                    _ => Expr::Unknown,
                };
                Expr::Comprehension(Box::new([self.expr(elt), self.expr(&each.target), self.expr(&each.iter), test]))
            }
            _ => return None,
        })
    }

    fn call(&mut self, call: &'a ast::ExprCall) -> Expr {
        if let ast::Expr::Name(name) = &*call.func {
            self.called.insert(name.id.as_str());
        }
        let named = call.arguments.keywords.iter().filter_map(|keyword| Some((keyword.arg.as_ref()?, &keyword.value)));
        Expr::Call(Box::new(Call {
            keywords: named.map(|(name, value)| (name.to_string(), self.expr(value))).collect(),
            callee: self.expr(&call.func),
            arguments: self.all(&call.arguments.args),
            line: line_of(&self.lines, call.start().to_usize()),
        }))
    }

    fn comparison(&mut self, comparison: &'a ast::ExprCompare) -> Option<Expr> {
        use ast::CmpOp as C;
        let ([op], [right]) = (&*comparison.ops, &*comparison.comparators) else { return None };
        let operator = match op {
            C::Eq | C::NotEq | C::Is | C::IsNot => Operator::Equal,
            C::Lt | C::GtE => Operator::Less,
            C::Gt | C::LtE => Operator::Greater,
            C::In | C::NotIn => Operator::In,
        };
        let plain = Expr::Binary(operator, Box::new([self.expr(&comparison.left), self.expr(right)]));
        let negated = matches!(op, C::NotEq | C::IsNot | C::GtE | C::LtE | C::NotIn);
        Some(if negated { Expr::Not(Box::new(plain)) } else { plain })
    }

    fn f_string(&mut self, text: &'a ast::ExprFString) -> Vec<Expr> {
        let mut parts = Vec::new();
        for part in text.value.iter() {
            match part {
                ast::FStringPart::Literal(literal) => parts.push(Expr::Str(literal.value.to_string())),
                ast::FStringPart::FString(inner) => parts.extend(inner.elements.iter().map(|element| match element {
                    ast::InterpolatedStringElement::Literal(literal) => Expr::Str(literal.value.to_string()),
                    ast::InterpolatedStringElement::Interpolation(field) if field.format_spec.is_none() => {
                        self.expr(&field.expression)
                    }
                    ast::InterpolatedStringElement::Interpolation(_) => Expr::Unknown,
                })),
            }
        }
        parts
    }
}

fn binary(operator: ast::Operator, left: Expr, right: Expr) -> Expr {
    let operator = match operator {
        ast::Operator::Add => Operator::Add,
        ast::Operator::Div => Operator::Divide,
        ast::Operator::Mod => Operator::Modulo,
        ast::Operator::BitOr => Operator::BitOr,
        _ => return Expr::Unknown,
    };
    Expr::Binary(operator, Box::new([left, right]))
}

fn last_name(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Name(name) => Some(name.id.as_str()),
        ast::Expr::Attribute(attribute) => Some(attribute.attr.as_str()),
        _ => None,
    }
}

fn class_names(classes: &[ast::Expr]) -> Vec<String> {
    classes.iter().map(|class| last_name(class).unwrap_or("Exception").to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_functions_that_can_matter_are_kept() {
        let source = "def path(name):\n  return name\ndef load(name):\n  CDLL(path(name))\ndef start(x):\n  load(x)\ndef other(x):\n  pass\n";
        let kept: Vec<_> = lower(source).unwrap().functions.into_iter().flatten().map(|f| f.name).collect();
        assert_eq!(kept, ["path", "load", "start"]);
    }

    #[test]
    fn broken_and_bottomless_sources_are_refused() {
        assert!(lower("x = 1\nprint 'two'\n").unwrap_err().starts_with("line 2 "));
        assert_eq!(lower(&format!("x = {}1", "-".repeat(500_000))).unwrap_err(), "it is nested too deeply");
    }
}
