-- Models and their settings.

CREATE VIEW nbsql.models AS
  SELECT name, method, alpha, token_pattern, ngrams, stem, stopwords, keep_case, unseen, prior FROM nbsql._models;

-- PostgreSQL would pass writes to so simple a view on to the table, behind the back of the counts.
CREATE FUNCTION nbsql._refuse_model_edit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'nbsql.models is read-only'
    USING ERRCODE = 'NB003', HINT = 'Use nbsql.create_model(), nbsql.rebuild() or nbsql.drop_model().';
END $$;

CREATE TRIGGER read_only INSTEAD OF INSERT OR UPDATE OR DELETE ON nbsql.models
  FOR EACH ROW EXECUTE FUNCTION nbsql._refuse_model_edit();

CREATE FUNCTION nbsql._server_major() RETURNS int LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT current_setting('server_version_num')::int / 10000
$$;

-- Fills in the settings that are NULL, and refuses ones that cannot work.
CREATE FUNCTION nbsql._complete_settings(m nbsql._models) RETURNS nbsql._models
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  problem text;
BEGIN
  IF coalesce(octet_length(m.name), 0) NOT BETWEEN 1 AND nbsql._limit('model name') THEN
    PERFORM nbsql._refuse_size('model name', coalesce(octet_length(m.name), 0));
  END IF;
  m.unseen := coalesce(m.unseen, 'drop');
  -- Whoever asks for textbook smoothing and names no method means the textbook's.
  m.method := coalesce(
    m.method, CASE WHEN m.alpha IS NULL AND m.unseen = 'drop' THEN 'weighted' ELSE 'multinomial' END);
  m.alpha := coalesce(m.alpha, CASE m.method WHEN 'weighted' THEN 0.7 WHEN 'presence' THEN 0.06 ELSE 1 END);
  m.ngrams := coalesce(m.ngrams, CASE m.method WHEN 'weighted' THEN 2 ELSE 1 END);
  m.prior := coalesce(m.prior, CASE m.method WHEN 'complement' THEN 'uniform' ELSE 'learned' END);
  m.keep_case := coalesce(m.keep_case, false);
  m.token_pattern := nullif(m.token_pattern, '');
  m.stem := nullif(nullif(lower(m.stem), 'none'), '');
  m.stopwords := nullif(nullif(lower(m.stopwords), 'none'), '');
  m.stemmed_by := CASE WHEN coalesce(m.stem, m.stopwords) IS NOT NULL THEN nbsql._server_major() END;

  problem := CASE
    WHEN m.method NOT IN ('weighted', 'multinomial', 'complement', 'presence')
      THEN format('method must be weighted, multinomial, complement or presence, not "%s"', m.method)
    WHEN m.alpha NOT BETWEEN 1e-10 AND 1e10 THEN 'alpha must be between 1e-10 and 1e10'
    WHEN m.ngrams NOT BETWEEN 1 AND 5 THEN 'ngrams must be from 1 to 5'
    WHEN m.unseen NOT IN ('drop', 'smooth') THEN format('unseen must be drop or smooth, not "%s"', m.unseen)
    WHEN m.prior NOT IN ('learned', 'uniform') THEN format('prior must be learned or uniform, not "%s"', m.prior)
    WHEN m.method = 'weighted' AND m.unseen = 'smooth'
      THEN 'the weighted method always drops unseen terms; use the multinomial method to smooth them'
    WHEN m.keep_case AND m.stem IS NOT NULL THEN 'stemming folds letter case, so it cannot go with keep_case'
    WHEN m.stem IS NOT NULL AND nbsql._snowball(m.stem) IS NULL
      THEN format('there is no stemmer for "%s"; choose from %s', m.stem, nbsql._languages('%'))
    WHEN m.stopwords <> ALL (string_to_array(nbsql._languages('%stopwords%'), ', '))
      THEN format('there are no stop words for "%s"; choose from %s', m.stopwords, nbsql._languages('%stopwords%'))
    WHEN m.token_pattern ~ '(^|[^\\])(\\\\)*\\b'
      THEN 'in PostgreSQL''s regular expressions \b is a backspace; write \y for a word boundary'
    WHEN m.token_pattern ~ '(^|[^\\])(\\\\)*\\[1-9]' THEN 'a token pattern cannot have back references such as \1'
  END;
  IF problem IS NOT NULL THEN
    RAISE '%', problem USING ERRCODE = 'NB003';
  END IF;
  RETURN m;
END $$;

CREATE FUNCTION nbsql._languages(options_like text) RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT string_agg(left(dictname, -length('_stem')), ', ' ORDER BY dictname) FROM pg_catalog.pg_ts_dict
  WHERE dictnamespace = 'pg_catalog'::regnamespace AND dictname LIKE '%\_stem' AND dictinitoption LIKE options_like
$$;

CREATE FUNCTION nbsql._check_pattern(pattern text) RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
  PERFORM '' COLLATE nbsql._unicode ~ pattern, '' COLLATE nbsql._unicode ~ nbsql._whole_match(pattern);
EXCEPTION WHEN invalid_regular_expression THEN
  RAISE 'token pattern "%" is an %', pattern, SQLERRM USING ERRCODE = 'NB003';
END $$;

-- Returns whether the name was free.
CREATE FUNCTION nbsql._insert_model(m nbsql._models) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  m := nbsql._complete_settings(m);
  PERFORM nbsql._check_pattern(m.token_pattern);
  INSERT INTO nbsql._models
    (name, method, alpha, token_pattern, ngrams, stem, stopwords, keep_case, unseen, prior, stemmed_by)
  VALUES (m.name, m.method, m.alpha, m.token_pattern, m.ngrams, m.stem, m.stopwords, m.keep_case, m.unseen, m.prior,
          m.stemmed_by)
  ON CONFLICT (name) DO NOTHING;
  RETURN FOUND;
END $$;

CREATE FUNCTION nbsql.create_model(
  name text, method text DEFAULT NULL, alpha float8 DEFAULT NULL, token_pattern text DEFAULT NULL,
  ngrams int DEFAULT NULL, stem text DEFAULT NULL, stopwords text DEFAULT NULL, keep_case boolean DEFAULT NULL,
  unseen text DEFAULT NULL, prior text DEFAULT NULL
) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  IF NOT nbsql._insert_model(
    (NULL, name, method, alpha, token_pattern, ngrams, stem, stopwords, keep_case, unseen, prior, NULL)
  ) THEN
    RAISE 'model "%" already exists', name
      USING ERRCODE = 'NB002', HINT = 'Choose another name, or change its settings with nbsql.rebuild().';
  END IF;
END $$;

-- The model "default" can be read before its first document creates it; it then has no id.
CREATE FUNCTION nbsql._model(model text) RETURNS nbsql._models LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  m nbsql._models;
BEGIN
  SELECT * INTO m FROM nbsql._models WHERE name = model COLLATE "C";
  IF FOUND THEN
    RETURN m;
  ELSIF model = 'default' THEN
    m.name := model;
    RETURN nbsql._complete_settings(m);
  END IF;
  RAISE 'model "%" does not exist', model
    USING ERRCODE = 'NB001', HINT = 'See nbsql.models for the names. Inserting a document creates its model.';
END $$;

CREATE FUNCTION nbsql.tokens(body text, model text DEFAULT 'default') RETURNS text[]
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER AS $$
BEGIN
  RETURN nbsql._split(nbsql._tokenize(nbsql._model(model), body));
END $$;
