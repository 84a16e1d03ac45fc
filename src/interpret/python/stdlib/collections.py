import sys

import _host
from _host import Any


class OrderedDict(dict):
    __repr__ = __str__ = lambda self: _host.unknown()

    def move_to_end(self, key: Any, last: bool = True) -> None:
        moved = {key: self[key]}
        for other in moved if last else [other for other in self if other != key]:
            value = self[other]
            dict.__delitem__(self, other)
            dict.__setitem__(self, other, value)

    def popitem(self, last: bool = True) -> Any:
        if not self:
            raise KeyError("dictionary is empty")
        key = list(self)[-1 if last else 0]
        return key, self.pop(key)

    def copy(self) -> Any:
        return type(self)(self)

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, OrderedDict):
            return list(self.items()) == list(other.items())
        return dict(self) == other


class defaultdict(dict):
    def __init__(self, default_factory: Any = None, *args: Any, **kwargs: Any) -> None:
        self.default_factory = default_factory
        self.update(*args, **kwargs)

    def __missing__(self, key: Any) -> Any:
        if self.default_factory is None:
            raise KeyError(key)
        self[key] = value = self.default_factory()
        return value

    def copy(self) -> Any:
        return type(self)(self.default_factory, self)

    __repr__ = __str__ = lambda self: _host.unknown()


class _Field:
    def __init__(self, place: int) -> None:
        self.place = place

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _host.plain(instance)[self.place]


class _Named(tuple):
    _fields: Any
    _field_defaults: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        named = {**cls._field_defaults, **kwargs}
        if _host.likely(len(args) > len(cls._fields)):
            return _host.reader()
        rest = [named[field] if field in named else _host.reader() for field in cls._fields[len(args) :]]
        return _host.instance(cls, (*args, *rest))

    def __repr__(self) -> str:
        shown = [f"{field}={value!r}" for field, value in zip(self._fields, self)]
        return f"{type(self).__name__}({', '.join(shown)})"

    @classmethod
    def _make(cls, items: Any) -> Any:
        return cls(*items)

    def _asdict(self) -> Any:
        return dict(zip(self._fields, self))

    def _replace(self, **changes: Any) -> Any:
        return type(self)(**{**self._asdict(), **changes})


def namedtuple(typename: str, field_names: Any, *, defaults: Any = None, module: Any = None) -> Any:
    fields = tuple(field_names.replace(",", " ").split() if isinstance(field_names, str) else field_names)
    if not _host.is_known(fields):
        return fields
    namespace: Any = {field: _Field(place) for place, field in enumerate(fields)}
    namespace.update(_fields=fields, _field_defaults=dict(zip(reversed(fields), reversed(defaults or ()))))
    return type(typename, (_Named,), {**namespace, "__match_args__": fields})


__all__ = _host.unknown()


def __getattr__(name: str) -> Any:
    if sys.version_info[1] >= 10 and name in ("Callable", "Iterable", "Mapping", "MutableMapping", "Sequence"):
        raise AttributeError(name)
    return __import__("collections.abc", fromlist=["Mapping"]) if name == "abc" else _host.unknown()
