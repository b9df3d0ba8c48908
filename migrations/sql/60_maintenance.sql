-- Checking, rebuilding and dropping a model.

-- A model's counts from scratch, from its documents' tokens.
CREATE FUNCTION nbsql._recount(m nbsql._models) RETURNS SETOF nbsql._pending
LANGUAGE plpgsql STABLE AS $$
DECLARE
  documents refcursor;
BEGIN
  OPEN documents FOR
    SELECT model, label, 1 AS sign, _tokens AS tokens FROM nbsql.documents WHERE model = m.name ORDER BY label;
  RETURN QUERY SELECT * FROM nbsql._count_all(documents, m);
END $$;

CREATE FUNCTION nbsql._count_differences(m nbsql._models)
RETURNS TABLE (problem text, label text, item text, stored text, expected text) LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
  RETURN QUERY
  WITH recount AS MATERIALIZED (SELECT * FROM nbsql._recount(m)),
  both_sides AS (
    SELECT true AS is_stored, label, term, documents::bigint, mass, 0::bigint AS pairs
    FROM nbsql._cell_rows WHERE model_id = m.model_id
    UNION ALL
    SELECT true, label, NULL, documents, mass, pairs FROM nbsql._class_rows WHERE model_id = m.model_id
    UNION ALL
    SELECT false, label, unnest(terms), unnest(term_documents), unnest(term_masses), 0 FROM recount
    UNION ALL
    SELECT false, label, NULL, documents, mass, pairs FROM recount
  ), summed AS (
    SELECT label, term,
           ARRAY[nbsql._sum(documents * is_stored::int), nbsql._sum(mass * is_stored::int),
                 nbsql._sum(pairs * is_stored::int)] AS stored,
           ARRAY[nbsql._sum(documents * (NOT is_stored)::int), nbsql._sum(mass * (NOT is_stored)::int),
                 nbsql._sum(pairs * (NOT is_stored)::int)] AS expected
    FROM both_sides GROUP BY term, label
  )
  SELECT CASE WHEN term IS NULL THEN 'class total' ELSE 'term count' END, label, nbsql._readable(term),
         format('%s documents, mass %s', stored[1], stored[2]),
         format('%s documents, mass %s', expected[1], expected[2])
  FROM summed WHERE stored <> expected
  UNION ALL
  SELECT 'vocabulary size', NULL, NULL, stored::text, expected::text
  FROM (SELECT coalesce((SELECT vocabulary FROM nbsql._totals WHERE model_id = m.model_id), 0) AS stored,
               (SELECT count(*) FROM nbsql._terms WHERE model_id = m.model_id) AS expected) vocabulary
  WHERE stored <> expected
  UNION ALL
  SELECT 'document tokens', label, key, NULL, 'the tokens of its text' FROM nbsql.documents
  WHERE model = m.name AND coalesce(m.stemmed_by = nbsql._server_major(), true)
    AND _tokens IS DISTINCT FROM nbsql._tokenize(m, body);
END $$;

CREATE FUNCTION nbsql._table_differences(a nbsql._attachments, model text, source regclass)
RETURNS TABLE (problem text, label text, item text, stored text, expected text) LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY EXECUTE format($query$
    SELECT 'attached row', label, key, NULL, CASE WHEN gone THEN 'no document' ELSE 'the row as it is now' END
    FROM (%s) c
    $query$, nbsql._changes_query(nbsql._learned_query(a, model), nbsql._rows_query(a, source::text)));
END $$;

CREATE FUNCTION nbsql.verify(model text DEFAULT 'default')
RETURNS TABLE (problem text, label text, item text, stored text, expected text) LANGUAGE plpgsql STABLE AS $$
DECLARE
  t record;
