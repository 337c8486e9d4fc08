"""A result's tables, for a terminal, `print` and a notebook."""

import dataclasses
import io
import shutil
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from binojax.deconvolution.compare import Comparison
from binojax.deconvolution.result import Result
from binojax.report import sections
from binojax.report.sections import Section

_PIPED_SIZE = (100, 24)


@dataclasses.dataclass(frozen=True)
class Summary:
    """Everything is handed to rich as `Text`, so that no label is read as markup."""

    sections: Sequence[Section]

    def __rich_console__(self, _: Console, __: ConsoleOptions) -> Iterator[RenderableType]:
        for index, section in enumerate(self.sections):
            yield Text(
                "\n" * bool(index) + section.title, "bold red" if section.is_warning else "bold"
            )
            parts = [*([_table(section)] if section.rows else []), *map(Text, section.notes)]
            yield from (Padding.indent(part, 2) for part in parts)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        text, width = io.StringIO(), shutil.get_terminal_size(_PIPED_SIZE).columns
        Console(file=text, width=width, color_system=None, force_jupyter=False).print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def _repr_html_(self) -> str:
        from binojax.report.page import sections_html

        return sections_html(self.sections)


def _table(section: Section) -> Table:
    table = Table(
        # Folded, because a number cut short by an ellipsis is another number.
        *(Column(Text(title), overflow="fold") for title in section.header),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        header_style="none",
    )
    for index, row in enumerate(section.rows):
        lines = (cell.partition("\n") for cell in row)
        cells = [Text.assemble(first, (mark + second, "dim")) for first, mark, second in lines]
        table.add_row(*cells, style="bold" if index == section.marked else None)
    return table


def summary(result: Result) -> Summary:
    """The answer comes last, where a terminal leaves it in view."""
    before = [*sections.setup(result), *sections.findings(result), *sections.cautions(result)]
    return Summary([*before, Section(sections.headline(result), is_warning=not result.converged)])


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
