import sys

import _host
from _host import Any

name, sep, altsep, extsep, pathsep, linesep = "posix", "/", None, ".", ":", "\n"
curdir, pardir, devnull, defpath, error = ".", "..", "/dev/null", "/bin:/usr/bin", OSError
RTLD_LAZY, RTLD_NOW, RTLD_NOLOAD, RTLD_DEEPBIND, RTLD_LOCAL, RTLD_GLOBAL, RTLD_NODELETE = 1, 2, 4, 8, 0, 256, 4096
F_OK, X_OK, W_OK, R_OK = 0, 1, 2, 4
makedirs = mkdir = chmod = register_at_fork = putenv = unsetenv = getpid = _host.inert()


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
        sys._environ[key] = value

    def __delitem__(self, key: str) -> None:
        sys._environ[key] = None

    def setdefault(self, key: str, default: Any) -> Any:
        self[key] = self.get(key, default)
        return self[key]

    def pop(self, key: str, default: Any = None) -> Any:
        value, self[key] = self.get(key, default), None
        return value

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


def getcwd() -> str:
    return _host.setting("working_folder")


def access(path: Any, mode: int) -> Any:
    return _host.unknown() if mode & W_OK else _host.kind(fsdecode(path)) is not None


def _existing(path: Any) -> str:
    path = fsdecode(path)
    if _host.likely(_host.kind(path) is None):
        raise FileNotFoundError(f"[Errno 2] No such file or directory: '{path}'")
    return path


def listdir(path: Any = ".") -> Any:
    return _host.names(_existing(path))


def stat(path: Any) -> Any:
    _existing(path)
    return _host.unknown()


def readlink(path: Any) -> Any:
    return _host.link(_existing(path))


class DirEntry(PathLike):
    def __init__(self, folder: str, name: str) -> None:
        self.name, self.path = name, f"{folder}/{name}"

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return _host.kind(self.path) == "folder"

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return _host.kind(self.path) == "file"

    def is_symlink(self) -> bool:
        return _host.link(self.path) is not None


class _Entries(list):
    def __enter__(self) -> Any:
        return self


def scandir(path: Any = ".") -> Any:
    return _Entries([DirEntry(fsdecode(path), name) for name in listdir(path)])


def walk(top: Any, topdown: bool = True, onerror: Any = None, followlinks: bool = False) -> Any:
    top = fsdecode(top)
    if _host.kind(top) != "folder":
        return
    names = _host.names(top)
    folders = [name for name in names if _host.likely(_host.kind(f"{top}/{name}") == "folder")]
    yield top, folders, [name for name in names if name not in folders]
    for name in folders:
        if _host.link(f"{top}/{name}") is None:
            yield from walk(f"{top.rstrip('/')}/{name}")


def uname() -> Any:
    import platform

    return platform.uname()


def __getattr__(name: str) -> Any:
    if name == "path":
        return __import__("os.path", fromlist=["join"])
    if name in ("add_dll_directory", "startfile", "O_BINARY", "__path__"):
        raise AttributeError(name)
    return _host.unknown()
