DO $$
BEGIN
  IF current_setting('server_version_num')::int < 140000 THEN
    RAISE 'nbsql needs PostgreSQL 14 or later' USING ERRCODE = 'NB005';
  ELSIF current_setting('server_encoding') <> 'UTF8' THEN
    RAISE 'nbsql needs a UTF-8 database, and this one is %', current_setting('server_encoding')
      USING ERRCODE = 'NB005', HINT = 'Create one with CREATE DATABASE name TEMPLATE template0 ENCODING UTF8.';
  END IF;
END $$;
