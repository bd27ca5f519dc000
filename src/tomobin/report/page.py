"""The report: one self-contained page, and each of its figures as a PDF."""

from pathlib import Path

import jinja2

from tomobin.files import atomic_file
from tomobin.study.storage import FIGURES, StoredRun


def write_report(run: StoredRun, folder: Path) -> None:
    """Write `report.html` and `figures/*.pdf` into `folder`."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader("tomobin.report"), autoescape=True)
    (folder / FIGURES).mkdir(parents=True, exist_ok=True)
    with atomic_file(folder / "report.html") as draft:
        draft.write_text(templates.get_template("report.html").render(r=run.results), "utf-8")
