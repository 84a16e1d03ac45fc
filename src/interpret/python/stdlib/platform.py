import sys
from collections import namedtuple

import _host
from _host import Any


class uname_result(namedtuple("uname_result", "system node release version machine processor")):
    sysname = "Linux"


def uname() -> Any:
    return uname_result("Linux", _host.unknown(), _host.unknown(), _host.unknown(), machine(), _host.unknown())


def system() -> str:
    return "Linux"


def machine() -> str:
    return _host.setting("machine")


def platform() -> str:
    return f"Linux-{_host.unknown()}-{machine()}{_host.unknown()}"


def architecture() -> Any:
    return "64bit" if sys.maxsize > 2**32 else "32bit", "ELF"


def libc_ver() -> Any:
    return ("glibc", _host.unknown()) if _host.setting("libc") == "glibc" else ("", "")


def mac_ver() -> Any:
    return "", ("", "", ""), ""


def python_implementation() -> str:
    return "CPython"


def python_version() -> str:
    return sys.version.split()[0]


def python_version_tuple() -> Any:
    return tuple(python_version().split("."))
