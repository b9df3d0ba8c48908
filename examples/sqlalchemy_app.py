"""Routes tickets, and learns from people's choices in the application's own transactions.

Run it with: NBSQL_DATABASE_URL="$(nbsql db url)" python examples/sqlalchemy_app.py
"""

import os

from sqlalchemy import create_engine, func, make_url, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from nbsql import Classifier

MODEL = "routing"


class Base(DeclarativeBase):
    pass


class Ticket(Base):
    __tablename__ = "example_tickets"

    id: Mapped[int] = mapped_column(primary_key=True)
    subject: Mapped[str]
    team: Mapped[str | None]


def assign(session: Session, ticket: Ticket, team: str) -> None:
    """The ticket and what the model learns from it commit, or roll back, together."""
    ticket.team = team
    session.add(ticket)
    session.flush()
    Classifier(session.connection(), MODEL).add(ticket.subject, team, key=str(ticket.id))


def main() -> None:
    engine = create_engine(make_url(os.environ["NBSQL_DATABASE_URL"]).set(drivername="postgresql+psycopg"))
    Base.metadata.create_all(engine)

    with Session(engine) as session, session.begin():
        assign(session, Ticket(subject="refund my last invoice"), "billing")
        assign(session, Ticket(subject="cannot reset my password"), "accounts")
        session.add(Ticket(subject="a wrong invoice"))

    with Session(engine) as session:
        guess = func.nbsql.classify(Ticket.subject, MODEL)
        for subject, team in session.execute(select(Ticket.subject, guess).where(Ticket.team.is_(None))):
            print(f"{subject}: {team}")


if __name__ == "__main__":
    main()
