"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re
import runpy
import shlex
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def has_examples(page):
    return any(language in ("python", "sh") for language, _ in BLOCK.findall(page.read_text()))


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.stem)
def test_examples_run(page, command, monkeypatch):
    """Blocks run in order in one folder. A command may say how it ends with `# exits 1`."""
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for language, code in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\S+\.(toml|csv))\n", code):
            Path(named[1]).write_text(code if named[2] == "toml" else code[named.end() :])
        elif language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
        elif language == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if words := shlex.split(line, comments=True):
                    assert words[0] == "tailhedge", f"cannot run: {line}"
                    status, _, errors = command(*words[1:])
                    expected = re.search(r"#.*exits (\d)", line)
                    assert status == int(expected[1] if expected else 0), f"{line}\n{errors}"
                    assert "was not written" not in errors


@each_page
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_spec_reference_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "spec_reference.py"))
    assert tool["PAGE"].read_text() == tool["render"](), "run tools/spec_reference.py"
