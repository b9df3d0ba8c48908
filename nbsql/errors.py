"""The errors that a caller can act on. Each message is one line that names the cause and the fix."""


class NbsqlError(Exception):
    """The base of every error that nbsql raises on purpose."""


class SourceError(NbsqlError):
    """A file cannot be read as documents, or written."""


class ServerError(NbsqlError):
    """The database cannot be reached, or the embedded server cannot be started."""


class SchemaError(NbsqlError):
    """The database's nbsql schema is not the one that this package works with."""


class UnknownModelError(NbsqlError):
    """No model has this name."""


class UntrainedModelError(NbsqlError):
    """The model has no documents."""


class DatabaseError(NbsqlError):
    """PostgreSQL refused a statement. docs/sql.md lists the SQLSTATEs that are nbsql's own."""

    def __init__(self, message: str, sqlstate: str | None) -> None:
        super().__init__(message)
        self.sqlstate = sqlstate
