"""One table as CSV, Markdown, LaTeX or plain text. Users' names stay text in each."""

import math
import re
from collections.abc import Callable, Iterable
from urllib.parse import quote

import pandas as pd

from shiftcal.report.pivot import Block, Cell, Table
from shiftcal.report.spreadsheet import spreadsheet

_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{"±": r"$\pm$", "†": r"\dag{}", "‡": r"\ddag{}", "−": "$-$", "×": r"$\times$", "\n": " "},
    **{"ρ": r"$\rho$", "γ": r"$\gamma$", "λ": r"$\lambda$", "τ": r"$\tau$", "Δ": r"$\Delta$"},
}


def csv(table: Table) -> str:
    lines = [
        (block.caption, name, column, cell.mean, cell.std, cell.count)
        for block in table.blocks
        for name, cells in block.rows
        for column, cell in zip(block.columns, cells, strict=True)
        if cell
    ]
    frame = pd.DataFrame(lines, columns=["block", "row", "column", "mean", "std", "count"])
    return spreadsheet(frame.assign(table=table.title, notes=" ".join(table.notes)))


def markdown(table: Table, with_notes: bool = True) -> str:
    parts = []
    for block in table.blocks:
        header, *body = _grid(block, table.digits, _markdown, lambda best: f"**{best}**")
        lines = [header, ["---"] + ["---:"] * len(block.columns), *body]
        parts += [f"**{_markdown(table.title)}**: {_markdown(block.caption)}"]
        parts += ["\n".join(f"| {' | '.join(line)} |" for line in lines)]
    parts.append(" ".join(map(_markdown, table.legend + table.notes * with_notes)))
    return "\n\n".join(parts) + "\n"


def page(study: str, notes: list[str], tables: Iterable[Table], figures: list[dict]) -> str:
    opening = [f"# {_markdown(study)}\n", *(f"{_markdown(note)}\n" for note in notes)]
    opening.append(
        "Every table is made from `scores.csv`. Bold marks the best method that is not an oracle."
        "\n`report.html` has the intervals, the claims and each cell's provenance.\n"
    )
    pictures = [f"![{_markdown(each['name'])}](figures/{quote(each['name'])}.png)\n" for each in figures]
    return "\n".join(opening + [markdown(table, with_notes=False) for table in tables] + pictures)


def latex(table: Table) -> str:
    """Needs the booktabs package."""
    parts = []
    for block in table.blocks:
        header, *body = (" & ".join(line) + r" \\" for line in _grid(block, table.digits, _latex, _bold))
        caption = " ".join([f"{table.title}: {block.caption}.", *table.legend, *table.notes])
        parts += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}}}"]
        parts += [
            rf"\begin{{tabular}}{{l{'r' * len(block.columns)}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
        ]
        parts += [r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    return "\n".join(parts)


def text(table: Table) -> str:
    parts = []
    for block in table.blocks:
        grid = _grid(block, table.digits, printable, str)
        first, *others = (max(map(len, column)) for column in zip(*grid, strict=True))
        lines = ["   ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in grid]
        parts += [
            printable(f"{table.title}: {block.caption}"),
            lines[0],
            "-" * len(lines[0]),
            *lines[1:],
            "",
        ]
    return "\n".join(parts + [printable(line) for line in table.legend + table.notes]) + "\n"


def figure_of(cell: Cell, digits: int) -> str:
    return f"{cell.mean:z.{digits}f}" + ("" if math.isnan(cell.std) else f" ± {cell.std:.{digits}f}")


def _grid(block: Block, digits: int, escape: Callable[[str], str], bold: Callable[[str], str]) -> list[list[str]]:
    def show(cell: Cell | None) -> str:
        if cell is None:
            return "n/a"
        figure = escape(figure_of(cell, digits))
        return bold(figure) if cell.best else figure

    header = [escape(name) for name in (block.corner, *block.columns)]
    return [header, *([escape(name), *map(show, cells)] for name, cells in block.rows)]


def _markdown(words: str) -> str:
    # An underscore inside a word is plain already.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(words))


def _latex(words: str) -> str:
    return "".join(_LATEX.get(char, char) for char in words)


def _bold(figure: str) -> str:
    return rf"\textbf{{{figure}}}"


def printable(words: str) -> str:
    return "".join(char if char.isprintable() else " " for char in words)
