"""The records of one file that is part of a folder, an archive or a list."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

from nbsql.errors import SourceError
from nbsql.sources.document import document_text
from nbsql.sources.faults import Malformed, describe_fault
from nbsql.sources.formats import format_of_bytes
from nbsql.sources.records import Record, Request, bad_record, make_record
from nbsql.sources.streams import Stream
lazy from nbsql.sources.mail.mbox import messages

type Opener = Callable[[ExitStack], Stream]


def member_records(
    opener: Opener, place: str, path: str, cells: list[str], label: str, request: Request
) -> Iterator[Record]:
    """One record, or one for each message of a mailbox."""
    key = path if request.options.key_column else None
    try:
        with ExitStack() as resources:
            stream = opener(resources)
            if format_of_bytes(stream) != "mbox":
                yield make_record(place, cells, document_text(stream, request.options.encoding), label, key)
                return
            for number, mail in enumerate(messages(stream), 1):
                which = f", message {number}" if number > 1 else ""
                if isinstance(mail, Malformed):
                    yield bad_record(place + which, cells, mail)
                else:
                    yield make_record(place + which, cells, mail.text, label, key and key + which)
    except Malformed as cause:
        yield bad_record(place, cells, cause)
    except SourceError:
        raise
    except Exception as error:  # Each decompressor has its own class.
        yield bad_record(place, cells, describe_fault(error))