BEGIN
  RETURN QUERY SELECT * FROM nbsql._count_differences(nbsql._model(model));
  FOR t IN SELECT * FROM nbsql._attached(model) LOOP
    IF t.lost IS NULL THEN
      RETURN QUERY SELECT * FROM nbsql._table_differences(t.a, model, t.source);
    ELSE
      RETURN QUERY SELECT 'attached column', NULL, format('%s.%I', t.source, t.lost), 'gone', 'attach the table again';
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION nbsql._clear_folded(model int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM nbsql._await_fold_lock(model, 'infinity');
  DELETE FROM nbsql._totals WHERE model_id = model;
  DELETE FROM nbsql._terms WHERE model_id = model;
  PERFORM set_config('nbsql.open_batch', '', true);
END $$;

-- Recounts a model, with any settings that are given. Writers carry on unless a setting changes.
CREATE FUNCTION nbsql.rebuild(
  model text DEFAULT 'default', method text DEFAULT NULL, alpha float8 DEFAULT NULL, token_pattern text DEFAULT NULL,
  ngrams int DEFAULT NULL, stem text DEFAULT NULL, stopwords text DEFAULT NULL, keep_case boolean DEFAULT NULL,
  unseen text DEFAULT NULL, prior text DEFAULT NULL
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  old   nbsql._models;
  m     nbsql._models;
  usual nbsql._models;
  t     record;
BEGIN
  PERFORM nbsql._require_fresh_snapshots('rebuild');
  PERFORM nbsql._await_maintenance(model);
  old := nbsql._model_for_writing((nbsql._model(model)).name);
  m := old;
  -- What was only the old method's default gives way to the new one's.
  IF method <> old.method THEN
    usual.name := old.name;
    usual.method := old.method;
    usual := nbsql._complete_settings(usual);
    m.alpha := nullif(m.alpha, usual.alpha);
    m.ngrams := nullif(m.ngrams, usual.ngrams);
    m.prior := nullif(m.prior, usual.prior);
  END IF;
  m := nbsql._complete_settings(jsonb_populate_record(m, jsonb_strip_nulls(to_jsonb(
    (NULL, NULL, method, alpha, token_pattern, ngrams, stem, stopwords, keep_case, unseen, prior, NULL)::nbsql._models
  ))));
  PERFORM nbsql._check_pattern(m.token_pattern);

  -- Tables before the model: that is the order in which their writers take locks.
  FOR t IN SELECT * FROM nbsql._attached(model) WHERE lost IS NULL LOOP
    IF EXISTS (SELECT FROM nbsql._table_differences(t.a, model, t.source)) THEN
      EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', t.source);
      PERFORM nbsql._catch_up(t.a, model, t.source);
    END IF;
  END LOOP;

  IF m IS DISTINCT FROM old THEN
    PERFORM nbsql._lock_model(m);
    UPDATE nbsql._models s
    SET (method, alpha, token_pattern, ngrams, stem, stopwords, keep_case, unseen, prior, stemmed_by) =
      (m.method, m.alpha, m.token_pattern, m.ngrams, m.stem, m.stopwords, m.keep_case, m.unseen, m.prior, m.stemmed_by)
    WHERE s.model_id = m.model_id;
    DELETE FROM nbsql._fits WHERE model_id = m.model_id;
  END IF;

  UPDATE nbsql.documents d SET _tokens = ' ' || coalesce(_tokens, '')  -- any change has the trigger tokenize again
  WHERE d.model = m.name AND _tokens IS DISTINCT FROM nbsql._tokenize(m, body);

  PERFORM nbsql._clear_folded(m.model_id);
  -- One statement, so one snapshot: the pending rows that go are those of exactly the documents that are recounted.
  WITH superseded AS (DELETE FROM nbsql._pending WHERE model_id = m.model_id)
  SELECT count(nbsql._append(counted)) INTO t FROM nbsql._recount(m) counted;
END $$;

CREATE FUNCTION nbsql.drop_model(name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  m nbsql._models;
BEGIN
  PERFORM nbsql._require_fresh_snapshots('drop_model');
  PERFORM nbsql._await_maintenance(name);
  m := nbsql._model(name);
  -- Tables first: that is the order in which their writers take locks.
  PERFORM nbsql._drop_triggers(attachment_id) FROM nbsql._attachments WHERE model_id = m.model_id;
  PERFORM nbsql._lock_model(m);
  DELETE FROM nbsql._models WHERE model_id = m.model_id;
  DELETE FROM nbsql.documents WHERE model = m.name;
  PERFORM nbsql._clear_folded(coalesce(m.model_id, 0));
  DELETE FROM nbsql._pending WHERE model_id = m.model_id;
  DELETE FROM nbsql._handovers WHERE model_id = m.model_id;
END $$;

-- What any role that may score can know about a model.
CREATE FUNCTION nbsql._status(model text) RETURNS jsonb LANGUAGE plpgsql STABLE SECURITY DEFINER AS $$
DECLARE
  m   nbsql._models := nbsql._model(model);
  fit nbsql._fits := nbsql._fit_of(m.model_id);
BEGIN
  RETURN jsonb_build_object(
    'exists', m.model_id IS NOT NULL,
    'settings', to_jsonb(m) - '{model_id, name, stemmed_by}'::text[],
    'classes', (SELECT coalesce(jsonb_object_agg(label, documents), '{}') FROM nbsql.classes c WHERE c.model = m.name),
    'tuned_documents', fit.documents,
    'tuned_labels', ARRAY(SELECT jsonb_object_keys(fit.offsets)));
END $$;

CREATE FUNCTION nbsql._vocabulary(model text) RETURNS bigint LANGUAGE sql STABLE SECURITY DEFINER AS $$
  SELECT nbsql._live_vocabulary(nbsql._live_totals((nbsql._model(model)).model_id), NULL)
$$;
