import _host
from _host import Any


class _Version(tuple):
    major, minor, micro, releaselevel, serial = 3, _host.setting("minor"), 99, "final", 0


class _Builtin(tuple):
    def __contains__(self, name: Any) -> Any:
        return name in _host.plain(self) or (_host.is_standard(name) and _host.unknown())


class _Record:
    def __init__(self, **fields: Any) -> None:
        _host.open(self).__dict__.update(fields)


# The patch release is not known. Code asks for it to work around early ones.
version_info = _Version((3, _Version.minor, 99, "final", 0))
hexversion = 3 << 24 | _Version.minor << 16 | 99 << 8 | 0xF0
version = f"3.{_Version.minor}.99 (main) [GCC]"
implementation = _Record(name="cpython", version=version_info, cache_tag=f"cpython-3{_Version.minor}")
platform, byteorder, platlibdir, maxunicode = "linux", "little", "lib", 0x10FFFF
maxsize = 0x7FFFFFFF if _host.setting("machine") in ("i686", "armv7l") else 0x7FFFFFFFFFFFFFFF
abiflags = "t" if _host.setting("free_threaded") else ""
prefix = exec_prefix = _host.setting("prefix")
base_prefix = base_exec_prefix = _host.setting("base_prefix")
executable = prefix + "/bin/python"
argv, warnoptions, builtin_module_names = ["-c"], [], ["builtins", "posix", "sys", "time"]
# Which other modules are built in depends on the build.
builtin_module_names = _Builtin(builtin_module_names)
path, meta_path, path_hooks, path_importer_cache = _host.setting("path"), [_host.path_finder], [], {}
getsizeof = getrefcount = settrace = setprofile = _host.reader
stdin = stdout = stderr = __stdin__ = __stdout__ = __stderr__ = audit = setrecursionlimit = _host.inert()
_dlopen_flags = 2
# As under `python -c`, it has no file.
globals()["modules"]["__main__"] = _host.setting("types")[-1]("__main__")


def getdlopenflags() -> int:
    return _dlopen_flags


def setdlopenflags(flags: int) -> None:
    global _dlopen_flags
    _dlopen_flags = flags


def getfilesystemencoding() -> str:
    return "utf-8"


getdefaultencoding = getfilesystemencoding


def intern(text: str) -> str:
    return text


def exit(*status: Any) -> None:
    raise SystemExit(*status)


# The frame of `site` while it runs a line of a `.pth` file. Those of namespace packages read their folder from it.
_site_frame: Any = None


def _getframe(depth: int = 0) -> Any:
    if _site_frame is not None and not _host.is_known(_host.globals_of_caller(0)):
        return _site_frame if depth == 1 else _host.unknown()
    return _Record(f_globals=_host.globals_of_caller(depth))


def __getattr__(name: str) -> Any:
    is_elsewhere = name in ("getwindowsversion", "getandroidapilevel", "gettotalrefcount", "getobjects")
    others = """__all__ __displayhook__ __excepthook__ __breakpointhook__ __unraisablehook__ breakpointhook
        call_tracing _clear_type_cache _current_exceptions _debugmallocstats _framework _git _home _stdlib_dir
        _current_frames _is_gil_enabled _xoptions addaudithook api_version copyright displayhook
        dont_write_bytecode exc_info excepthook exception flags float_info float_repr_style hash_info int_info
        is_finalizing monitoring orig_argv pycache_prefix stdlib_module_names thread_info unraisablehook"""
    if is_elsewhere or not (name.startswith(("get", "set")) or name in others.split()):
        raise AttributeError(name)
    return _host.unknown()
