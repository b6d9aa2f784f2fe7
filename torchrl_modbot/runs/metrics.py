"""A run's metrics.csv, with a row for each training iteration."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

from .storage import naming, write_atomically

_ROW = re.compile(rb"(?P<steps>\d+),.*\n")


class MetricsFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, row: Mapping[str, float]) -> None:
        """A run keeps the columns that it began with, even if a later release logs others."""
        with naming(self.path), self.path.open("a+", newline="", encoding="utf-8") as file:
            file.seek(0)
            columns = next(csv.reader(file), None)
            writer = csv.DictWriter(
                file, columns or list(row), "nan", extrasaction="ignore", lineterminator="\n"
            )
            if columns is None:
                writer.writeheader()
            writer.writerow({k: x if isinstance(x, int) else f"{x:.6g}" for k, x in row.items()})

    def rewind(self, steps: int) -> None:
        """Drop what was logged after `steps`, since a resumed run logs it again, and torn rows."""
        if self.path.exists():
            lines = self.path.read_bytes().splitlines(keepends=True)
            rows = [
                line
                for line in lines[1:]
                if (whole := _ROW.fullmatch(line)) and int(whole["steps"]) <= steps
            ]
            write_atomically(self.path, b"".join(lines[:1] + rows if rows else []))

    def read(self) -> list[dict[str, float]]:
        with self.path.open(newline="", encoding="utf-8") as file:
            return [{key: float(x) for key, x in row.items()} for row in csv.DictReader(file)]
