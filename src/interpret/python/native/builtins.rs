//! The built-in functions that need the interpreter's own state, or are called too often to be written in Python.

use crate::interpret::python::calls::Arguments;
use crate::interpret::python::imports::{absolute_name, top_of};
use crate::interpret::python::machine::{Eval, Interpreter, MOST_ITEMS};
use crate::interpret::python::record::UnfollowedKind;
use crate::interpret::python::value::{Frame, HOLE, Home, Object, Symbol, Table, Value, name};
use crate::python::ir::{Operator, SequenceKind, StmtKind};

pub const FUNCTIONS: &str = "__import__ _list _negate callable chr delattr dir eval exec format getattr globals hasattr \
    isinstance issubclass iter len locals next ord range repr setattr sorted super vars";

/// `None` where `int` would raise.
fn integer(text: &str, base: i64) -> Option<Value> {
    let text = text.to_ascii_lowercase();
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['-', '+'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find_map(|(prefix, own)| {
            Some((
                unsigned
                    .strip_prefix(prefix)
                    .filter(|_| base == 0 || base == own)?,
                own,
            ))
        });
    let (digits, base) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    let radix = u32::try_from(base)
        .ok()
        .filter(|radix| (2..=36).contains(radix))?;
    let is_number = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    is_number.then(|| {
        i64::from_str_radix(&format!("{sign}{digits}"), radix).map_or(Value::Unknown, Value::Int)
    })
}

impl Interpreter<'_> {
    pub(super) fn built_in_function(&mut self, name: &str, arguments: Arguments) -> Eval {
        let (first, second, given) = (arguments.at(0), arguments.at(1), arguments.positional.len());
        let attribute = self.plain(second).whole_text().map(Symbol::from);
        Ok(match name {
            "isinstance" => self.is_instance(first, second).into(),
            "issubclass" => self.is_subclass(first, second).into(),
            "getattr" | "hasattr" => {
                return self.optional_attribute(name == "hasattr", attribute, &arguments);
            }
            "setattr" => {
                match attribute {
                    Some(attribute) => self.set_attribute(first, attribute, arguments.at(2))?,
                    None => first
                        .object()
                        .into_iter()
                        .for_each(|owner| self.open(owner)),
                }
                Value::None
            }
            "delattr" => first
                .object()
                .zip(attribute)
                .map_or(Value::None, |(owner, own)| {
                    (self.remove(owner, own.into()), Value::None).1
                }),
            "len" if first == Value::None => self.stumble(
                name!("TypeError"),
                "object of type 'NoneType' has no len()",
                None,
            )?,
            "len" => self
                .call_special(first, name!("__len__"), &[])?
                .unwrap_or_default(),
            "iter" if given == 1 => self.iterator(first)?,
            "next" if first.is_known() => match (self.next_item(first)?, given) {
                (Some(item), _) => item,
                (None, 2) => second,
                (None, _) => self.stumble(name!("StopIteration"), "", None)?,
            },
            "callable" => match self.object(first) {
                Some(Object::Function(_) | Object::Method { .. } | Object::Class(_)) => {
                    Value::Bool(true)
                }
                _ if matches!(first, Value::Native(..)) => Value::Bool(true),
                _ => self
                    .special(first, name!("__call__"))?
                    .map_or(Some(false), |(own, _)| own.is_known().then_some(true))
                    .into(),
            },
            "repr" => self.represent(first).map(|text| self.str(&text))?,
            "format" => self
                .format_value(first, second.text().unwrap_or_default())
                .map(|text| self.str(&text))?,
            "range" => self.range(&arguments).unwrap_or_default(),
            "sorted" => self.sorted(&arguments)?,
            "globals" => self.add(Object::View(self.frame.home.globals)).into(),
            "locals" | "vars" if given == 0 => {
                self.frame.is_captured = true;
                self.add(Object::View(self.frame.locals)).into()
            }
            "vars" => self.attribute(first, name!("__dict__"))?,
            "dir" => match first.object().or((given == 0).then_some(self.frame.locals)) {
                Some(owner) => self.directory(owner),
                None => Value::Unknown,
            },
            "super" => {
                let (class, receiver) = if given == 0 {
                    (self.local(name!("__class__")), self.frame.receiver)
                } else {
                    (Some(first), second)
                };
                class
                    .and_then(|class| self.as_class(class))
                    .map_or(Value::Unknown, |class| {
                        self.add(Object::Super { class, receiver }).into()
                    })
            }
            "exec" | "eval" => self.execute(name == "eval", &arguments)?,
            "__import__" => self.import_function(&arguments)?,
            "ord" => first
                .whole_text()
                .and_then(|text| text.chars().next())
                .map_or(Value::Unknown, |c| Value::Int(u32::from(c).into())),
            "chr" => {
                let c = first
                    .int()
                    .and_then(|number| char::from_u32(number.try_into().ok()?));
                c.map_or(Value::Unknown, |c| self.str(c.encode_utf8(&mut [0; 4])))
            }
            "_negate" => self.plain_binary(Operator::Subtract, second, self.plain(first))?,
            _ => return self.construct(name, &arguments),
        })
    }

    fn construct(&mut self, class: &str, arguments: &Arguments) -> Eval {
        let (first, is_empty) = (
            arguments.at(0),
            arguments.positional.is_empty() && !arguments.open,
        );
        let plain = self.plain(first);
        Ok(match class {
            "type" if arguments.positional.len() == 3 => {
                self.new_class(self.types.class, arguments, false)?
            }
            "type" => self.class_of(first).map_or(Value::Unknown, Value::from),
            "str" if is_empty => Value::Str(Symbol::default()),
            "str" if arguments.get(1, "encoding").is_some() => {
                plain.text().map_or(Value::Unknown, |text| self.str(text))
            }
            "str" => self.display(first).map(|text| self.str(&text))?,
            "bytes" => plain
                .text()
                .or(is_empty.then_some(""))
                .map_or(Value::Unknown, |text| Value::Bytes(text.into())),
            "bool" => if is_empty {
                Some(false)
            } else {
                self.truth(first)?
            }
            .into(),
            "int" | "float" if is_empty => Value::Int(0),
            "int" | "float" => match (plain, plain.whole_text().map(str::trim)) {
                (_, Some(text)) => {
                    let (text, base) = (
                        text.replace('_', ""),
                        arguments.get(1, "base").map_or(Some(10), Value::int),
                    );
                    let int = || base.map_or(Some(Value::Unknown), |base| integer(&text, base));
                    match if class == "int" {
                        int()
                    } else {
                        text.parse().ok().map(Value::Float)
                    } {
                        Some(number) => number,
                        None => self.fail(name!("ValueError"), plain)?,
                    }
                }
                (Value::Float(number), _) if class == "int" => Value::Int(number as i64),
                (Value::Float(_), _) => plain,
                (Value::None, _) => self.fail(name!("TypeError"), plain)?,
                _ => plain.int().map_or(Value::Unknown, |number| {
                    if class == "int" {
                        Value::Int(number)
                    } else {
                        Value::Float(number as f64)
                    }
                }),
            },
            "list" | "_list" => {
                let outer = self.is_guess;
                let (items, sure) = if is_empty {
                    (Vec::new(), true)
                } else {
                    self.surely(|machine| machine.collect(first))?
                };
                // The list itself says how sure it is.
                self.is_guess = outer;
                self.charge(size_of_val(&items[..]));
                self.add(Object::List { items, sure }).into()
            }
            "tuple" | "set" if !is_empty && !first.is_known() => Value::Unknown,
            "tuple" | "set" => {
                let items = if is_empty {
                    Vec::new()
                } else {
                    self.collect(first)?
                };
                self.container_of(
                    if class == "set" {
                        SequenceKind::Set
                    } else {
                        SequenceKind::Tuple
                    },
                    items,
                )
            }
            "dict" => {
                let dictionary = Value::from(self.add(Object::Dict(Table::default())));
                self.table_method("update", &arguments.clone().with_first(dictionary))
                    .map(|_| dictionary)?
            }
            _ => Value::Unknown,
        })
    }

    fn optional_attribute(
        &mut self,
        only_asks: bool,
        name: Option<Symbol>,
        arguments: &Arguments,
    ) -> Eval {
        let (owner, Some(name)) = (arguments.at(0), name) else {
            return Ok(Value::Unknown);
        };
        if !only_asks && arguments.positional.len() < 3 {
            return self.attribute(owner, name);
        }
        let found = self
            .catching(name!("AttributeError"), |machine| {
                machine.find_attribute(owner, name)
            })?
            .flatten();
        Ok(match found {
            None if only_asks => Value::Bool(false),
            None => arguments.at(2),
            // A table's own entry is there, whatever it holds.
            Some((value, _)) if only_asks => (value.is_known()
                || owner
                    .object()
                    .and_then(|own| self.peek(own, name))
                    .is_some())
            .then_some(true)
            .into(),
            Some(found) => self.bound(found),
        })
    }

    fn range(&mut self, arguments: &Arguments) -> Option<Value> {
        let numbers: Vec<i64> = arguments
            .positional
            .iter()
            .map(|number| self.plain(*number).int())
            .collect::<Option<_>>()?;
        let (start, end, step) = match numbers[..] {
            [end] => (0, end, 1),
            [start, end] => (start, end, 1),
            [start, end, step] if step != 0 => (start, end, step),
            _ => return None,
        };
        // Longer ones fill tables, and try no libraries.
        let count = end.checked_sub(start)?.checked_div(step)?.max(0) as usize;
        let all = std::iter::successors(Some(start), |at| at.checked_add(step))
            .take_while(|at| if step > 0 { *at < end } else { *at > end });
        (count <= MOST_ITEMS / 100).then(|| self.tuple(all.map(Value::Int).collect()))
    }

    /// Items that cannot be compared stay as they come, and the order is then a guess.
    fn sorted(&mut self, arguments: &Arguments) -> Eval {
        let mut sorted: Vec<(Value, Value)> = Vec::new();
        let key = arguments
            .get(usize::MAX, "key")
            .filter(|key| *key != Value::None);
        let is_reversed = arguments
            .get(usize::MAX, "reverse")
            .is_some_and(|reverse| reverse == Value::Bool(true));
        for item in self.collect(arguments.at(0))? {
            let own = key.map_or(Ok(item), |key| self.call(key, Arguments::of(&[item])))?;
            let (mut low, mut high) = (0, sorted.len());
            while low < high {
                self.step()?;
                let middle = low.midpoint(high);
                let (a, b) = if is_reversed {
                    (sorted[middle].0, own)
                } else {
                    (own, sorted[middle].0)
                };
                let comes_first = self
                    .binary(Operator::Less, a, b)
                    .and_then(|answer| self.truth(answer))?;
                self.is_guess |= comes_first.is_none();
                if comes_first == Some(true) {
                    high = middle
                } else {
                    low = middle + 1
                }
            }
            self.charge((sorted.len() - low) / 16);
            sorted.insert(low, (own, item));
        }
        Ok(self.list(sorted.into_iter().map(|(_, item)| item).collect()))
    }

    fn directory(&mut self, owner: crate::interpret::python::value::Ref) -> Value {
        let class = self.as_class(owner.into()).or(self
            .class_of(owner.into())
            .filter(|class| *class != self.types.module));
        let tables = class
            .map(|class| self.order_of(class))
            .unwrap_or_default()
            .into_iter()
            .chain([owner]);
        let (mut items, mut sure) = (Vec::new(), true);
        for (names, is_sure) in tables.map(|table| self.entries(table, |entry| entry.key)) {
            items.extend(names);
            sure &= is_sure;
        }
        items.sort_by_key(|name| name.text());
        items.dedup();
        self.charge(size_of_val(&items[..]));
        self.add(Object::List { items, sure }).into()
    }

    /// `compile` gives its source back, so a string is all that there is to run.
    fn execute(&mut self, is_expression: bool, arguments: &Arguments) -> Eval {
        let table = |place, keyword| {
            arguments
                .get(place, keyword)
                .filter(|own| *own != Value::None)
                .map(|own| self.container(own))
        };
        let globals = table(1, "globals").unwrap_or(Some(self.frame.home.globals));
        let locals = table(2, "locals")
            .or(table(1, "globals"))
            .unwrap_or(Some(self.frame.locals));
        let source = self
            .plain(arguments.at(0))
            .whole_text()
            .map(|text| if is_expression { text.trim() } else { text });
        self.charge(source.map_or(0, str::len));
        let (Some(Ok(module)), Some(globals), Some(locals)) =
            (source.map(crate::python::parse), globals, locals)
        else {
            locals
                .into_iter()
                .filter(|_| !is_expression)
                .for_each(|locals| self.open(locals));
            return Ok(self.unknown_call(&Arguments::default()));
        };
        let enclosing = self
            .frame
            .home
            .enclosing
            .filter(|_| locals == self.frame.locals);
        let frame = Frame {
            locals,
            home: Home {
                enclosing,
                globals,
                file: name!("<string>"),
            },
            ..Frame::default()
        };
        let run = |machine: &mut Self| match &module.body[..] {
            [only] if is_expression && let StmtKind::Expr(expr) = &only.kind => {
                machine.evaluate(expr)
            }
            body => machine.block(body).map(|_| {
                if is_expression {
                    Value::Unknown
                } else {
                    Value::None
                }
            }),
        };
        self.in_frame(frame, run).0
    }

    fn import_function(&mut self, arguments: &Arguments) -> Eval {
        let given = arguments
            .get(0, "name")
            .map(|name| self.plain(name))
            .unwrap_or_default();
        let globals = arguments
            .get(1, "globals")
            .and_then(|globals| self.container(globals));
        let package = globals.and_then(|globals| self.peek(globals, name!("__package__"))?.text());
        let level = arguments
            .get(4, "level")
            .and_then(Value::int)
            .unwrap_or(0)
            .max(0) as usize;
        let name = given
            .text()
            .map(|name| absolute_name(package.unwrap_or_default(), level, name));
        let Some(name) = name.filter(|name| !name.contains(HOLE)) else {
            (!self.is_undecided()).then(|| self.gap(UnfollowedKind::UnknownModule));
            return Ok(self.unknown_call(arguments));
        };
        let module = match std::mem::take(&mut self.is_guess) {
            true => self
                .perhaps(|machine| machine.import(name))
                .inspect(|_| self.is_guess = true)?
                .unwrap_or_default(),
            false => self.import(name)?,
        };
        let members = arguments
            .get(3, "fromlist")
            .filter(|own| *own != Value::None)
            .map_or(Ok(Vec::new()), |own| self.collect(own))?;
        for member in members
            .iter()
            .filter_map(|member| member.whole_text())
            .filter(|member| !matches!(*member, "*" | ""))
        {
            self.listed_member(module, name, member.into())?;
        }
        if members.is_empty() && level == 0 && module.is_known() {
            self.import(top_of(&name).into())
        } else {
            Ok(module)
        }
    }
}
