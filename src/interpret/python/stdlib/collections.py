import _host
from _host import Any


class OrderedDict(dict):
    move_to_end = _host.inert()


class defaultdict(dict):
    def __init__(self, default_factory: Any = None, *args: Any, **kwargs: Any) -> None:
        self.default_factory = default_factory
        self.update(*args, **kwargs)

    def __missing__(self, key: Any) -> Any:
        self[key] = value = self.default_factory()
        return value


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
        return _host.instance(cls, (*args, *[named.get(field) for field in cls._fields[len(args) :]]))

    @classmethod
    def _make(cls, items: Any) -> Any:
        return cls(*items)

    def _asdict(self) -> Any:
        return dict(zip(self._fields, self))

    def _replace(self, **changes: Any) -> Any:
        return type(self)(**{**self._asdict(), **changes})


def namedtuple(typename: str, field_names: Any, defaults: Any = None, **kwargs: Any) -> Any:
    fields = tuple(field_names.replace(",", " ").split() if isinstance(field_names, str) else field_names)
    if not _host.is_known(fields):
        return fields
    namespace: Any = {field: _Field(place) for place, field in enumerate(fields)}
    namespace.update(_fields=fields, _field_defaults=dict(zip(reversed(fields), reversed(defaults or ()))))
    return type(typename, (_Named,), namespace)


__all__ = _host.unknown()


def __getattr__(name: str) -> Any:
    return __import__("collections.abc", fromlist=["Mapping"]) if name == "abc" else _host.unknown()
