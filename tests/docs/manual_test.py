"""Keeps the manual from drifting.

A block of C++, CMake or Python quotes the last source file that the page linked to. Spacing is
free, and a blank line or `// ...` may skip ahead. A `text` block quotes the compiler's refusal of
that file. In the catalogue, each message is one that the library gives, and each compile-time
message in the headers has a compile-fail case. An example in a doc comment quotes any example or
test.
"""

import os
import re
import unittest
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
LINK = re.compile(r"\]\(([^)#:]*)(?:#([^)]*))?\)")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def squeezed(text):
    return "".join(text.split())


def blocks(*languages) -> Iterator[tuple[Path, Path, str]]:
    """Each block's page, source file and text."""
    for page in PAGES:
        text = page.read_text()
        for block in BLOCK.finditer(text):
            if block[1] not in languages:
                continue
            links = [link[1] for link in LINK.finditer(BLOCK.sub("", text[: block.start()]))]
            sources = [link for link in links if re.search(r"\.(cu|[ch]pp|py|txt)$", link)]
            yield page, (page.parent / sources[-1]).resolve(), block[2]


def pieces(block):
    return re.split(r"^\s*(?://|#)? ?(?:\.\.\..*)?$", block, flags=re.MULTILINE)


def catalogue() -> Iterator[tuple[str, str]]:
    """Each quoted message, with its row's level."""
    for row in (ROOT / "docs" / "mistakes.md").read_text().splitlines():
        cells = row.split("|")[1:-1]
        if len(cells) == 4:
            for message in re.findall(r'"([^"]+)"', cells[2]):
                yield cells[1], message.replace("\\", "")


def library_text(folder="include"):
    """The headers, with string literals that span lines joined."""
    text = "".join(path.read_text() for path in (ROOT / folder).rglob("*.hpp"))
    return re.sub(r'"[\s\\]+"', "", text)


def compile_time_messages() -> set[str]:
    """Each literal that starts with "cudasafe: " or is given to CUDASAFE_REFUSE, in full."""
    text = re.sub(r"^ *//.*", "", library_text(), flags=re.MULTILINE)
    string_macro = re.compile(r'#define (CUDASAFE_\w+)[\s\\]+("[^"]*")')
    for name, literal in string_macro.findall(text):
        text = re.sub(rf"\b{name}\b", literal, string_macro.sub("", text))
    text = re.sub(r'"[\s\\]+"', "", text)
    found = re.findall(r'(?:"cudasafe: |CUDASAFE_REFUSE\([\s\\]*")([^"]+)"', text)
    # A kernel's run-time report is a format string with the same prefix.
    return {f"cudasafe: {message}" for message in found if not message.startswith("%s")}


