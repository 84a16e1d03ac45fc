from _host import Any


class MetaPathFinder:
    def invalidate_caches(self) -> None:
        pass


class Loader:
    def create_module(self, spec: Any) -> Any:
        return None
