"""A page as a Jupyter notebook: its text and pictures, its cells, and its exercises to fill in."""

from dataclasses import dataclass, field


@dataclass
class Notebook:
    """Cells as ("markdown" or "code", source)."""

    cells: list[tuple[str, str]] = field(default_factory=list)

    def text(self, markdown: str) -> None:
        self.cells.append(("markdown", markdown))

    def code(self, source: str) -> None:
        self.cells.append(("code", source))

    def json(self, opening: "Notebook") -> str:
        """The file, with the cells of `opening` first."""
        from nbformat import v4, writes

        makers = {"markdown": v4.new_markdown_cell, "code": v4.new_code_cell}
        cells = [
            makers[kind](source, id=f"cell-{i}")
            for i, (kind, source) in enumerate(opening.cells + self.cells)
        ]
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        return str(writes(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})))
