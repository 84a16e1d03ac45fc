import os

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

    def __exit__(self, *error: Any) -> None:
        pass


class closing:
    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __enter__(self) -> Any:
        return self.thing

    def __exit__(self, *error: Any) -> None:
        self.thing.close()


class chdir:
    def __init__(self, path: Any) -> None:
        self.path = path

    def __enter__(self) -> None:
        self._before = os.getcwd()
        os.chdir(self.path)

    def __exit__(self, *error: Any) -> None:
        os.chdir(self._before)


class suppress:
    def __init__(self, *classes: Any) -> None:
        self._suppressed_classes = classes

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        return kind is not None and issubclass(kind, self._suppressed_classes)


class ExitStack(AbstractContextManager):
    def __init__(self) -> None:
        _host.open(self)._exits = []

    def enter_context(self, manager: Any) -> Any:
        entered = manager.__enter__()
        self.push(manager)
        return entered

    def push(self, exit: Any) -> Any:
        self._exits.insert(0, getattr(exit, "__exit__", exit))
        return exit

    def callback(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        def leave(*error: Any) -> None:
            function(*args, **kwargs)

        self._exits.insert(0, leave)
        return function

    def pop_all(self) -> Any:
        taker = ExitStack()
        taker._exits, self._exits = self._exits, []
        return taker

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        exits, self._exits = self._exits, []
        was_raised = kind is not None
        for leave in exits:
            is_suppressed = leave(kind, error, traceback)
            if kind is not None and is_suppressed:
                kind = error = traceback = None
        return was_raised and kind is None
