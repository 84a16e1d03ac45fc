"""Loaded into pip, for what it has no option for. `orders.json` and `excludes.txt` lie beside it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import sys
import tempfile
from typing import Any
from urllib.request import url2pathname

HERE = os.path.dirname(__file__)

# Even with --only-binary, pip builds a source archive that a fetched wheel requires by URL.
if os.path.basename(getattr(sys, "argv", [""])[0]) == "_in_process.py":
    open(os.path.join(HERE, "refused"), "w").close()
    os._exit(1)


def read(name: str) -> str:
    with open(os.path.join(HERE, name), encoding="utf-8") as file:
        return file.read()


def pip_module(name: str) -> Any:
    """Its contents differ from release to release, so they have no types."""
    return __import__(f"pip.{name}", fromlist=["_"])


def use_markers(wanted: dict[str, str]) -> None:
    """pip's --python-version and --platform choose wheels only; markers would be judged for this machine."""
    pip_module("_vendor.packaging.markers").default_environment = lambda: dict(wanted)


def exclude(names: list[str]) -> None:
    """Leaves projects out wherever they are required, as uv's --excludes does."""
    provider = pip_module("_internal.resolution.resolvelib.provider").PipProvider
    get_dependencies = provider.get_dependencies

    def without_excluded(self: Any, candidate: Any) -> list[Any]:
        return [needed for needed in get_dependencies(self, candidate) if needed.name.partition("[")[0] not in names]

    provider.get_dependencies = without_excluded


def lacks_project(session: Any, page: Any) -> bool:
    """An index that fails otherwise may well have the project, so the search must not go on to a public one."""
    if page.is_file:
        return not os.path.exists(url2pathname(page.path))
    try:
        return bool(session.get(page.url, headers={"Cache-Control": "max-age=0"}).status_code == 404)
    except Exception:
        return False


def use_first_index() -> None:
    """uv's rule: a project comes from the first index that has it, and the main index is asked last."""
    collector = pip_module("_internal.index.collector").LinkCollector
    collect_sources = collector.collect_sources

    def from_first_index(self: Any, *args: Any, **kwargs: Any) -> Any:
        sources = collect_sources(self, *args, **kwargs)
        for source in sources.index_urls[1:]:
            if source is not None and source.link is not None and not lacks_project(self.session, source.link):
                return sources._replace(index_urls=[source])
        return sources._replace(index_urls=sources.index_urls[:1])

    collector.collect_sources = from_first_index


class WheelStore:
    """Keeps the wheels that pip's HTTP cache does not: those from plain HTTP, or without cache headers."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.session: Any = None
        self.keys: dict[str, str] = {}

    def identity(self, link: Any) -> str:
        """Without a hash, only the server's headers can tell that a file was replaced."""
        if link.hash:
            return f"{link.hash_name}={link.hash}"
        headers = self.session.head(link.url_without_fragment, allow_redirects=True).headers
        stamps = [headers.get(name, "") for name in ("ETag", "Last-Modified", "Content-Length")]
        return "\n".join([link.url_without_fragment, *stamps])

    def folder_of(self, link: Any) -> str:
        if link.url not in self.keys:
            self.keys[link.url] = hashlib.sha256(self.identity(link).encode()).hexdigest()
        return os.path.join(self.folder, self.keys[link.url])

    def is_in_http_cache(self, link: Any) -> bool:
        controller = getattr(self.session.get_adapter(link.url), "controller", None)
        return bool(controller and controller.cache.get(controller.cache_url(link.url_without_fragment)))

    def keep(self, link: Any, file: str) -> None:
        folder = self.folder_of(link)
        kept = os.path.join(folder, link.filename)
        if os.path.exists(kept) or self.is_in_http_cache(link):
            return
        os.makedirs(folder, exist_ok=True)
        # Another run must never see half of it.
        with tempfile.TemporaryDirectory(dir=folder) as partial:
            os.replace(shutil.copy(file, partial), kept)


def is_remote_wheel(link: Any) -> bool:
    return bool(link.is_wheel and link.scheme in ("http", "https"))


def keep_wheels(run_cache: str) -> None:
    """Any trouble with the store is a miss."""
    store = WheelStore(run_cache)
    session = pip_module("_internal.network.session").PipSession
    prepare = pip_module("_internal.operations.prepare")
    start_session = session.__init__
    check_download_dir = prepare._check_download_dir
    prepare_requirement = prepare.RequirementPreparer._prepare_linked_requirement

    def note_session(self: Any, *args: Any, **kwargs: Any) -> None:
        start_session(self, *args, **kwargs)
        store.session = self
        if kwargs.get("cache"):
            # There `pip cache purge` finds it.
            store.folder = os.path.join(kwargs["cache"], "layoutlint")

    def check_store(link: Any, download_dir: str, *args: Any, **kwargs: Any) -> Any:
        if is_remote_wheel(link):
            with contextlib.suppress(Exception):
                return check_download_dir(link, store.folder_of(link), *args, **kwargs)
        return check_download_dir(link, download_dir, *args, **kwargs)

    def prepare_and_keep(self: Any, requirement: Any, *args: Any, **kwargs: Any) -> Any:
        prepared = prepare_requirement(self, requirement, *args, **kwargs)
        if is_remote_wheel(requirement.link):
            with contextlib.suppress(Exception):
                store.keep(requirement.link, requirement.local_file_path)
        return prepared

    session.__init__ = note_session
    prepare._check_download_dir = check_store
    prepare.RequirementPreparer._prepare_linked_requirement = prepare_and_keep


def main() -> None:
    orders = json.loads(read("orders.json"))
    try:
        use_markers(orders["markers"])
    except ImportError:
        # This is not pip, but a program that it runs, such as keyring.
        return
    try:
        excluded = read("excludes.txt").split()
        if excluded:
            exclude(excluded)
        if orders["first_index"]:
            use_first_index()
    except (ImportError, AttributeError):
        # Python would only warn of an exception here, and pip would then ask indexes that it must not.
        print("this release of pip cannot be steered; install uv", file=sys.stderr, flush=True)
        os._exit(1)
    with contextlib.suppress(ImportError, AttributeError):
        keep_wheels(orders["run_cache"])


main()
