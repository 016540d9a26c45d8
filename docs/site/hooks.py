"""Adds to the site what lies outside docs/: the README, the changelog, linked sources and the API reference."""

import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
REFERENCE = ROOT / "build/reference/html"
PAGES = {ROOT / "README.md": "index.md", ROOT / "CHANGELOG.md": "changelog.md"}
PAGES |= {page: page.name for page in DOCS.glob("*.md")}
LINK = re.compile(r"(?<=\]\()[\w./-]+(?=[)#])")
LANGUAGES = {".cu": "cuda", ".hpp": "cuda", ".cpp": "cpp", ".py": "python", ".cmake": "cmake", ".txt": "cmake"}


def site_path(target: Path) -> str:
    if target in PAGES:
        return PAGES[target]
    if target.parent == DOCS:
        return target.name
    return f"source/{target.relative_to(ROOT).as_posix().replace('/.', '/dot-')}.md"


def source_page(target: Path) -> str:
    files = sorted(path for path in target.iterdir() if path.is_file()) if target.is_dir() else [target]
    blocks = (f"## {file.name}\n\n````{LANGUAGES.get(file.suffix, '')}\n{file.read_text()}````\n" for file in files)
    return f"---\nsearch: {{exclude: true}}\n---\n# {target.relative_to(ROOT)}\n\n" + "\n".join(blocks)


def on_config(config: Any) -> None:
    """The navigation is the README's table of pages."""
    rows = re.findall(r"^\| \[(.*?)\]\((.*?\.md)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    pages = [{title: PAGES[ROOT / path]} for title, path in rows]
    config.nav = [{"Home": "index.md"}, *pages, {"API reference": "reference/index.html"}]


def on_files(files: Any, config: Any) -> None:
    linked = {(page.parent / link).resolve() for page in PAGES for link in LINK.findall(page.read_text())}
    for target in sorted(linked | PAGES.keys()):
        if target.parent != DOCS and target.exists():
            text = target.read_text() if target in PAGES else source_page(target)
            files.append(File.generated(config, site_path(target), content=text))
    for file in REFERENCE.rglob("*.*"):
        files.append(File.generated(config, f"reference/{os.path.relpath(file, REFERENCE)}", abs_src_path=str(file)))


def on_page_markdown(markdown: str, page: Any, **_others: Any) -> str:
    for origin, name in PAGES.items():
        if name == page.file.src_uri:
            return relinked(markdown, origin.parent)
    return markdown


def relinked(markdown: str, folder: Path) -> str:
    def replace(link: re.Match[str]) -> str:
        target = (folder / link[0]).resolve()
        return site_path(target) if target.exists() else link[0]

    return LINK.sub(replace, markdown)
