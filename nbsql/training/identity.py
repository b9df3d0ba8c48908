"""Which document is which: one without a key is known by its text."""

import hashlib

# What may surround a text without making it another one, such as a file's last newline.
SPACES = " \t\r\n"
DIGEST_BYTES = 12


def digest(text: str) -> bytes:
    return hashlib.sha256(text.strip(SPACES).encode()).digest()[:DIGEST_BYTES]


def text_key(text_digest: bytes, repeat: int) -> str:
    return f"{text_digest.hex()}-{repeat}"
