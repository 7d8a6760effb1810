"""What the manual points to exists."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "NOTICES.md", *sorted((ROOT / "docs").rglob("*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def broken_links(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@each_page
def test_links_and_anchors_resolve(page):
    assert not list(broken_links(page))


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A site's `key`\n[a](#a-sites-key) [b](page.md#key) [c](gone.md)\n```\n# key\n```\n")
    assert list(broken_links(page)) == ["page.md#key", "gone.md"]


@each_page
def test_named_paths_exist(page):
    paths = re.findall(r"`((?:benchmarks|deploy|examples|proto|scripts|services|shared|tests)/[\w./-]*)`", prose(page))
    assert not [path for path in paths if not (ROOT / path).exists()]


def test_the_readme_lists_every_page():
    assert {ROOT / link.partition("#")[0] for link in links(PAGES[0])} >= set(PAGES[1:])
