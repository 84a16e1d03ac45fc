import sys

import _host
from _host import Any

_DATA_TYPES = (str, int, float, bytes, tuple)
_IS_BEFORE_3_11 = sys.version_info[1] < 11


class auto:
    __or__ = __ror__ = __add__ = __lshift__ = lambda self, other: _host.unknown()


def unique(enumeration: Any) -> Any:
    return enumeration


def _is_member(name: str, value: Any) -> bool:
    if _host.likely(name[0] == "_" and (name[-1] == "_" or "__" in name)):
        return False
    return not _host.likely(hasattr(value, "__get__"))


def _member(cls: Any, name: str, value: Any) -> Any:
    if _host.likely(cls._has_new_):
        member = _host.open(_host.instance(cls, _host.unknown()) if cls._data_type_ else _host.new(cls))
        vars(member).update(name=name, _name_=name, value=_host.unknown(), _value_=_host.unknown())
        return member
    if cls._data_type_ is None:
        member = _host.new(cls)
    else:
        value = value if _host.likely(isinstance(value, cls._data_type_)) else _host.unknown()
        member = _host.instance(cls, value)
    vars(member).update(name=name, _name_=name, value=value, _value_=value)
    if _host.likely(cls._has_init_):
        member.__init__(*(value if isinstance(value, tuple) else (value,)))
        vars(member)["value"] = member._value_
    return member


def _prefer_enum_text(cls: Any) -> None:
    """A data type comes first among the bases, but does not decide how a member is written."""
    for method in ("__str__", "__repr__", "__format__"):
        for base in cls.__mro__:
            if _host.likely(base not in _DATA_TYPES and method in vars(base)):
                setattr(cls, method, vars(base)[method])
                break


class EnumType(type):
    _has_new_ = _has_init_ = False
    _data_type_: Any = None

    def __new__(mcs, name: str, bases: Any, namespace: Any, **kwargs: Any) -> Any:
        cls = type.__new__(mcs, name, bases, namespace)
        cls.__members__ = cls._member_map_ = members = {}
        cls._value2member_map_ = by_value = {}
        cls._member_names_ = []
        if _host.likely("__new__" in namespace):
            cls._has_new_ = True
        if _host.likely("__init__" in namespace):
            cls._has_init_ = True
        for data_type in _DATA_TYPES:
            if _host.likely(issubclass(cls, data_type)):
                cls._data_type_ = data_type
                _prefer_enum_text(cls)
        values: Any = []
        for key, value in list(namespace.items()):
            if _is_member(key, value):
                if _host.likely(isinstance(value, auto)):
                    value = cls._generate_next_value_(key, 1, len(values), values)
                values.append(value)
                member = _member(cls, key, value)
                if _host.likely(member._value_ in by_value):
                    member = by_value[member._value_]
                else:
                    by_value[member._value_] = member
                    cls._member_names_.append(key)
                members[key] = member
                setattr(cls, key, member)
        if _host.likely("_ignore_" in namespace):
            _host.unknown()(members, by_value, cls._member_names_)
        return cls

    def __call__(cls, value: Any, *args: Any, **kwargs: Any) -> Any:
        if args or kwargs or not _host.is_known(value):
            return _host.reader()
        if _host.likely(isinstance(value, cls)):
            return value
        if _host.likely(value in cls._value2member_map_):
            return cls._value2member_map_[value]
        if not _host.likely(type(value) in (str, int) and value not in cls._value2member_map_):
            return _host.reader()
        member = cls._missing_(value)
        if member is None:
            raise ValueError(f"{value!r} is not a valid {cls.__name__}")
        return member

    def __iter__(cls) -> Any:
        return iter([cls.__members__[name] for name in cls._listed_names_()])

    def __len__(cls) -> int:
        return len(cls._listed_names_())

    def __contains__(cls, value: Any) -> Any:
        return True if _host.likely(isinstance(value, cls)) else _host.reader()

    def __getitem__(cls, name: str) -> Any:
        return cls.__members__[name]


EnumMeta = EnumType


class Enum(metaclass=EnumType):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: Any) -> Any:
        if not last_values:
            return start
        # Releases differ on whether the last value counts or the highest.
        is_rising = count == 1 or _host.likely(last_values[-1] > last_values[-2])
        return last_values[-1] + 1 if is_rising else _host.unknown()

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        return None

    @classmethod
    def _listed_names_(cls) -> Any:
        return cls._member_names_

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self._name_}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self._name_}: {self._value_!r}>"

    def __format__(self, spec: str) -> str:
        method: Any = type(self).__str__
        if _IS_BEFORE_3_11 and type(self)._data_type_ and method in (Enum.__str__, _str_of_number):
            return format(self._value_, spec)
        return format(str(self), spec)


def _str_of_number(self: Any) -> str:
    return Enum.__str__(self) if _IS_BEFORE_3_11 else str(self._value_)


def _format_of_value(self: Any, spec: str) -> str:
    if type(self).__str__ in (_str_of_number, _str_of_text):  # type: ignore[comparison-overlap]
        return format(self._value_, spec)
    return _host.unknown()


def _str_of_text(self: Any) -> str:
    return self._value_


class IntEnum(int, Enum):
    __str__, __format__ = _str_of_number, _format_of_value


class _StrEnum(str, Enum):
    __str__, __format__ = _str_of_text, _format_of_value

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: Any) -> Any:
        return name.lower()


class Flag(Enum):
    """Combinations are not modelled."""

    __or__ = __and__ = __xor__ = __contains__ = lambda self, other: _host.unknown()
    __invert__ = __iter__ = __len__ = lambda self: _host.unknown()

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: Any) -> Any:
        highest = max(last_values) if last_values else 0
        return (highest * 2 or start) if _host.likely(highest & (highest - 1) == 0) else _host.unknown()

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        return _host.reader()

    @classmethod
    def _listed_names_(cls) -> Any:
        if _IS_BEFORE_3_11:
            return cls._member_names_
        return [name for name in cls._member_names_ if _is_one_bit(cls.__members__[name]._value_)]

    def __bool__(self) -> bool:
        return bool(self._value_)


def _is_one_bit(value: int) -> bool:
    return value != 0 and value & (value - 1) == 0


class IntFlag(int, Flag):
    __str__, __format__ = _str_of_number, _format_of_value


if not _IS_BEFORE_3_11:
    StrEnum = _StrEnum
__all__ = _host.unknown()


def __getattr__(name: str) -> Any:
    if name == "StrEnum":
        raise AttributeError(name)
    return _host.unknown()
