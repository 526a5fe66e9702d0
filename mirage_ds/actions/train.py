"""`mirage_ds.train`, with the reviewer's latest decisions."""

from functools import wraps
from pathlib import Path
from typing import Any

from mirage_ds.actions.reading import up_to_date
from mirage_ds.detector import training
from mirage_ds.processes.launch import agree_on, join_launch
from mirage_ds.runtime import using_device


@wraps(training.train)
def train(dataset: str | Path, *arguments: Any, **options: Any) -> Any:
    with using_device(options.get("device")):
        launch = join_launch()
    if not launch or launch.rank == 0:
        up_to_date(dataset)
    if launch:
        agree_on("")  # The others wait, since the first may be writing the dataset.
    return training.train(dataset, *arguments, **options)
