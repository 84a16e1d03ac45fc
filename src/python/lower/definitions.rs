//! Functions, classes, and the expressions that become functions: lambdas and comprehensions.

use std::sync::{Arc, OnceLock};

use ruff_python_ast as ast;
use ruff_text_size::Ranged;

use super::expressions::chain;
use super::{LexicalScope, Lowering, assign, branch, call, for_loop, single};
use crate::python::ir::{Block, Body, BodyText, Class, Expr, Function, SequenceKind, StmtKind};

/// The parameter that holds a comprehension's first iterable, which is evaluated outside it.
const ITERABLE: &str = ".iterable";

impl Lowering<'_> {
    pub(super) fn function_definition(&mut self, definition: &ast::StmtFunctionDef) -> StmtKind {
        let function = self.decorated(&definition.decorator_list, |lowering| {
            lowering.function(definition)
        });
        assign(self.name(&definition.name), function)
    }

    pub(super) fn class_definition(&mut self, definition: &ast::StmtClassDef) -> StmtKind {
        let class = self.decorated(&definition.decorator_list, |lowering| {
            lowering.class(definition)
        });
        assign(self.name(&definition.name), class)
    }

    fn decorated(
        &mut self,
        decorators: &[ast::Decorator],
        definition: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        let decorated = self.deeper_by(decorators.len(), |lowering| {
            let mut inner = definition(lowering);
            for decorator in decorators.iter().rev() {
                inner = Expr::Decorate(Box::new([lowering.expr(&decorator.expression), inner]));
            }
            inner
        });
        decorated.unwrap_or(Expr::Unknown)
    }

    fn class(&mut self, class: &ast::StmtClassDef) -> Expr {
        let name = class.name.as_str().into();
        let arguments = match &class.arguments {
            Some(arguments) => self.arguments(arguments),
            None => Default::default(),
        };
        let scope = LexicalScope {
            is_class: true,
            ..LexicalScope::default()
        };
        let outer = self.class.replace(name);
        let body = self.within(scope, |lowering| lowering.block(&class.body));
        self.class = outer;
        Expr::Class(Box::new(Class {
            name,
            arguments,
            body,
        }))
    }

    fn function(&mut self, definition: &ast::StmtFunctionDef) -> Expr {
        let mut function = self.signature(definition.name.as_str(), Some(&definition.parameters));
        function.is_async = definition.is_async;
        function.text = self.cut_body_of(definition);
        if function.text.is_none() {
            function.body = self.body(&definition.body).into();
        }
        Expr::Function(Arc::new(function))
    }

    /// The text of a body that the skeleton has replaced by `...`.
    fn cut_body_of(&self, definition: &ast::StmtFunctionDef) -> Option<BodyText> {
        let source = self.source?;
        let first_line = self.lines.at(definition.body.first()?.start());
        let index = self
            .cut_bodies
            .binary_search_by_key(&first_line, |body| body.first_line)
            .ok()?;
        Some(BodyText {
            source: source.clone(),
            range: self.cut_bodies[index].range.clone(),
            first_line,
            class: self.class,
            memory: Default::default(),
        })
    }

    /// A function that has no body yet.
    fn signature(&mut self, name: &str, parameters: Option<&ast::Parameters>) -> Function {
        let mut function = Function {
            name: name.into(),
            parameters: Box::default(),
            positional: 0,
            positional_only: 0,
            rest: None,
            named_rest: None,
            is_async: false,
            text: None,
            body: OnceLock::new(),
        };
        let Some(parameters) = parameters else {
            return function;
        };
        function.positional_only = parameters.posonlyargs.len();
        function.positional = parameters.posonlyargs.len() + parameters.args.len();
        let mut named = Vec::with_capacity(function.positional + parameters.kwonlyargs.len());
        for parameter in parameters.iter_non_variadic_params() {
            let default = parameter.default().map(|value| self.expr(value));
            named.push((self.symbol(parameter.name()), default));
        }
        function.parameters = named.into();
        function.rest = parameters
            .vararg
            .as_ref()
            .map(|rest| self.symbol(&rest.name));
        function.named_rest = parameters
            .kwarg
            .as_ref()
            .map(|rest| self.symbol(&rest.name));
        function
    }

    pub(super) fn lambda(&mut self, lambda: &ast::ExprLambda) -> Expr {
        let mut function = self.signature("<lambda>", lambda.parameters.as_deref());
        let line = self.lines.at(lambda.start());
        let body = self.within(LexicalScope::default(), |lowering| Body {
            statements: single(line, StmtKind::Return(lowering.expr(&lambda.body))),
            is_generator: lowering.scope.is_generator,
            assigned: Box::default(),
        });
        function.body = Ok(body).into();
        Expr::Function(Arc::new(function))
    }

    /// A comprehension becomes a call of a generator function, as it does in CPython. Several
    /// `elements` are yielded as a tuple.
    pub(super) fn generator(
        &mut self,
        elements: &[&ast::Expr],
        clauses: &[ast::Comprehension],
    ) -> Option<Expr> {
        let first = clauses.first()?;
        let iterable = self.expr(&first.iter);
        let line = self.lines.at(first.start());
        let scope = LexicalScope {
            is_comprehension: true,
            ..LexicalScope::default()
        };
        let statements = self.deeper_by(clauses.len(), |lowering| {
            lowering.within(scope, |lowering| {
                lowering.generator_body(elements, clauses, line)
            })
        })?;
        let body = Body {
            statements,
            is_generator: true,
            assigned: Box::default(),
        };
        let function = Function {
            parameters: [(ITERABLE.into(), None)].into(),
            positional: 1,
            body: Ok(body).into(),
            ..self.signature("<genexpr>", None)
        };
        Some(call(Expr::Function(Arc::new(function)), [iterable]))
    }

    /// Builds the loops from the innermost outwards.
    fn generator_body(
        &mut self,
        elements: &[&ast::Expr],
        clauses: &[ast::Comprehension],
        line: u32,
    ) -> Block {
        let value = if let [only] = elements {
            self.expr(only)
        } else {
            let items = elements.iter().map(|element| self.expr(element));
            Expr::Sequence(SequenceKind::Tuple, items.collect())
        };
        let mut body = single(
            line,
            StmtKind::Yield {
                target: None,
                value,
            },
        );
        for (index, clause) in clauses.iter().enumerate().rev() {
            if !clause.ifs.is_empty() {
                let test = chain(self.all(&clause.ifs).into(), Expr::And);
                body = single(line, branch(test, body, Block::default()));
            }
            let head = if index == 0 {
                Expr::Name(ITERABLE.into())
            } else {
                self.expr(&clause.iter)
            };
            body = single(line, for_loop(self.expr(&clause.target), head, body));
        }
        body
    }
}