class Pages(unittest.TestCase):
    def test_every_block_names_a_language_that_is_checked(self):
        for page in PAGES:
            for block in BLOCK.finditer(page.read_text()):
                self.assertIn(block[1], ("cpp", "cmake", "python", "text", "sh"), page.name)

    def test_code_comes_from_its_file(self):
        found = list(blocks("cpp", "cmake", "python"))
        self.assertTrue(found)
        for page, source, block in found:
            whole = squeezed(source.read_text())
            for piece in pieces(block):
                with self.subTest(page=page.name, source=source.name):
                    self.assertTrue(squeezed(piece) in whole, f"not in the file:\n{piece}")

    def test_examples_in_doc_comments_are_compiled(self):
        files = [path for folder in ("examples", "tests") for path in (ROOT / folder).rglob("*")]
        sources = [squeezed(path.read_text()) for path in files if path.suffix in (".cu", ".cpp", ".hpp")]
        for header in (ROOT / "include").rglob("*.hpp"):
            comments = "\n".join(re.findall(r"^ */// ?(.*)", header.read_text(), re.MULTILINE))
            for block in BLOCK.finditer(comments):
                wanted = [squeezed(piece) for piece in pieces(block[2])]
                with self.subTest(header=header.name):
                    found = any(all(piece in source for piece in wanted) for source in sources)
                    self.assertTrue(found, f"not in any example or test:\n{block[2]}")

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in LINK.finditer(BLOCK.sub("", page.read_text())):
                with self.subTest(page=page.name, link=link[0]):
                    target = page.parent / link[1] if link[1] else page
                    self.assertTrue(target.exists())
                    if link[2]:
                        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                        anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                        self.assertIn(link[2], anchors)

    def test_readme_lists_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f"]({page.relative_to(ROOT)})", PAGES[0].read_text())

    def test_architecture_page_names_every_header(self):
        page = (ROOT / "docs" / "architecture.md").read_text()
        layers = dict(re.findall(r"^### `(.*?)`\n(.*?)(?=^#)", page, re.MULTILINE | re.DOTALL))
        library = ROOT / "include" / "cudasafe"
        headers = list(library.glob("*/**/*.hpp"))
        self.assertTrue(headers)
        for header in headers:
            path = header.relative_to(library).as_posix()
            layer, name = re.fullmatch(r"((?:detail/)?\w+)/(.*)\.hpp", path).groups()
            with self.subTest(header=path):
                self.assertTrue(f"`{name}`" in layers.get(layer, ""), f"not listed under {layer}")

    def test_run_time_messages_are_the_librarys(self):
        text = library_text()
        for level, message in catalogue():
            if "host" in level or "device" in level or "sanitize" in level:
                with self.subTest(message=message):
                    self.assertTrue(message in text)

    def test_lint_messages_are_the_checks(self):
        checks = " ".join((ROOT / "cmake" / "cudasafe.clang-tidy").read_text().split()).replace("''", "'")
        quoted = [message for level, message in catalogue() if "lint" in level]
        self.assertTrue(quoted)
        for message in quoted:
            with self.subTest(message=message):
                self.assertTrue(message in checks)


class Messages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """Reads what cmake/refusal.cmake left for each case."""
        cls.outputs = {}
        sources = [*ROOT.glob("tests/compile_fail/*.cu"), *ROOT.glob("examples/mistakes/*.cu")]
        has_nccl = os.environ["HAS_NCCL"] == "1"
        sources += [ROOT / "tests/interop/nccl_mistakes.cu"] if has_nccl else []
        cls.untried = "" if has_nccl else library_text("include/cudasafe/interop/nccl")
        for source in sources:
            for case in re.findall(r"^#ifdef MISTAKE_(\w+)", source.read_text(), re.MULTILINE):
                name = re.sub(r"\W", "_", f"{source.relative_to(ROOT)}.{case}")
                cls.outputs[source, case] = Path(os.environ["REFUSALS"], f"{name}.txt").read_text()
        cls.first_errors = {
            key: re.search(r"(error( #\d+-D)?|fatal) *: .*", output)[0] for key, output in cls.outputs.items()
        }
        cls.quoted = [message for level, message in catalogue() if "compile" in level]

    def test_quoted_refusals_are_real(self):
        for page, source, block in blocks("text"):
            if page.name == "tutorial.md":
                continue  # tutorial_test.py runs its commands
            outputs = [squeezed(text) for (file, _), text in self.outputs.items() if file == source]
            for piece in block.split("..."):
                with self.subTest(page=page.name, piece=piece):
                    self.assertTrue(any(squeezed(piece) in output for output in outputs))

    def test_compile_time_messages_are_real(self):
        for level, message in catalogue():
            if "compile" in level and "host" not in level and "device" not in level and message not in self.untried:
                with self.subTest(message=message):
                    self.assertTrue(any(message in error for error in self.first_errors.values()))

    def test_every_compile_time_message_has_a_case(self):
        messages = {message for message in compile_time_messages() if message not in self.untried}
        self.assertTrue(messages)
        for message in sorted(messages):
            with self.subTest(message=message):
                found = any(message in error for error in self.first_errors.values())
                self.assertTrue(found, "no compile-fail case has this as its first error")

    def test_catalogue_has_every_refusal(self):
        for (source, case), error in self.first_errors.items():
            with self.subTest(source=source.name, case=case):
                self.assertTrue(any(message in error for message in self.quoted), error)


if __name__ == "__main__":
    unittest.main()
