import _host
from _host import Any


class AbstractContextManager:
    def __enter__(self) -> Any:
        return self


class ContextDecorator:
    def __call__(self, function: Any) -> Any:
        def within(*args: Any, **kwargs: Any) -> Any:
            with self._again():
                return function(*args, **kwargs)

        return within

    def _again(self) -> Any:
        return self


class _Generated(ContextDecorator):
    def __init__(self, start: Any) -> None:
        self._start = start

    def _again(self) -> Any:
        return _Generated(self._start)

    def __enter__(self) -> Any:
        self._generator = self._start()
        return next(self._generator, None)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        if error is None:
            _host.resume(self._generator, None)
        else:
            _host.resume(self._generator, None, error)
        return _host.is_known(self._generator)


def contextmanager(function: Any) -> Any:
    return lambda *args, **kwargs: _Generated(lambda: function(*args, **kwargs))


class nullcontext:
    def __init__(self, enter_result: Any = None) -> None:
        self.enter_result = enter_result

    def __enter__(self) -> Any:
        return self.enter_result


closing = nullcontext


class suppress:
    def __init__(self, *classes: Any) -> None:
        self._suppressed_classes = classes

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        return kind is not None and issubclass(kind, self._suppressed_classes)


class ExitStack(AbstractContextManager):
    def __init__(self) -> None:
        _host.open(self)._exits = []

    def enter_context(self, manager: Any) -> Any:
        if hasattr(manager, "__exit__"):
            self.callback(manager.__exit__, None, None, None)
        return manager.__enter__()

    def callback(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        self._exits.insert(0, lambda: function(*args, **kwargs))
        return function

    def close(self, *error: Any) -> None:
        for leave in self._exits:
            leave()
        self._exits = []

    __exit__ = close
