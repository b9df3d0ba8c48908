#!/usr/bin/env bash
# Applies the schema when docker-compose.yml first creates its database. The image has no Python, so this runs the
# schema's files itself; a test checks that the result is what `nbsql db upgrade` makes.
set -euo pipefail
export LC_ALL=C # the image's own locale sorts the files in another order

revisions=("$NBSQL_MIGRATIONS"/versions/*.py)
newest=$(basename "${revisions[@]: -1}")

{
  echo "CREATE SCHEMA nbsql;"
  echo "CREATE TABLE nbsql.alembic_version (version_num varchar(32) CONSTRAINT alembic_version_pkc PRIMARY KEY);"
  cat "$NBSQL_MIGRATIONS"/sql/*.sql
  echo "INSERT INTO nbsql.alembic_version VALUES ('${newest%%_*}');"
} | psql --quiet --no-psqlrc --single-transaction --set ON_ERROR_STOP=1 --file - \
  --username "$POSTGRES_USER" --dbname "$POSTGRES_DB"
