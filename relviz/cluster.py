"""Map a function that needs a model over many items: in this process, or on Ray Data with a model for each worker."""

import logging
import os
import site
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.io.files import cache_folder

type Work[Model, Item] = Callable[[Callable[[], Model], Item], str]

_RETRIES = 3


def map_with_model[Model, Item](
    load: Callable[[], Model], work: Work[Model, Item], items: Sequence[Item], address: str | None = None
) -> Iterator[tuple[int, str]]:
    """Yield each item's index and `work(model, item)` as they finish. `model()` loads once in each process.

    `address` is a Ray cluster's, "auto" for one that runs here, or "local" to start one. Its workers must see the
    same files, and take over an item whose worker died, so `work` must be safe to repeat. It returns a short text,
    and puts anything large in a file. A `RelvizError` from it ends the whole run.
    """
    if address is None or not items:
        model = cache(load)
        yield from ((index, work(model, item)) for index, item in enumerate(items))
        return
    with _connected(address) as ray:
        resources = ray.cluster_resources()
        gpus, cpus = int(resources.get("GPU", 0)), int(resources.get("CPU", 1))
        cores = 1 if gpus or cpus < 4 else 2  # for each worker
        rows = ray.data.range(len(items), override_num_blocks=min(len(items), 10_000)).materialize()
        warnings.filterwarnings("ignore", "`ray_remote_args_fn` is deprecated")  # Nothing else limits the retries.
        rows = rows.map(
            _Worker,
            fn_constructor_args=(load, work, items, {"HOME": str(Path.home())} if address == "local" else {}),
            compute=ray.data.ActorPoolStrategy(
                size=min(len(items), gpus or cpus // cores), max_tasks_in_flight_per_actor=1
            ),
            num_cpus=cores,
            num_gpus=min(gpus, 1),
            ray_remote_args_fn=lambda: {"max_task_retries": _RETRIES},
        )
        try:
            for row in rows.iter_rows():
                if row["failed"]:
                    raise RelvizError(row["text"])
                yield row["id"], row["text"]
        except ray.exceptions.RayActorError as error:
            raise RelvizError("Ray's workers keep dying: check that each has relviz and 3 GB of memory.") from error


class _Worker:
    def __init__(
        self, load: Callable[[], Any], work: Work[Any, Any], items: Sequence[Any], variables: dict[str, str]
    ) -> None:
        os.environ.update(variables)
        self._model, self._work, self._items = cache(load), work, items

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            return {**row, "text": self._work(self._model, self._items[row["id"]]), "failed": False}
        except RelvizError as error:
            return {**row, "text": str(error), "failed": True}


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    with _environment(_local_environment() if address == "local" else {}):
        try:
            import ray

            ray.init(address, include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
        except ImportError as error:
            raise RelvizError('Ray is not installed: pip install "relviz[ray]".') from error
        except (ConnectionError, ValueError) as error:
            raise RelvizError(f"No Ray cluster answers at {address}.") from error
    try:
        ray.data.DataContext.get_current().enable_progress_bars = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        yield ray
    finally:
        ray.shutdown()


@cache
def _local_environment() -> dict[str, str]:
    """The environment for a cluster that stays on loopback and contacts nobody.

    Even with its reports off, Ray asks the clouds' metadata services where it runs, unless its home holds a cluster's
    config. So it starts in a home of its own. That stays the same for the life of the process, as Ray writes its
    access token there only once.
    """
    home = cache_folder() / "ray"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
