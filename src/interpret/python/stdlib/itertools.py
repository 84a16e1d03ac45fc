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
