"""Read documents from files, and write predictions back. Nothing here knows of a database or a terminal.

Bytes pass through `streams` and `decoding`; `formats` picks a reader; the readers are in `tables`, `trees`,
`mail` and `lines`. Every import is lazy, so that classifying one text file loads none of the readers.
"""

lazy from nbsql.sources.cleaning import clean_text
lazy from nbsql.sources.document import read_document
lazy from nbsql.sources.formats import FORMATS
lazy from nbsql.sources.output import open_output
lazy from nbsql.sources.records import ReadOptions, Record
lazy from nbsql.sources.source import Source, open_source

__all__ = ["FORMATS", "ReadOptions", "Record", "Source", "clean_text", "open_output", "open_source", "read_document"]
