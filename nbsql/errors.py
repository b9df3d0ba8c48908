"""The errors that a caller can act on. Each message is one line that names the cause and the fix."""


class NbsqlError(Exception):
    """The base of every error that nbsql raises on purpose."""


class SourceError(NbsqlError):
    """A file cannot be read as documents, or written."""


class ServerError(NbsqlError):
    """The database cannot be reached, or the embedded server cannot be started."""
