"""The manual's pages, and their fenced blocks."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    text: str
    name: str  # the last `code` before it, which says what a TOML or JSON block is


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks_of(page):
    text = text_of(page)
    fences = list(FENCE.finditer(text))
    assert 2 * len(fences) == len(re.findall("```|~~~", text)), f"{page} has a fence that is not ```LANGUAGE"
    names = (["", *re.findall(r"`([^`\n]+)`", FENCE.sub("", text[: fence.start()]))][-1] for fence in fences)
    return [Block(page, fence[2], fence[3], name) for fence, name in zip(fences, names, strict=True)]
