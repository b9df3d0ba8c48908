"""A mail message as a document: its decoded subject, sender and text."""

import codecs
import email
import email.policy
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message

from nbsql.sources.cleaning import clean_text
from nbsql.sources.decoding import encoding_of
from nbsql.sources.faults import Malformed, excerpt
lazy from nbsql.sources.markup import html_to_text

_LONGEST_HEADER = 10_000


class Mail:
    def __init__(self, data: bytes) -> None:
        try:
            # The default, older policy leaves headers unparsed: it is faster, and spam's broken ones cannot stop it.
            self._message = email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip())
            parts = (self.header("subject"), self.header("from"), *_texts(self._message))
        except (RecursionError, ValueError) as error:
            raise Malformed(f"cannot be decoded as mail ({excerpt(str(error))})") from None
        self.text = "\n".join(stripped for part in parts if (stripped := part.strip()))

    def header(self, name: str) -> str:
        raw = next((value for key, value in self._message.raw_items() if key.lower() == name.lower()), "")
        value = " ".join(_decode(raw[:_LONGEST_HEADER].encode("ascii", "surrogateescape"), None).split())
        if "=?" in value:
            # Read as a subject, which is free text, so that a malformed address is kept as it is.
            value = str(email.policy.default.header_factory("subject", value))
        return clean_text(value)


def _texts(part: Message) -> Iterator[str]:
    if part.is_multipart():
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        if part.get_content_subtype() == "alternative":
            # They say the same thing, and the first is the plainest.
            versions = ("\n".join(_texts(child)) for child in children)
            yield next((version for version in versions if version.strip()), "")
        else:
            for child in children:
                if child.get_content_disposition() != "attachment":
                    yield from _texts(child)
    # A multipart whose boundary is missing still has words in it.
    elif part.get_content_maintype() in ("text", "multipart"):
        payload = part.get_payload(decode=True)
        text = _decode(payload, part.get_content_charset()) if isinstance(payload, bytes) else ""
        yield html_to_text(clean_text(text)) if part.get_content_subtype() == "html" else text


def _decode(data: bytes, charset: str | None) -> str:
    """Mail often declares no charset, or a wrong one, and its recipient cannot correct that."""
    with suppress(LookupError, ValueError):
        # As in browsers, Latin-1 means its Windows superset.
        return data.decode("cp1252" if charset == "iso-8859-1" else charset or "ascii")
    return data.decode(encoding_of(data) or "latin-1", "replace")
