"""Limits that the readers check early. The database enforces the same ones: see its limits file."""

DOCUMENT_BYTES = 16 * 2**20
LABEL_BYTES = 500
KEY_BYTES = 2000
CLASSES = 5000
