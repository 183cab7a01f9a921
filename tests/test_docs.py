"""The manual's commands run, its links lead somewhere, and its option reference is current."""

import re
import shlex
import sys

import pytest

from commands import CATSPLIT, ROOT, run
from outputs import manifest_of


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


@pytest.fixture
def checkout(tmp_path):
    for name in ("app", "examples", "spark-submit.sh"):
        (tmp_path / name).symlink_to(ROOT / name)
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/quickstart-zh.md"])
def test_the_first_commands_run(page, checkout):
    installed = f'catsplit() {{ {shlex.join(CATSPLIT)} "$@"; }}'
    run(["bash", "-ec", "\n".join([installed, *blocks(page, "sh")])], cwd=checkout)
    assert manifest_of(checkout / "out")["rows"]["rejected"] == 3
    assert (checkout / "out/cid=1623/part-00000.txt").read_text().count("\n") == 4
    assert "女装" in (checkout / "report.html").read_text()


def test_the_python_example_runs(checkout):
    (script,) = blocks("docs/python.md", "python")
    done = run([sys.executable, "-c", script], cwd=checkout, env={"PYTHONPATH": "app"})
    assert done.stdout.decode().startswith("13 rows in 5 categories\n{'雨伞': 2")


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], page.name


@pytest.mark.skipif(sys.version_info < (3, 14), reason="an older argparse lays out its help differently")
def test_the_option_reference_is_current():
    written = run([sys.executable, ROOT / "scripts/write_options.py"]).stdout.decode()
    assert written == (ROOT / "docs/options.md").read_text()
