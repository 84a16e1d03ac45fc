from _host import Any


class ABCMeta(type):
    def register(cls, subclass: Any) -> Any:
        cls._is_abstract = True
        return subclass


class ABC(metaclass=ABCMeta):
    pass


def abstractmethod(function: Any) -> Any:
    return function


abstractproperty, abstractclassmethod, abstractstaticmethod = property, classmethod, staticmethod
