"""The manager's groups as text."""

import io
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table

from .group import Group


def describe(groups: Iterable[Group]) -> str:
    """A table with a row for each term."""
    table = Table("Group", "Term", "Shape", "Slice", "Noise", "Lag", "History", box=box.MARKDOWN)
    for group in groups:
        slices = {} if group.axis is None else group.slices()
        for name, term in group.terms.items():
            cfg = term.cfg
            table.add_row(
                group.name,
                name,
                str(term.shape),
                f"{slices[name].start}:{slices[name].stop}" if slices else "",
                ""
                if cfg.noise is None
                else getattr(cfg.noise, "__name__", type(cfg.noise).__name__),
                f"{cfg.delay_min_lag} to {cfg.delay_max_lag}" if term.delay else "",
                str(cfg.history_length or ""),
            )
    text = io.StringIO()
    console = Console(file=text, width=200, markup=False, color_system=None, force_jupyter=False)
    console.print(table)
    return text.getvalue().strip()
