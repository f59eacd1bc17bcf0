import pytest
from markdown_it import MarkdownIt

from assay.core.markdown import inert


def shown(markdown: str) -> str:
    return MarkdownIt("commonmark", {"html": True}).render(inert(markdown))


def test_code_and_lists_are_laid_out():
    page = shown(
        "The **slice** in `f(x)`:\n\n```python\nif x < 1:\n    return x[1:]\n```\n1. drops one\n2. sums\n"
    )
    assert "<strong>slice</strong> in <code>f(x)</code>" in page
    assert "if x &lt; 1:\n    return x[1:]\n</code></pre>" in page
    assert "<ol>\n<li>drops one</li>\n<li>sums</li>" in page


@pytest.mark.parametrize(
    "markdown",
    [
        "[a](command:assay.accept) ![b](https://example.invalid/b.png) <https://example.invalid>",
        "- <img src=x>\n# <a href=x>",
        "**[a](b)** ``<img src=x>` \\`<img src=x>`",
        "`a\n<img src=x>`",
        "````\n```\n````\n<img src=x>",
        "```\n<img src=x>",
        "[a]: https://example.invalid\n\n[a]",
    ],
)
def test_nothing_in_it_links_or_loads(markdown):
    assert "<a" not in shown(markdown) and "<img" not in shown(markdown)
