import _host
from _host import Any


class chain:
    def __new__(cls, *sources: Any) -> Any:
        return cls.from_iterable(sources)

    @staticmethod
    def from_iterable(sources: Any) -> Any:
        return (item for source in sources for item in source)


def product(*sources: Any, repeat: int = 1) -> Any:
    rows: Any = [()]
    for source in [list(source) for source in sources] * repeat:
        rows = [(*row, item) for row in rows for item in source]
    return iter(rows)


def starmap(function: Any, rows: Any) -> Any:
    return (function(*row) for row in rows)


def dropwhile(test: Any, items: Any) -> Any:
    is_dropping = True
    for item in items:
        is_dropping = is_dropping and test(item)
        if not is_dropping:
            yield item


def takewhile(test: Any, items: Any) -> Any:
    for item in items:
        if not test(item):
            return
        yield item


def filterfalse(test: Any, items: Any) -> Any:
    return (item for item in items if not (test or bool)(item))


def islice(items: Any, *bounds: Any) -> Any:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if not (_host.is_known(start) and _host.is_known(stop) and _host.is_known(step)):
        yield from _host.unknown()(items)
    elif stop != 0:
        for place, item in enumerate(items):
            if place >= (start or 0) and (place - (start or 0)) % (step or 1) == 0:
                yield item
            if place + 1 == stop:
                return


repeat = _host.reader
