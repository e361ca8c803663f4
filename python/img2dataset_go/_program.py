"""Finds the program and runs it."""

from __future__ import annotations

import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence, TypeVar

from . import _notebook
from ._arguments import text
from ._results import Result

_NAME = "img2dataset-go"

AnyResult = TypeVar("AnyResult", bound=Result)


class DownloadError(RuntimeError):
    """The program failed, or left shards unfinished. result is its summary, if it got as far as one."""

    def __init__(self, returncode: int, message: str = "", result: Result | None = None) -> None:
        super().__init__(returncode)
        self.returncode = returncode
        self.message = message
        self.result = result

    def __str__(self) -> str:
        return f"{_NAME} ended with exit code {self.returncode}; {self.message or 'its message is above'}"


def find() -> str:
    program = shutil.which(os.environ.get("IMG2DATASET_GO") or _installed() or _NAME)
    if program is None:
        raise FileNotFoundError(f"{_NAME} was not found; put it on PATH, or its path in IMG2DATASET_GO")
    return program


def _installed() -> str | None:
    """The program of this module's wheel. A notebook's environment is often not on PATH."""
    packages = Path(__file__).parent.parent
    for wheel in importlib.metadata.distributions(name=_NAME, path=[str(packages)]):
        recorded = [packages / file for file in wheel.files or () if file.name == _NAME]
        # pip's --target moves it after writing the record.
        for path in [packages / "bin" / _NAME, *recorded]:
            if path.is_file():
                return os.path.normpath(path)
    return None


def environment() -> dict[str, str]:
    """The caller's variables, and its Python, whose wandb package the program uses."""
    return {"IMG2DATASET_GO_PYTHON": sys.executable, **os.environ}


def run(
    kind: Callable[[dict[str, Any]], AnyResult],
    command: Sequence[str],
    options: Mapping[str, Any],
    operands: Sequence[Any] = (),
    *,
    silent: bool = False,
    variables: Mapping[str, str] | None = None,
) -> AnyResult:
    """Runs a command, with more variables. If silent, it shows only notices and errors."""
    env = {**environment(), **(variables or {})}
    secrets = ("header", "secret_url")  # which must not show in a command line
    for name in secrets:
        values = options.get(name)
        if values:
            env[f"IMG2DATASET_GO_{name.upper()}"] = values if isinstance(values, str) else "\n".join(values)
    args = [find(), *command, *(f"--{name}={text(value)}" for name, value in options.items() if name not in secrets)]
    if operands:
        args += ["--", *map(text, operands)]

    with tempfile.NamedTemporaryFile(prefix=_NAME + "-") as file:
        env["IMG2DATASET_GO_OUTCOME"] = file.name
        returncode = _execute(args, env, silent)
        outcome: dict[str, Any] = {}
        for line in file:
            if line.endswith(b"\n"):  # or the program was killed while it wrote
                outcome.update(json.loads(line))
    result = kind(outcome.get("result", {}))
    if returncode != 0:
        raise DownloadError(returncode, outcome.get("error", ""), result if "result" in outcome else None)
    return result


def _execute(args: Sequence[str], env: dict[str, str], silent: bool) -> int:
    stdout = subprocess.DEVNULL if silent else None
    if not _notebook.is_active():
        with subprocess.Popen(args, env=env, stdout=stdout) as process:
            return _wait(process, process.wait)
    with _notebook.Cell() as cell:
        env = {**env, "TERM": "xterm", "NO_COLOR": "1"}
        with subprocess.Popen(args, env=env, stdout=stdout or cell.terminal, stderr=cell.terminal) as process:
            return _wait(process, lambda: cell.follow(process))


def _wait(process: subprocess.Popen[bytes], wait: Callable[[], int]) -> int:
    try:
        return wait()
    except BaseException:
        process.terminate()  # it saves its finished rows first
        wait()
        raise
