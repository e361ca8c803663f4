"""Lets the program's Spark application stand in for the caller's session."""

from __future__ import annotations

import contextlib
import importlib
import os
import re
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, Iterator

# The settings that say how to reach the cluster and how much to take of it. The
# others name the session's own application, or concern its data.
_CARRIED_OVER = re.compile(
    r"spark\.(executor\.(?!id$)|executorEnv\.|cores\.|task\.|dynamicAllocation\.|shuffle\.service\."
    r"|driver\.(host|bindAddress|port|blockManager\.port)$|blockManager\.port$|port\.|ui\.enabled$"
    r"|authenticate|network\.|ssl\.|yarn\.queue$|kubernetes\.(?!executor\.podNamePrefix$))"
)
_DEFAULTS = "spark-defaults.conf"
_NO_LIMIT = 2**31 - 1


def active_context() -> Any:
    """The SparkContext of this process, or None. It starts none."""
    pyspark: Any = sys.modules.get("pyspark")
    return pyspark.SparkContext._active_spark_context if pyspark else None


@contextlib.contextmanager
def variables_like(context: Any) -> Iterator[dict[str, str]]:
    """Variables that lead to the session's own Spark, with its settings.

    These may hold secrets, so they go through a private folder and not a command line.
    """
    home = Path(importlib.import_module("pyspark.find_spark_home")._find_spark_home())
    site = Path(os.environ.get("SPARK_CONF_DIR") or home / "conf").absolute()
    with tempfile.TemporaryDirectory(prefix="img2dataset-go-") as folder:
        settings = b""
        for file in site.glob("*"):
            if file.name == _DEFAULTS:
                settings = file.read_bytes() + b"\n"
            else:
                Path(folder, file.name).symlink_to(file)
        for name, value in context.getConf().getAll():
            if _CARRIED_OVER.match(name):
                settings += f"{_escaped(name)}={_escaped(value)}\n".encode()
        Path(folder, _DEFAULTS).write_bytes(settings)
        yield {
            "SPARK_HOME": str(home),
            "SPARK_CONF_DIR": folder,
            "PATH": os.pathsep.join([str(home / "bin"), *os.get_exec_path()]),
            "PYSPARK_PYTHON": context.pythonExec,
            "PYSPARK_DRIVER_PYTHON": sys.executable,  # in a notebook it may say jupyter
        }


def _escaped(text: str) -> str:
    """Escapes text for a file of Java properties."""
    return re.sub(r"[\\\s=:]", lambda match: f"\\u{ord(match[0]):04x}", text)


@contextlib.contextmanager
def cores_lent(context: Any) -> Iterator[None]:
    """Has the session give up its executors for a while.

    On a standalone cluster it holds every core, so a second application would wait for ever.
    With dynamic allocation it lets go by itself.
    """
    dynamic = context.getConf().get("spark.dynamicAllocation.enabled", "false").lower() == "true"
    if dynamic or not context.master.startswith("spark://"):
        yield
        return
    scheduler = context._jsc.sc()
    anywhere = context._jvm.PythonUtils.toScalaMap({})
    done = threading.Event()

    def release() -> None:
        # Those of a new session are still starting, and can be ended only once they report.
        while not done.wait(0.5):
            executors = scheduler.getExecutorIds()
            if not executors.isEmpty():
                scheduler.killExecutors(executors)

    scheduler.requestTotalExecutors(0, 0, anywhere)
    releasing = threading.Thread(target=release, daemon=True)
    releasing.start()
    try:
        yield
    finally:
        done.set()
        releasing.join()
        scheduler.requestTotalExecutors(_NO_LIMIT, 0, anywhere)
