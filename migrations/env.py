"""Alembic only writes the SQL. nbsql.database.schema prints it or runs it, so both are the same script."""

from alembic import context

context.configure(
    dialect_name="postgresql",
    dialect_opts={"paramstyle": "named"},
    transactional_ddl=False,
    # Inside our own schema, where it cannot meet the application's version table.
    version_table_schema="nbsql",
)
context.run_migrations()
