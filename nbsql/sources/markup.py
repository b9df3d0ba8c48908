"""HTML into the text that a reader sees."""

from selectolax.lexbor import LexborHTMLParser

_UNSEEN = ["script", "style", "template"]
_BLOCKS = (
    "address, article, aside, blockquote, br, caption, center, dd, div, dt, figcaption, footer, form, h1, h2, h3, h4, "
    "h5, h6, header, hr, img, li, main, nav, option, p, pre, section, table, td, th, title, tr"
)


def html_to_text(html: str) -> str:
    tree = LexborHTMLParser(html)
    tree.strip_tags(_UNSEEN)
    # Only blocks separate words: <b>V</b>iagra is one word.
    for block in tree.css(_BLOCKS):
        block.insert_before("\n")
        block.insert_after("\n")
    text = tree.root.text() if tree.root else ""
    return "\n".join(words for line in text.split("\n") if (words := " ".join(line.split())))
