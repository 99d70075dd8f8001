"""The Markdown files lead where they say, and the index leads to every page."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
INDEX = CHECKOUT / "docs/README.md"
DOCS = sorted(CHECKOUT.glob("docs/**/*.md"))
PAGES = sorted(CHECKOUT.glob("*.md")) + DOCS


def prose_of(page):
    fenced = r"^ *(`{3,})[^`\n]*\n.*?^ *\1$"
    return re.sub(fenced, "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors_of(page):
    """As GitHub makes them. A repeated heading gets a number."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.M)
    texts = (re.sub(r"\]\(.*?\)", "", heading).lower() for heading in headings)
    slugs = Counter(re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in texts)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def links_of(page):
    """Each relative link as it is written, with its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        url = urlsplit(link)
        if not url.scheme:
            target = (page.parent / unquote(url.path)).resolve() if url.path else page
            yield link, target, url.fragment


def broken_links_of(page):
    return [
        link
        for link, target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert broken_links_of(page) == []


def test_every_page_is_in_the_index():
    listed = {target for _, target, _ in links_of(INDEX)}

    assert set(DOCS) - listed == {INDEX}


def test_a_missing_file_or_heading_is_noticed_and_code_is_not_read(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `work_dir`, again\n"
        "```sh\n# comment\n[a](fenced.md)\n```\n"
        "`[b](quoted.md)` [c](#the-work_dir-again) [`d`](gone.md) [e](page.md#comment)\n"
    )

    assert broken_links_of(page) == ["gone.md", "page.md#comment"]
