import sys
from pathlib import Path

import _host
from _host import Any


class PackageNotFoundError(ModuleNotFoundError):
    def __str__(self) -> str:
        return f"No package metadata was found for {self.args[0]}"


class PackagePath(Path):
    def locate(self) -> Any:
        return self.dist.locate_file(self)


class Distribution:
    def __init__(self, path: str) -> None:
        _host.open(self)._path = Path(path)
        self._name, _, self.version = self._path.stem.partition("-")

    @staticmethod
    def from_name(name: str) -> Any:
        return distribution(name)

    def locate_file(self, path: Any) -> Any:
        return self._path.parent / path

    def read_text(self, filename: str) -> Any:
        path = f"{self._path}/{filename}"
        return None if _host.kind(path) is None else _host.read(path)

    def _headers(self) -> Any:
        return [line.partition(": ") for line in self.read_text("METADATA").splitlines()]

    @property
    def metadata(self) -> Any:
        fields = {key: value for key, _, value in self._headers()}
        return _host.open({**fields, **{key.lower(): value for key, value in fields.items()}})

    @property
    def name(self) -> str:
        return self.metadata["Name"]

    @property
    def requires(self) -> Any:
        return [value for key, _, value in self._headers() if key == "Requires-Dist"] or None

    @property
    def files(self) -> Any:
        files = [PackagePath(line.rsplit(",", 2)[0]) for line in self.read_text("RECORD").splitlines()]
        for file in files:
            file.dist = self
        return files


def distributions() -> Any:
    return (Distribution(path) for folder in sys.path for path in _host.glob(f"{folder}/*.dist-info"))


def distribution(distribution_name: str) -> Any:
    if not _host.is_known(distribution_name):
        return _host.unknown()
    path = _host.locate_metadata(distribution_name)
    if not _host.is_known(path):
        return _host.unknown()
    if path is not None:
        return Distribution(path)
    raise PackageNotFoundError(distribution_name)


def version(distribution_name: str) -> str:
    return distribution(distribution_name).version


def metadata(distribution_name: str) -> Any:
    return distribution(distribution_name).metadata


def requires(distribution_name: str) -> Any:
    return distribution(distribution_name).requires


def files(distribution_name: str) -> Any:
    return distribution(distribution_name).files


class EntryPoint:
    def __init__(self, name: str, value: str, group: str) -> None:
        _host.open(self).name, self.value, self.group = name, value, group
        self.module, _, self.attr = value.partition("[")[0].strip().partition(":")

    def load(self) -> Any:
        found = __import__(self.module.strip(), None, None, ["*"])
        for name in self.attr.strip().split(".") if self.attr else ():
            found = getattr(found, name)
        return found


class EntryPoints(list):
    def select(self, **wanted: Any) -> Any:
        return EntryPoints([entry for entry in self if all(getattr(entry, key) == wanted[key] for key in wanted)])

    def get(self, group: str, default: Any = None) -> Any:
        return self.select(group=group) or default


def entry_points(**wanted: Any) -> Any:
    found, group = EntryPoints(), ""
    for folder in _host.setting("path"):
        for file in _host.glob(f"{folder}/*.dist-info/entry_points.txt"):
            text = _host.read(file)
            for line in text.splitlines() if _host.likely(wanted.get("group", "") in text) else ():
                name, equals, value = line.partition("=")
                if line.startswith("["):
                    group = line.strip("[] ")
                elif equals:
                    found.append(EntryPoint(name.strip(), value.strip(), group))
    return found.select(**wanted)
