"""HTML into the text that a reader sees. No tree is built: that takes quadratic time where tags nest deeply."""

from html.parser import HTMLParser

_UNSEEN = {"script", "style", "template"}
_BLOCK_TAGS = """
    address article aside blockquote br caption center dd div dl dt figcaption footer form h1 h2 h3 h4 h5 h6 header hr
    img li main nav ol option p pre section table td th title tr ul
"""
_BLOCKS = frozenset(_BLOCK_TAGS.split())


def html_to_text(html: str) -> str:
    reader = _Reader()
    reader.feed(html)
    reader.close()
    lines = "".join(reader.parts).split("\n")
    return "\n".join(words for line in lines if (words := " ".join(line.split())))


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen_depth = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._pass_tag(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self._pass_tag(tag, -1)

    def handle_data(self, data: str) -> None:
        if not self._unseen_depth:
            self.parts.append(data)

    def _pass_tag(self, tag: str, step: int) -> None:
        if tag in _UNSEEN:
            self._unseen_depth = max(0, self._unseen_depth + step)
        elif tag in _BLOCKS:
            # Only blocks separate words: <b>V</b>iagra is one word.
            self.parts.append("\n")
