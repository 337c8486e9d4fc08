"""A result's tables, for a terminal, `print` and a notebook."""

import dataclasses
import io
import shutil
from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from binojax.deconvolution.selection.compare import Comparison
from binojax.deconvolution.summary.result import Result
from binojax.report import sections
from binojax.report.sections import Section

_PIPED_SIZE = (100, 24)
_INDENT, _BETWEEN = 2, 3


@dataclasses.dataclass(frozen=True)
class Summary:
    """Everything is handed to rich as `Text`, so that no label is read as markup."""

    sections: Sequence[Section]

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        for index, section in enumerate(self.sections):
            style = "bold red" if section.is_warning else "bold"
            yield Text("\n" * bool(index) + section.title, style)
            for columns in _column_groups(section, options.max_width - _INDENT):
                yield Padding(
                    _table(section, columns), (int(columns[1] > 1), 0, 0, _INDENT), expand=False
                )
            yield from (Padding.indent(Text(note), _INDENT) for note in section.notes)

    def __repr__(self) -> str:
        text, width = io.StringIO(), shutil.get_terminal_size(_PIPED_SIZE).columns
        Console(file=text, width=width, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def _repr_html_(self) -> str:
        from binojax.report.page import sections_html

        return sections_html(self.sections)


def _column_groups(section: Section, room: int) -> Iterator[list[int]]:
    """A table that is too wide goes on below, with its first column repeated."""
    if not section.rows:
        return
    widths = [
        max(cell_len(line) for cell in column for line in cell.split("\n")) + _BETWEEN
        for column in zip(section.header, *section.rows, strict=True)
    ]
    group = [0, 1]
    for column in range(2, len(widths)):
        if sum(widths[one] for one in group) + widths[column] > room + _BETWEEN:
            yield group
            group = [0]
        group.append(column)
    yield group


def _table(section: Section, columns: list[int]) -> Table:
    table = Table(
        # Folded, because a number cut short by an ellipsis is another number.
        *(Column(Text(section.header[one]), overflow="fold") for one in columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        header_style="none",
    )
    for index, row in enumerate(section.rows):
        lines = (row[one].partition("\n") for one in columns)
        cells = [Text.assemble(first, (mark + second, "dim")) for first, mark, second in lines]
        table.add_row(*cells, style="bold" if index == section.marked else None)
    return table


def summary(result: Result) -> Summary:
    """The answer comes last, where a terminal leaves it in view."""
    before = [*sections.setup(result), *sections.findings(result), *sections.cautions(result)]
    return Summary(
        [*before, Section(sections.headline(result), is_warning=sections.is_doubtful(result))]
    )


def comparison_summary(comparison: Comparison) -> Summary:
    return Summary([sections.ranking(comparison)])


def show(*summaries: Summary) -> None:
    """Print to standard output, styled if that is a terminal."""
    console = Console()
    for one in summaries:
        if console.is_terminal:
            console.print(one, "")
        else:
            # A pipe may have a narrow encoding, and a finished fit must not be lost to that.
            text = str(one).replace("─", "-").encode(console.encoding, "backslashreplace")
            print(text.decode(console.encoding), end="\n\n", flush=True)
