"""The commands of the img2dataset-go program, as functions.

    import img2dataset_go
    summary = img2dataset_go.download(url_list="urls.txt", output_folder="images")
    print(summary.successes, "of", summary.rows)

Each keyword is the flag of the same name. A function shows what its command shows,
returns the command's JSON summary as an object, and raises DownloadError where the
command's exit code is not 0. Failed rows are no error.

The program is the one that IMG2DATASET_GO names, or else the one that was installed
with this module, or else the one on PATH.
"""

from __future__ import annotations

from typing import Any

from ._arguments import Location, given, list_options
from ._program import DownloadError, run
from ._results import Estimate, Findings, Removal, Result, Status, Summary, resumed

__all__ = [
    "DownloadError",
    "Estimate",
    "Findings",
    "Removal",
    "Result",
    "Status",
    "Summary",
    "download",
    "estimate",
    "export",
    "remove",
    "report",
    "resume",
    "retry",
    "status",
    "verify",
]


def download(*args: Any, **options: Any) -> Summary:
    """Download a list, with img2dataset's parameters and defaults, so output_format is "files"."""
    return run(Summary, [], list_options("download", args, options))


def estimate(*args: Any, **options: Any) -> Estimate:
    """Fetch a sample, and tell what download() will come to with the same arguments."""
    options = list_options("estimate", args, options)
    if "config" not in options:
        options.setdefault("output_format", "files")
    return run(Estimate, ["estimate"], options)


def status(dataset: Location, **options: Any) -> Status:
    """Tell how far a dataset has come. It prints nothing."""
    return run(Status, ["status", "--json"], given(options), [dataset], silent=True)


def report(dataset: Location, output: Location = "report.html", **options: Any) -> None:
    """Write a page about a dataset. With where, a condition or a list of them, it shows the pictures that meet all."""
    run(Result, ["report"], {**given(options), "output": output}, [dataset])


def resume(dataset: Location, **options: Any) -> Summary | Removal | Findings:
    """Finish whatever was stopped on a dataset. The result is that of the command which began it."""
    return run(resumed, ["resume"], given(options), [dataset])


def retry(dataset: Location, **options: Any) -> Summary:
    """Fetch again the failed rows that may now work."""
    return run(Summary, ["retry"], given(options), [dataset])


def verify(dataset: Location, **options: Any) -> Findings:
    """Check every shard. Bad or unfinished ones raise DownloadError, whose result names them."""
    return run(Findings, ["verify"], given(options), [dataset])


def remove(dataset: Location, **options: Any) -> Removal:
    """Take samples out of a dataset for good. With dry_run=True it only lists and shows them."""
    return run(Removal, ["remove"], given(options), [dataset])


def export(*sources: Location, output_folder: Location, **options: Any) -> Summary:
    """Make a dataset from the pictures in datasets, folders, tars or tables."""
    return run(Summary, ["export"], {**given(options), "output_folder": output_folder}, sources)
