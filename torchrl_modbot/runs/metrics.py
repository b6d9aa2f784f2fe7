"""A run's metrics.csv, with a row for each training iteration."""

import csv
from collections.abc import Mapping
from pathlib import Path

from .storage import write_atomically


class MetricsFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, row: Mapping[str, float]) -> None:
        with self.path.open("a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(row), lineterminator="\n")
            if file.tell() == 0:
                writer.writeheader()
            writer.writerow({k: x if isinstance(x, int) else f"{x:.6g}" for k, x in row.items()})

    def rewind(self, rows: int) -> None:
        """Drop what was logged after a checkpoint, since a resumed run logs it again."""
        if self.path.exists():
            lines = self.path.read_bytes().splitlines(keepends=True)[: rows + 1 if rows else 0]
            write_atomically(self.path, b"".join(line for line in lines if line.endswith(b"\n")))

    def read(self) -> list[dict[str, float]]:
        with self.path.open(newline="", encoding="utf-8") as file:
            return [{key: float(x) for key, x in row.items()} for row in csv.DictReader(file)]
