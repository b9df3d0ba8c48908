-- Limits on what is stored. An index entry holds about 2,700 bytes, which bounds names, keys and terms.

CREATE FUNCTION nbsql._limit(what text) RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE what
    WHEN 'body' THEN 16 * 1024 * 1024
    WHEN 'key' THEN 2000
    WHEN 'label' THEN 500
    WHEN 'model name' THEN 200
    WHEN 'classes' THEN 5000
    WHEN 'remembered keys' THEN 1000  -- of one statement's writes to an attached table
  END
$$;

CREATE FUNCTION nbsql._refuse_size(what text, bytes int) RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  IF bytes = 0 THEN
    RAISE 'a % cannot be empty', what USING ERRCODE = 'NB004';
  END IF;
  RAISE 'a % of % bytes is over the limit of %', what, bytes, nbsql._limit(what)
    USING ERRCODE = 'NB004', HINT = 'Shorten it.';
END $$;
