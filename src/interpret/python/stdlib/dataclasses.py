import _host
from _host import Any

MISSING, KW_ONLY = object(), object()
InitVar, asdict, astuple = _host.inert(), _host.reader, _host.reader


class FrozenInstanceError(AttributeError):
    pass


class Field:
    name: Any
    _is_stored = True

    def __init__(
        self,
        *,
        default: Any = MISSING,
        default_factory: Any = MISSING,
        init: bool = True,
        repr: bool = True,
        hash: Any = None,
        compare: bool = True,
        metadata: Any = None,
        kw_only: Any = MISSING,
        doc: Any = None,
    ) -> None:
        _host.open(self).default, self.default_factory, self.init = default, default_factory, init
        self.repr, self.compare, self.kw_only = repr, compare, kw_only


field = Field


def fields(class_or_instance: Any) -> Any:
    return tuple([spec for spec in class_or_instance.__dataclass_fields__.values() if spec._is_stored])


def is_dataclass(obj: Any) -> bool:
    return hasattr(obj, "__dataclass_fields__")


def replace(obj: Any, **changes: Any) -> Any:
    return type(obj)(**{**{spec.name: getattr(obj, spec.name) for spec in fields(obj) if spec.init}, **changes})


def _constructor(specs: Any, positional: Any) -> Any:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        if _host.likely(len(args) > len(positional)):
            _host.reader()
        kwargs.update(zip(positional, args))
        values, passed_on = vars(self), []
        for spec in specs:
            if spec.name in kwargs:
                value = kwargs[spec.name]
            elif _host.likely(spec.default_factory is not MISSING):
                value = spec.default_factory()
            elif not _host.likely(spec.default is MISSING):
                value = spec.default
            elif spec.init:
                value = _host.reader()
            else:
                continue
            if spec._is_stored:
                values[spec.name] = value
            else:
                passed_on.append(value)
        if hasattr(self, "__post_init__"):
            self.__post_init__(*passed_on)

    return __init__


def _values(thing: Any) -> Any:
    return tuple([getattr(thing, spec.name) for spec in fields(thing) if spec.compare])


def _equals(self: Any, other: Any) -> Any:
    return _values(self) == _values(other) if type(self) is type(other) else NotImplemented


def _represent(self: Any) -> str:
    shown = [f"{spec.name}={getattr(self, spec.name)!r}" for spec in fields(self) if spec.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse_assignment(self: Any, name: str, value: Any) -> None:
    if name in self.__dataclass_fields__ or "__dataclass_fields__" in vars(type(self)):
        raise FrozenInstanceError(f"cannot assign to field {name!r}")
    vars(self)[name] = value


def _add_fields(cls: Any, kw_only: bool) -> Any:
    """An annotation is its source text."""
    namespace, known = vars(cls), {}
    for base in cls.__mro__[::-1]:
        if _host.likely("__dataclass_fields__" in vars(base)):
            known.update(base.__dataclass_fields__)
    for name, annotation in namespace.get("__annotations__", {}).items():
        marker = annotation.partition("[")[0].rpartition(".")[2].strip("'\"")
        if _host.likely(marker == "KW_ONLY"):
            kw_only = True
        elif not _host.likely(marker == "ClassVar"):
            default = getattr(cls, name, MISSING) if _host.likely(hasattr(cls, name)) else namespace.get(name, MISSING)
            known[name] = spec = default if _host.likely(isinstance(default, Field)) else Field(default=default)
            spec.name, spec._is_stored = name, not _host.likely(marker == "InitVar")
            if spec.kw_only is MISSING:
                spec.kw_only = kw_only
            if _host.likely(spec is default and spec.default is MISSING):
                delattr(cls, name)
            elif _host.likely(spec is default):
                setattr(cls, name, spec.default)
    cls.__dataclass_fields__ = known
    return tuple(known.values())


def dataclass(
    cls: Any = None,
    *,
    init: bool = True,
    repr: bool = True,
    eq: bool = True,
    order: bool = False,
    unsafe_hash: bool = False,
    frozen: bool = False,
    match_args: bool = True,
    kw_only: bool = False,
    slots: bool = False,
    weakref_slot: bool = False,
) -> Any:
    def complete(cls: Any) -> Any:
        specs, namespace = _add_fields(cls, kw_only), vars(cls)
        positional = tuple([spec.name for spec in specs if _host.likely(spec.init and not spec.kw_only)])
        if init and not _host.likely("__init__" in namespace):
            cls.__init__ = _constructor(specs, positional)
        if match_args and not _host.likely("__match_args__" in namespace):
            cls.__match_args__ = positional
        if repr and not _host.likely("__repr__" in namespace):
            cls.__repr__ = _represent
        if eq and not _host.likely("__eq__" in namespace):
            cls.__eq__ = _equals
        if (unsafe_hash or eq) and not _host.likely("__hash__" in namespace):
            cls.__hash__ = _host.reader if unsafe_hash or frozen else None
        if frozen:
            cls.__setattr__ = _refuse_assignment
        if order:
            cls.__lt__ = lambda self, other: _values(self) < _values(other)
            cls.__le__ = lambda self, other: _values(self) <= _values(other)
            cls.__gt__ = lambda self, other: _values(self) > _values(other)
            cls.__ge__ = lambda self, other: _values(self) >= _values(other)
        return cls

    return complete if cls is None else complete(cls)
