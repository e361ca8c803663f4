"""Builds the wheels: for pip as a PEP 517 backend, and for scripts/release as a command.

It needs only Python's own library, as all that is special here is one program among the scripts.
"""

from __future__ import annotations

import argparse
import base64
import hashlib
import re
import stat
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent.parent
PROGRAM = "img2dataset-go"
# The release whose flags and function the drop-in wheel has.
IMG2DATASET_VERSION = "1.47.0"


class UnsupportedOperation(Exception):
    """PEP 517's way to say that a frontend should build the wheel directly."""


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    raise UnsupportedOperation("the source is the git repository; build a wheel from that")


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: Any = None) -> str:
    release = describe()
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run([ROOT / "scripts/build", folder, release]).returncode != 0:
            raise SystemExit(f"{PROGRAM} could not be built; see above, or install the wheel of a release")
        platform = re.sub(r"[-.]", "_", sysconfig.get_platform())
        return write_main(Path(wheel_directory), release, Path(folder), [platform]).name


def describe() -> str:
    """Names the checkout as scripts/release does."""
    try:
        command = ["git", f"--git-dir={ROOT / '.git'}", "describe", "--tags", "--always", "--dirty"]
        described = subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return "dev"
    return re.sub(r"[^A-Za-z0-9._+-]", "-", described.strip())


def python_version(release: str) -> str:
    """Writes a release as PEP 440 wants: v1.2.0-3-gabc is 1.2.0+3.gabc, and a bare commit abc is 0+abc."""
    tag = re.fullmatch(r"v?(\d+(?:\.\d+)+)(?:-?(a|b|rc)\.?(\d+))?(?:[-+](.*))?", release)
    if not tag:
        return _with_local("0", release)
    candidate = f"{tag[2]}{int(tag[3])}" if tag[2] else ""
    return _with_local(_normal(tag[1]) + candidate, tag[4] or "")


def _with_local(public: str, local: str) -> str:
    return f"{public}+{_normal(local)}".rstrip("+")


def _normal(text: str) -> str:
    return ".".join(str(int(part)) if part.isdigit() else part for part in re.findall(r"[a-z0-9]+", text.lower()))


def write_main(output: Path, release: str, built: Path, platforms: list[str]) -> Path:
    """Packs the module with the program in the folder built, and the notices there."""
    wheel = Wheel(PROGRAM, python_version(release), "Turns lists of image URLs into training datasets", platforms)
    wheel.add_package(ROOT / "python/img2dataset_go")
    wheel.files[f"{wheel.stem}.data/scripts/{PROGRAM}"] = (built / PROGRAM).read_bytes()
    for notices in built.glob("THIRD-PARTY-NOTICES"):
        wheel.add_info(notices.name, notices.read_bytes())
    return wheel.write(output)


def write_drop_in(output: Path, release: str) -> Path:
    """Packs `import img2dataset` and the command.

    It has img2dataset's own name, so that pip swaps the two cleanly and requirements are met.
    It does not require the main wheel, or pip would look for that name on an index where it is not ours.
    """
    version = _with_local(IMG2DATASET_VERSION, "go." + release)
    wheel = Wheel("img2dataset", version, f"img2dataset's function and command, done by {PROGRAM}", ["any"])
    wheel.add_package(ROOT / "python/drop-in/img2dataset")
    wheel.add_info("entry_points.txt", b"[console_scripts]\nimg2dataset = img2dataset:main\n")
    return wheel.write(output)


class Wheel:
    """The same files always give the same bytes."""

    def __init__(self, name: str, version: str, summary: str, platforms: list[str]) -> None:
        self.stem = f"{name.replace('-', '_')}-{version}"
        self.file_name = f"{self.stem}-py3-none-{'.'.join(platforms)}.whl"
        self.files: dict[str, bytes] = {}
        metadata = [
            "Metadata-Version: 2.1",
            f"Name: {name}",
            f"Version: {version}",
            f"Summary: {summary}",
            "License: MIT",
            "Requires-Python: >=3.8",
        ]
        layout = [
            "Wheel-Version: 1.0",
            f"Generator: {PROGRAM}",
            f"Root-Is-Purelib: {'true' if platforms == ['any'] else 'false'}",
            *(f"Tag: py3-none-{platform}" for platform in platforms),
        ]
        self.add_info("METADATA", _lines(metadata))
        self.add_info("WHEEL", _lines(layout))
        self.add_info("LICENSE", (ROOT / "LICENSE").read_bytes())

    def add_info(self, name: str, data: bytes) -> None:
        self.files[f"{self.stem}.dist-info/{name}"] = data

    def add_package(self, folder: Path) -> None:
        for file in [*sorted(folder.glob("*.py")), folder / "py.typed"]:
            self.files[f"{folder.name}/{file.name}"] = file.read_bytes()

    def write(self, output: Path) -> Path:
        record = [f"{name},sha256={_digest(data)},{len(data)}" for name, data in self.files.items()]
        self.add_info("RECORD", _lines([*record, f"{self.stem}.dist-info/RECORD,,"]))
        path = output / self.file_name
        with zipfile.ZipFile(path, "w") as archive:
            for name in sorted(self.files, key=lambda name: ".dist-info/" in name):
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (stat.S_IFREG | (0o755 if ".data/scripts/" in name else 0o644)) << 16
                archive.writestr(entry, self.files[name], zipfile.ZIP_DEFLATED)
        return path


def _lines(lines: list[str]) -> bytes:
    return "".join(line + "\n" for line in lines).encode()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def main() -> None:
    parser = argparse.ArgumentParser(description="Write both wheels, around a static program that is built.")
    parser.add_argument("built", type=Path, help="the folder with the program")
    parser.add_argument("machine", choices=["x86_64", "aarch64"])
    parser.add_argument("release")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    # A static program needs no C library, so it fits every Linux that pip knows.
    platforms = [f"{system}_{args.machine}" for system in ("manylinux2014", "manylinux_2_17", "musllinux_1_1")]
    write_main(args.output, args.release, args.built, platforms)
    write_drop_in(args.output, args.release)


if __name__ == "__main__":
    main()
