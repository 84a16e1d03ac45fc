import sys

import _host
from _host import Any

name, sep, altsep, extsep, pathsep, linesep = "posix", "/", None, ".", ":", "\n"
curdir, pardir, devnull, defpath, error = ".", "..", "/dev/null", "/bin:/usr/bin", OSError
RTLD_LAZY, RTLD_NOW, RTLD_NOLOAD, RTLD_DEEPBIND, RTLD_LOCAL, RTLD_GLOBAL, RTLD_NODELETE = 1, 2, 4, 8, 0, 256, 4096
F_OK, X_OK, W_OK, R_OK = 0, 1, 2, 4
register_at_fork = putenv = unsetenv = getpid = _host.inert()


class PathLike:
    pass


def fspath(path: Any) -> Any:
    if _host.likely(isinstance(path, (str, bytes))) or not _host.is_known(path):
        return _host.plain(path)
    if _host.likely(path is None):
        raise TypeError("expected str, bytes or os.PathLike object, not NoneType")
    return path.__fspath__()


def fsdecode(path: Any) -> str:
    return _host.text(fspath(path))


def fsencode(path: Any) -> bytes:
    return fsdecode(path).encode()


class _Environ:
    def get(self, key: str, default: Any = None) -> Any:
        value = _host.variable(key)
        return default if value is None else value

    def __getitem__(self, key: str) -> Any:
        value = _host.variable(key)
        if value is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: str) -> bool:
        return _host.variable(key) is not None

    def __setitem__(self, key: str, value: Any) -> None:
        if _host.likely(value is None or type(value) in (int, bool)):
            raise TypeError(f"str expected, not {type(value).__name__}")
        sys._environ[key] = value

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def setdefault(self, key: str, default: Any) -> Any:
        self[key] = self.get(key, default)
        return self[key]

    def pop(self, key: str, *default: Any) -> Any:
        value = self.get(key, *default) if default else self[key]
        sys._environ[key] = None
        return value

    def clear(self) -> None:
        for name in _host.variable_names():
            sys._environ[name] = None

    def update(self, *args: Any, **kwargs: Any) -> None:
        sys._environ.update(*args, **kwargs)

    def copy(self) -> Any:
        return {name: self[name] for name in _host.variable_names() if name in self and name != "=LD_LIBRARY_PATH"}

    def __iter__(self) -> Any:
        return iter(self.copy())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.copy(), name)

    def items(self) -> Any:
        return self.copy().items()


environ = _Environ()
getenv = environ.get


def _pass_on(env: Any) -> None:
    if _host.likely(isinstance(env, dict) and "LD_LIBRARY_PATH" in env):
        sys._environ["=LD_LIBRARY_PATH"] = env["LD_LIBRARY_PATH"]


def execve(path: Any, argv: Any, env: Any) -> Any:
    _pass_on(env)
    return _host.unknown()()


execvpe = execve


def system(command: Any) -> Any:
    return _host.start()


def getcwd() -> str:
    return _host.setting("working_folder")


def _change(path: Any, *args: Any, **kwargs: Any) -> Any:
    """Stands for any function that writes or removes its first argument."""
    _host.touch(fsdecode(path))
    return _host.reader()


def _create(src: Any, dst: Any, *args: Any, **kwargs: Any) -> Any:
    return _change(dst)


def rename(src: Any, dst: Any) -> Any:
    _change(src)
    return _change(dst)


remove = unlink = rmdir = _change
symlink, link, replace = _create, _create, rename


def makedirs(name: Any, mode: int = 0o777, exist_ok: bool = False, parents: bool = False) -> Any:
    return _change(name) if _host.likely(_host.kind(fsdecode(name)) is None) else _host.reader()


mkdir = makedirs


def chmod(path: Any, mode: int) -> Any:
    """Of the modes, only whether a program may run is ever read."""
    return _host.reader() if _host.likely(".so" in fsdecode(path) or not _is_data(path)) else _change(path)


def _is_data(path: Any) -> bool:
    return _host.kind(fsdecode(path)) == "file" and not _host.is_executable(fsdecode(path))


def chdir(path: Any) -> None:
    sys._working_folder = _host.real_path(_existing_folder(path))


def access(path: Any, mode: int) -> Any:
    kind = _host.kind(fsdecode(path))
    if kind is None or (mode & X_OK and kind == "file" and not _host.is_executable(fsdecode(path))):
        return False
    return _host.unknown() if mode & W_OK else True


def _error(cls: Any, number: int, reason: str, path: str) -> Any:
    error = cls(f"[Errno {number}] {reason}: '{path}'")
    error.errno, error.strerror, error.filename = number, reason, path
    return error


def _existing(path: Any) -> str:
    path = fsdecode(path)
    kind = _host.kind(path)
    if not _host.is_known(kind):
        _host.reader()
    elif kind is None:
        if _host.likely(_host.kind(path.rpartition("/")[0]) == "file"):
            raise _error(NotADirectoryError, 20, "Not a directory", path)
        raise _error(FileNotFoundError, 2, "No such file or directory", path)
    return path


def _existing_folder(path: Any) -> str:
    path = _existing(path)
    if _host.kind(path) == "file":
        raise _error(NotADirectoryError, 20, "Not a directory", path)
    return path


def listdir(path: Any = ".") -> Any:
    return _host.names(_existing_folder(path))


def stat(path: Any) -> Any:
    _existing(path)
    return _host.inert()


def readlink(path: Any) -> Any:
    target = _host.link(fsdecode(path))
    if target is None:
        raise _error(OSError, 22, "Invalid argument", _existing(path))
    return target


class DirEntry(PathLike):
    def __init__(self, folder: str, name: str) -> None:
        _host.open(self).name, self.path = name, f"{folder.rstrip('/')}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return _host.kind(self.path) == "folder" and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return _host.kind(self.path) == "file" and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return _host.link(self.path) is not None


class _Entries:
    close = _host.inert()

    def __init__(self, entries: Any) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Any:
        return self._entries

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: Any) -> None:
        pass


def scandir(path: Any = ".") -> Any:
    return _Entries([DirEntry(fsdecode(path), name) for name in listdir(path)])


def walk(top: Any, topdown: bool = True, onerror: Any = None, followlinks: bool = False) -> Any:
    top = fsdecode(top)
    if _host.kind(top) != "folder":
        if onerror is not None:
            onerror(_host.inert())
        return
    names = _host.names(top)
    folders = [name for name in names if _host.likely(_host.kind(f"{top}/{name}") == "folder")]
    row = top, folders, [name for name in names if name not in folders]
    if topdown:
        yield row
    for name in folders:
        if followlinks or _host.link(f"{top}/{name}") is None:
            yield from walk(f"{top.rstrip('/')}/{name}", topdown, onerror, followlinks)
    if not topdown:
        yield row


def uname() -> Any:
    import platform

    return platform.uname()


def __getattr__(name: str) -> Any:
    if name == "path":
        return __import__("os.path", fromlist=["join"])
    if name in ("add_dll_directory", "startfile", "O_BINARY", "__path__"):
        raise AttributeError(name)
    return _host.unknown()
