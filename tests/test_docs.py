"""Runs the code that the README and the core pages show, and checks every page's links."""

import re
import sys

import pytest

from rig import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
PACKAGES = [
    "broker/hookgate_broker",
    "guards/hookgate_guards",
    "hosts/hookgate_hosts",
    "sdk/node/src",
    "sdk/python/hookgate",
]


def write_files(rig, *pages):
    """Saves each Python or TOML block, under the name in its first line."""
    for page in pages:
        text = (ROOT / page).read_text(encoding="utf-8")
        for block in re.findall(r"^```(?:python|toml)\n(.*?)^```", text, re.M | re.S):
            rig.write(re.match(r"# (\w+\.\w+)\n", block)[1], block)


def test_the_readmes_plugin_does_what_the_readme_shows(rig):
    write_files(rig, "README.md")
    rig.serve()
    [command] = re.findall(r"^hookgate emit .*", (ROOT / "README.md").read_text("utf-8"), re.M)
    result = rig.run("sh", "-c", command)
    assert result.returncode == 1
    assert "no_prod: production is off limits" in result.stdout


def test_the_plugin_pages_tests_pass(rig):
    write_files(rig, "docs/plugins.md")
    result = rig.run(sys.executable, "-m", "pytest", "-q", "test_policy.py")
    assert "4 passed" in result.stdout, result.stdout


def test_the_hosts_on_the_integration_page_run(rig):
    write_files(rig, "docs/plugins.md", "docs/integrating.md")
    broker = rig.serve()
    assert "'safeSearch': True" in rig.run(sys.executable, "host.py").stdout
    broker.wait_for("[policy] web_search: pass")
    assert rig.run(sys.executable, "embedded.py").stdout == "block drafts stay inside\n"


def test_the_config_pages_example_is_valid(rig):
    write_files(rig, "docs/plugins.md", "docs/config.md")
    result = rig.cli("check", "--config", "full.toml")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_readmes_table_has_every_page():
    table = (ROOT / "README.md").read_text("utf-8").split("## Manual")[1]
    listed = {ROOT / path for path in re.findall(r"\]\(([^)#]+)\)", table)}
    assert set(ROOT.glob("docs/**/*.md")) - listed == set()


def paths_in_the_architecture_page():
    """Each file or folder that the page names.

    A name is relative to the folder in its heading. In a table of layers, the later names in a row
    are relative to the folder that begins the row.
    """
    section = ROOT
    for line in (ROOT / "docs/architecture.md").read_text("utf-8").splitlines():
        names = re.findall(r"`([\w./-]*(?:/|\.py|\.ts|\.importlinter))`", line)
        if line.startswith("#"):
            section = ROOT / names[0] if names else ROOT
            yield section
        elif line.startswith("| `") and names and names[0].endswith("/") and section != ROOT:
            yield section / names[0]
            yield from (section / names[0] / name for name in names[1:])
        else:
            yield from (section / name for name in names)


def test_the_architecture_page_names_only_what_exists():
    paths = list(paths_in_the_architecture_page())
    assert len(paths) > 100
    assert [path for path in paths if not path.exists()] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_the_architecture_page_names_every_folder_of_a_package(package):
    folders = {path for path in (ROOT / package).iterdir() if path.is_dir()}
    folders = {folder for folder in folders if [*folder.glob("*.py"), *folder.glob("*.ts")]}
    assert folders
    assert folders - set(paths_in_the_architecture_page()) == set()
