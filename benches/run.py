#!/usr/bin/env python3
"""Times layoutlint beside its peers, and on inputs of growing size. It prints Markdown tables.

    benches/run.py peers --wheel X.whl --wheels DIR --image OCI_LAYOUT
    benches/run.py scale

A peer that is not on PATH (auditwheel, syft, unzip, igzip) is left out. GNU time measures the memory.
"""

import argparse
import gzip
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

Command = Sequence[object]
Files = Iterable[tuple[str, bytes]]


def measure(command: Command, runs: int, cache: Path | None = None) -> tuple[float, float]:
    """The best wall time in seconds, and the highest peak memory in MiB."""
    environment = {**os.environ, "SYFT_CHECK_FOR_APP_UPDATE": "false", "LAYOUTLINT_CACHE_DIR": str(cache or "")}
    times, peaks = [], []
    for _ in range(runs):
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "-f", "%M", *map(str, command)], capture_output=True, env=environment, check=True
        )
        times.append(time.perf_counter() - start)
        peaks.append(int(done.stderr.split()[-1]) / 1024)
    return min(times), max(peaks)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def peers(options: argparse.Namespace) -> None:
    def compare(name: str, arguments: Command, others: dict[str, Command]) -> None:
        ours, peak = measure([options.linter, *arguments, "--no-cache", "--fail-on=never"], options.runs)
        row(name, "layoutlint", f"{ours:.2f} s", f"{peak:.0f} MiB", "")
        for title, command in others.items():
            if shutil.which(title.split()[0]):
                theirs, peak = measure(command, 1)
                row("", title, f"{theirs:.2f} s", f"{peak:.0f} MiB", f"{ours / theirs:.3f}")

    header("Input", "Tool", "Time", "Memory", "layoutlint / tool")
    for wheel in options.wheel:
        compare(wheel.name, ["wheel", wheel], {"auditwheel show": ["auditwheel", "show", wheel]})
    for folder in options.wheels:
        compare(folder.name, ["wheel", folder], {"unzip -t": ["unzip", "-tq", folder / "*.whl"]})
    for layout in options.image:
        largest = max(layout.glob("blobs/sha256/*"), key=lambda blob: blob.stat().st_size)
        inflate = ["sh", "-c", 'igzip -t <"$0"', largest]
        compare(layout.name, ["image", layout], {"igzip -t": inflate, "syft": ["syft", "-q", f"oci-dir:{layout}"]})
        with tempfile.TemporaryDirectory() as cache:
            command = [options.linter, "image", layout, "--fail-on=never"]
            measure(command, 1, Path(cache))
            warm, peak = measure(command, options.runs, Path(cache))
            row("", "layoutlint, cached", f"{warm:.2f} s", f"{peak:.0f} MiB", "")


def write_image(folder: Path, layers: Iterable[Files]) -> Command:
    (folder / "blobs/sha256").mkdir(parents=True)

    def store(data: bytes) -> dict[str, object]:
        digest = hashlib.sha256(data).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(data)
        return {"digest": f"sha256:{digest}", "size": len(data)}

    def pack(files: Files) -> bytes:
        packed = io.BytesIO()
        with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1) as out:
            for name, data in files:
                member = tarfile.TarInfo(name)
                member.size, member.mode = len(data), 0o755
                out.write(member.tobuf(tarfile.USTAR_FORMAT) + data + bytes(-len(data) % 512))
        return packed.getvalue()

    config = store(json.dumps({"os": "linux"}).encode())
    manifest = store(json.dumps({"config": config, "layers": [store(pack(layer)) for layer in layers]}).encode())
    (folder / "index.json").write_text(json.dumps({"manifests": [manifest]}))
    return ["image", folder]


def compile_c(source: str, *flags: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-xc", "-", "-s", "-o", f"{folder}/out", *flags], input=source.encode(), check=True)
        return Path(folder, "out").read_bytes()


def scale(options: argparse.Namespace) -> None:
    program = compile_c("int main(void) { return 0; }")
    library = compile_c("int puts(const char *); void PyInit_core(void) { puts(0); }", "-shared", "-fPIC")
    loaded = subprocess.run(["ldd", "/bin/sh"], capture_output=True, text=True, check=True).stdout.split()
    system = [(path[1:], Path(path).read_bytes()) for path in loaded if path.startswith("/")]

    def plain_files(count: int, top: str = "data") -> Iterator[tuple[str, bytes]]:
        return ((f"{top}/{number // 500}/file-{number}.txt", b"text") for number in range(count))

    def binaries(count: int, top: str = "opt") -> Iterator[tuple[str, bytes]]:
        for number in range(count // 2):
            yield f"{top}/{number // 50}/tool-{number}", program
            yield f"{top}/{number // 50}/libpart{number}.so", library

    def wheels(folder: Path, count: int) -> Command:
        for name in (f"part{number}" for number in range(count)):
            with zipfile.ZipFile(
                folder / f"{name}-1-cp39-abi3-manylinux_2_34_{os.uname().machine}.whl", "w", 8
            ) as wheel:
                wheel.writestr(f"{name}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\nRequires-Dist: part0\n")
                wheel.writestr(f"{name}/__init__.py", "import part0\nfrom . import core\n")
                for path, data in [(f"{name}/core.abi3.so", library), *binaries(20, name), *plain_files(300, name)]:
                    wheel.writestr(path, data)
        return ["wheel", folder]

    def layers(count: int) -> Iterator[Files]:
        return ([*system, *binaries(100, f"opt{at}"), *plain_files(2000, f"data{at}")] for at in range(count))

    cases: list[tuple[str, int, Callable[[Path, int], Command]]] = [
        ("files", 100_000, lambda folder, count: write_image(folder, [system, plain_files(count)])),
        ("ELF files", 2_000, lambda folder, count: write_image(folder, [system, binaries(count)])),
        ("layers", 12, lambda folder, count: write_image(folder, layers(count))),
        ("wheels", 30, wheels),
    ]
    header("Input", "Time", "Memory", "Ten times the input", "Time", "Memory")
    for noun, small, make in cases:
        cells = []
        for count in (small, small * 10):
            with tempfile.TemporaryDirectory() as folder:
                command = [options.linter, *make(Path(folder), count), "--no-cache", "--fail-on=never"]
                seconds, peak = measure(command, options.runs)
                cells += [f"{count:,} {noun}", f"{seconds:.2f} s", f"{peak:.0f} MiB"]
        row(*cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["peers", "scale"])
    parser.add_argument("--linter", default="target/release/layoutlint")
    parser.add_argument("--runs", type=int, default=3, help="how often layoutlint is run; the best time counts")
    for name in ("--wheel", "--wheels", "--image"):
        parser.add_argument(name, type=Path, action="append", default=[])
    options = parser.parse_args()
    {"peers": peers, "scale": scale}[options.benchmark](options)


if __name__ == "__main__":
    main()
