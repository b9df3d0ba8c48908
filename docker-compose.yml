# POSTGRES_PASSWORD=<your own> docker compose up --wait
# Then: NBSQL_DATABASE_URL=postgresql://nbsql:<your own>@127.0.0.1/nbsql
services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: nbsql
      POSTGRES_DB: nbsql
      # There is no default: the image refuses to create a database without a password.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
      NBSQL_MIGRATIONS: /nbsql/migrations
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB, -c, jit=off]
    shm_size: 256mb
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    volumes:
      - data:/var/lib/postgresql
      - ./migrations:/nbsql/migrations:ro
      - ./scripts/docker-init.sh:/docker-entrypoint-initdb.d/nbsql.sh:ro
    healthcheck:
      # Over TCP, which the image opens only once the schema is in.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nbsql, --dbname=nbsql]
      interval: 2s
      timeout: 3s
      retries: 30

volumes:
  data:
