import _host
from _host import Any

Lock = RLock = Condition = Event = Semaphore = BoundedSemaphore = _register_atexit = _host.inert()
current_thread = main_thread = get_ident = get_native_id = settrace = setprofile = _host.inert()


class local:
    pass


class Thread:
    join = is_alive = setDaemon = setName = _host.inert()

    def __init__(
        self,
        group: Any = None,
        target: Any = None,
        name: Any = None,
        args: Any = (),
        kwargs: Any = None,
        *,
        daemon: Any = None,
    ) -> None:
        _host.open(self)._target, self._args, self._kwargs = target, args, kwargs or {}

    def run(self) -> None:
        if self._target is not None:
            self._target(*self._args, **self._kwargs)

    def start(self) -> None:
        """When it runs is not known, and what it raises ends only the thread."""
        _host.unknown()(self.run)
