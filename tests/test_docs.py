"""The manual's examples run, and its links lead somewhere."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[name].read_text("utf-8"), re.S)


def run_python(name, folder):
    """A page's blocks make up one script."""
    (folder / "kernels.cu").write_text("".join(blocks(name, "cuda")))
    (folder / "page.py").write_text("\n".join(blocks(name, "python")))
    runpy.run_path(str(folder / "page.py"))


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_the_examples_run(name, tmp_path, cli):
    run_python(name, tmp_path)
    for command in re.findall(r"^distgraph (.*)", "".join(blocks(name, "sh")), re.M):
        outcome = cli(*shlex.split(command))
        assert outcome.status == 0, outcome.err


def test_the_new_algorithm_runs_on_every_layer(device, tmp_path):
    run_python("contributing.md", tmp_path)


@pytest.mark.parametrize("name", PAGES)
def test_the_links_lead_somewhere(name):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", PAGES[name].read_text("utf-8")):
        target = PAGES[name].parent / (path or name)
        assert target.is_file(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in titles
            ]
