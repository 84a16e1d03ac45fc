import _host
from _host import Any


def update_wrapper(wrapper: Any, wrapped: Any, *args: Any, **kwargs: Any) -> Any:
    wrapper.__name__, wrapper.__wrapped__ = getattr(wrapped, "__name__", ""), wrapped
    return wrapper


def wraps(wrapped: Any, *args: Any, **kwargs: Any) -> Any:
    return lambda wrapper: update_wrapper(wrapper, wrapped)


class partial:
    def __init__(self, func: Any, *args: Any, **keywords: Any) -> None:
        self.func, self.args, self.keywords = func, args, keywords

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self.func(*self.args, *args, **{**self.keywords, **keywords})


def cache(function: Any) -> Any:
    results: Any = {}

    def cached(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not _host.likely(all([_host.is_known(argument) for argument in args])):
            return function(*args, **kwargs)
        if not _host.likely(args in results):
            results[args] = function(*args)
        return results[args]

    cached.cache_clear = results.clear
    return _host.open(update_wrapper(cached, function))


def lru_cache(maxsize: Any = None, typed: bool = False) -> Any:
    return cache(maxsize) if _host.likely(callable(maxsize)) else cache


def singledispatch(function: Any) -> Any:
    """Which function serves is not known once one is registered, most often by its annotation."""

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        return dispatch.chosen(*args, **kwargs)

    def register(*args: Any) -> Any:
        dispatch.chosen = _host.unknown()
        return _host.unknown()

    dispatch.chosen, dispatch.register = function, register
    return _host.open(update_wrapper(dispatch, function))


class cached_property:
    def __init__(self, func: Any) -> None:
        self.func = func

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        vars(instance)[self.func.__name__] = value = self.func(instance)
        return value


def reduce(function: Any, items: Any, *initial: Any) -> Any:
    result, *others = [*initial, *items]
    for item in others:
        result = function(result, item)
    return result


def total_ordering(cls: Any) -> Any:
    if "__lt__" in vars(cls):
        cls.__le__ = lambda self, other: self < other or self == other
        cls.__gt__ = lambda self, other: not self <= other
        cls.__ge__ = lambda self, other: not self < other
    return cls
