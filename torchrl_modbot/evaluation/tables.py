"""Scores as tables for the terminal."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from .scores import Scores


def print_summary(scores: Mapping[str, Scores], title: str) -> None:
    """One row for each controller."""
    headers = "velocity error, m/s", "yaw error, rad/s", "falls", "reward"
    table = Table(
        "", *(Column(h, justify="right") for h in headers), title=Text(title), box=box.SIMPLE
    )
    for name, entry in scores.items():
        row = "{velocity_error:.3f} {yaw_error:.3f} {falls:.1%} {reward:.2f}".format(
            **entry.summary()
        )
        table.add_row(name, *row.split())
    Console().print(table)
