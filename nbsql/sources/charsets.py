"""Which encoding some bytes are in. chardet ranks them; what it cannot settle is refused."""

import re

lazy import chardet

from nbsql.errors import SourceError
from nbsql.sources.faults import Malformed, excerpt

BINARY = "a binary file, not text; save it as plain text first"

# Rarer ones would win short texts by chance, so they need --encoding.
_USUAL_ENCODINGS = """
    utf-8 utf-16-le utf-16-be utf-32-le utf-32-be latin-1 iso8859-2 iso8859-5 iso8859-15 mac-roman cp850
    cp866 koi8-r koi8-u cp874 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp932 euc-jp cp949 gb18030 big5
"""
WESTERN = "cp1252"
# Signs such as £ and © score alike in many code pages, so the commonest one wins a close finish.
_CLOSE_FINISH = 0.9
# Both count the bytes outside ASCII.
_FEWEST_ACCENTS = 4
_AMPLE_ACCENTS = 16
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\b\t\n\v\f\r\x1b"))


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError, ValueError:
        raise SourceError(f"unknown encoding {encoding!r}; --encoding takes names such as utf-8 and cp1252") from None


def detect_encoding(sample: bytes) -> str:
    if has_many_controls(sample):
        return _ranked_first(sample)
    if _is_utf_8(sample):
        return "utf-8"
    accents = len(sample) - len(sample.decode("ascii", "ignore"))
    if accents >= _AMPLE_ACCENTS:
        # A long run of ASCII would outweigh them.
        sample = b"\n".join(line for line in sample.splitlines() if not line.isascii())
    # chardet would take a stray NUL for UTF-16.
    encoding = _ranked_first(sample.replace(b"\0", b" "))
    if accents < _FEWEST_ACCENTS:
        for word in re.findall(rb"\w{0,12}[\x80-\xff][\w\x80-\xff]{0,12}", sample):
            found, western = (excerpt(word.decode(name, "replace")) for name in (encoding, WESTERN))
            if found != western:
                raise Malformed(
                    f"too few accents to tell its encoding: {found!r} in {encoding} is {western!r} in {WESTERN}; "
                    "pass --encoding, or save it as UTF-8"
                )
    return encoding


def has_many_controls(sample: bytes) -> bool:
    """Too many for text in an 8-bit encoding. NULs get more room, since exports pad with them."""
    controls = len(sample) - len(sample.translate(None, _CONTROL_BYTES))
    return controls > len(sample) / 5 or (controls > 3 and controls - sample.count(0) > 3 + len(sample) / 20)


def _is_utf_8(sample: bytes) -> bool:
    """Even with a stray byte, for which chardet would garble every accent. This also spares its 100 ms of loading."""
    text = sample.decode("utf-8", "ignore")
    return len(sample) - len(text.encode()) <= len(text) - len(text.encode("ascii", "ignore"))


def _ranked_first(sample: bytes) -> str:
    ranking = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(sample),
        include_encodings=_USUAL_ENCODINGS.split(),
        prefer_superset=True,
        compat_names=False,
    )
    if not (best := ranking[0]["encoding"]):
        raise Malformed(BINARY)
    close = [guess["encoding"] for guess in ranking if guess["confidence"] >= _CLOSE_FINISH * ranking[0]["confidence"]]
    return WESTERN if WESTERN in close else best
