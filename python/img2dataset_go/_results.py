"""The JSON summaries of the commands, as objects."""

# Python 3.8 evaluates these annotations, so they keep to typing's names.
from typing import Any, Dict, List, Optional, Sequence, Union, get_args, get_origin, get_type_hints


class Result:
    """Each key of a JSON object is an attribute, and as_dict() gives the object itself."""

    def __init__(self, values: Dict[str, Any]) -> None:
        self._values = values
        hints = get_type_hints(type(self))
        for name, value in values.items():
            setattr(self, name, _convert(value, hints.get(name)))

    def as_dict(self) -> Dict[str, Any]:
        return dict(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._values == other._values

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._values)
        return f"{type(self).__name__}({fields})"


def _convert(value: Any, hint: Any) -> Any:
    if isinstance(value, list) and get_args(hint):
        return [_convert(item, get_args(hint)[0]) for item in value]
    if isinstance(value, dict) and get_origin(hint) is Union:
        return _convert(value, get_args(hint)[0])
    if isinstance(value, dict) and isinstance(hint, type) and issubclass(hint, Result):
        return hint(value)
    return value


class Cause(Result):
    """The rows that failed with one message. The hint names a flag that may help."""

    cause: str
    rows: int
    kind: str
    retryable: bool
    hint: str = ""
    command: str = ""


class Speed(Result):
    """A cluster job's speed while it had so many workers."""

    workers: int
    seconds: float
    rows_per_second: float
    images_per_second: float
    bytes_per_second: float
    waiting_for: str = ""


class Split(Result):
    """One of the datasets that split has made."""

    name: str
    dataset: str
    successes: int


class Dropped(Result):
    """The rows that one flag, such as where, left out of the list."""

    step: str
    rows: int


class _Detachable(Result):
    """With detach=True there are no counts yet, only these: the Slurm job that does the work."""

    job_id: Optional[str] = None
    log: Optional[str] = None
    follow: Optional[str] = None
    cancel: Optional[str] = None
    attached: bool = False


class Summary(_Detachable):
    """The new_ counts, bytes and seconds are this run's. A dry run has no counts."""

    dataset: str
    shards: int
    rows: int
    successes: int
    new_rows: int
    new_successes: int
    bytes: int
    disk_bytes: int
    seconds: float
    causes: List[Cause]
    empty_captions: int = 0
    speeds: Sequence[Speed] = ()
    list_rows: Optional[int] = None
    dropped: Sequence[Dropped] = ()
    splits: Sequence[Split] = ()


class Figure(Result):
    """The true value lies within the margin 19 times in 20."""

    value: float
    margin: float


class Host(Result):
    """A host that will set the pace."""

    host: str
    rows: Figure
    least_hours: Optional[float]
    sample_rows: int
    sample_images: int
    sample_refusals: int


class Sample(Result):
    """What an estimate rests on."""

    rows: int
    images: int
    causes: Dict[str, int]
    files_read: int
    list_files: int


class LastPass(Result):
    """With more than above_cores, the rows of the host are put off until the others have ended."""

    host: str
    least_hours: float
    above_cores: float


class Estimate(Result):
    rows: Figure
    images: Figure
    download_bytes: Figure
    disk_bytes: Figure
    core_hours: Figure
    files: Figure
    least_hours: Optional[float]
    hosts: List[Host]
    last_pass: Optional[LastPass]
    sample: Sample
    notes: List[str]


class SlowHost(Result):
    """A host whose rows wait for the last pass."""

    host: str
    rows: int
    requests_per_second: float
    capped: bool
    limited: bool
    address: str = ""


class Status(Result):
    """done, running, missing and unreadable are shards, as the option range takes them."""

    dataset: str
    usable: bool
    complete: bool
    done: str
    running: str
    missing: str
    unreadable: str
    shards_done: int
    shards_running: int
    shards_total: Optional[int]
    workers: int
    rows: int
    total_rows: int
    total_rows_exact: bool
    successes: int
    success_rate: float
    empty_captions: int = 0
    disk_bytes: int
    shards_unsized: int
    disk_bytes_expected: Optional[int]
    images_per_second: float
    seconds_left: Optional[float]
    causes: Dict[str, int]
    slow_hosts: Sequence[SlowHost] = ()
    removing: bool = False
    saved_rows: int
    saved_rows_estimated: bool = False
    unfinished: Sequence[str] = ()
    resume: str = ""


class Findings(Result):
    """bad has the problems of each bad shard, by its number as text."""

    checked: int
    bad: Dict[str, List[str]]
    unfinished: str


class Gap(Result):
    """Shards that may still hold a row that should go."""

    shards: str
    reason: str


class Unmatched(Result):
    """A file that names no row, with one of its entries and what a row has in that place."""

    flag: str
    file: str
    entry: str
    in_dataset: str
    may_be_gone: bool


class Removal(_Detachable):
    dataset: str
    dry_run: bool
    samples: int
    failed_rows: int
    scrubbed: int
    causes: Optional[Dict[str, int]]
    rows: int
    rewritten: str
    unchecked: List[Gap]
    unmatched: List[Unmatched]


def resumed(values: Dict[str, Any]) -> Union[Summary, Removal, Findings]:
    if "checked" in values:
        return Findings(values)
    return Removal(values) if "rewritten" in values else Summary(values)
