import _host
from _host import Any


class auto:
    pass


def _member(cls: Any, name: str, value: Any) -> Any:
    has_inner = _host.likely(issubclass(cls, (str, int)))
    member = _host.instance(cls, value) if has_inner and _host.is_known(value) else _host.new(cls)
    vars(member).update(name=name, _name_=name, value=value, _value_=value)
    if _host.likely("__new__" in vars(cls)):
        _host.open(member).__dict__.update(value=_host.unknown(), _value_=_host.unknown())
    elif _host.likely("__init__" in vars(cls)):
        member.__init__(*(value if isinstance(value, tuple) else (value,)))
    return member


class EnumType(type):
    def __new__(mcs, name: str, bases: Any, namespace: Any, **kwargs: Any) -> Any:
        cls = type.__new__(mcs, name, bases, namespace)
        cls.__members__ = cls._member_map_ = members = {}
        for key, value in namespace.items():
            if not _host.likely(key.startswith("_")) and not _host.likely(hasattr(value, "__get__")):
                if _host.likely(isinstance(value, auto)):
                    value = key.lower() if issubclass(cls, str) else len(members) + 1
                members[key] = _member(cls, key, value)
                setattr(cls, key, members[key])
        return cls

    def __call__(cls, value: Any, *args: Any, **kwargs: Any) -> Any:
        for member in cls if _host.is_known(value) and not args else ():
            if _host.likely(member is value or member.value == value):
                return member
        return _host.unknown()

    def __iter__(cls) -> Any:
        return iter(cls.__members__.values())

    def __len__(cls) -> int:
        return len(cls.__members__)

    def __getitem__(cls, name: str) -> Any:
        return cls.__members__[name]


EnumMeta = EnumType


class Enum(metaclass=EnumType):
    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


class IntEnum(int, Enum):
    pass


class StrEnum(str, Enum):
    pass


class Flag(Enum):
    pass


class IntFlag(int, Flag):
    pass
