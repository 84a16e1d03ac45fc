import _host
from _host import Any


class Mapping:
    _is_abstract, register = True, _host.inert()

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __contains__(self, key: Any) -> bool:
        return self.get(key, Ellipsis) is not Ellipsis

    def keys(self) -> Any:
        return list(self)

    def items(self) -> Any:
        return [(key, self[key]) for key in self]

    def values(self) -> Any:
        return [self[key] for key in self]


class MutableMapping(Mapping):
    _is_abstract, setdefault, pop, clear = True, dict.setdefault, _host.unknown(), _host.unknown()

    def update(self, *args: Any, **kwargs: Any) -> None:
        for key, value in dict(*args, **kwargs).items():
            self[key] = value
