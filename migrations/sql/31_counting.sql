-- Writes to nbsql.documents become signed rows in _pending, in the same statement. Each row has a key of its own, so
-- writers never wait for each other; nor do they search the counts, so SERIALIZABLE ones never conflict.

CREATE FUNCTION nbsql._tokenize_document() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  IF octet_length(NEW.label) NOT BETWEEN 1 AND nbsql._limit('label') THEN
    PERFORM nbsql._refuse_size('label', octet_length(NEW.label));
  ELSIF octet_length(NEW.key) > nbsql._limit('key') THEN
    PERFORM nbsql._refuse_size('key', octet_length(NEW.key));
  END IF;
  IF TG_OP = 'INSERT' OR (NEW.model, NEW.body, NEW._tokens) IS DISTINCT FROM (OLD.model, OLD.body, OLD._tokens) THEN
    NEW._tokens := nbsql._tokenize(nbsql._model_for_writing(NEW.model), NEW.body);
  END IF;
  RETURN NEW;
END $$;

CREATE TRIGGER tokenize BEFORE INSERT OR UPDATE OF model, key, label, body, _tokens ON nbsql.documents
  FOR EACH ROW EXECUTE FUNCTION nbsql._tokenize_document();

-- What some documents of one class add to the counts (sign 1) or take away (sign -1).
CREATE FUNCTION nbsql._count(m nbsql._models, label text, sign int, texts text[]) RETURNS nbsql._pending
LANGUAGE plpgsql STABLE AS $$
DECLARE
  counted nbsql._pending;
BEGIN
  WITH document AS MATERIALIZED (SELECT d.* FROM unnest(texts) tokens, nbsql._terms_of(m, tokens) d),
  cell AS (
    SELECT term, count(*)::int AS documents, sum(amount) AS mass
    FROM (SELECT unnest(terms) COLLATE "C" AS term, unnest(amounts) AS amount FROM document) posting
    GROUP BY term
  )
  SELECT sign * (SELECT sum(mass) FROM document), sign * (SELECT sum(pairs) FROM document),
         array_agg(term), array_agg(sign * documents), array_agg(sign * mass)
  INTO counted.mass, counted.pairs, counted.terms, counted.term_documents, counted.term_masses
  FROM cell;
  counted.model_id := m.model_id;
  counted.label := label;
  counted.documents := sign * cardinality(texts);
  RETURN counted;
END $$;

-- Counts a cursor of (model, label, sign, tokens), sorted by the first three, in pieces that fit in memory. Models
-- other than `m` are being written to, and are held.
CREATE FUNCTION nbsql._count_all(changes refcursor, m nbsql._models) RETURNS SETOF nbsql._pending
LANGUAGE plpgsql AS $$
DECLARE
  first record;
  next  record;
  texts text[];
  bytes int;
BEGIN
  FETCH changes INTO next;
  WHILE next.sign IS NOT NULL LOOP
    first := next;
    texts := '{}';
    bytes := 0;
    WHILE (next.model, next.label, next.sign) = (first.model, first.label, first.sign) AND bytes < 2000000 LOOP
      texts := texts || coalesce(next.tokens || '', '');
      bytes := bytes + coalesce(octet_length(next.tokens), 0) + 100;
      FETCH changes INTO next;
    END LOOP;
    IF m.name IS DISTINCT FROM first.model THEN
      m := nbsql._hold_model(first.model);
    END IF;
    IF m.model_id IS NOT NULL THEN  -- if not, the model is being dropped
      RETURN NEXT nbsql._count(m, first.label, first.sign, texts);
    END IF;
  END LOOP;
  CLOSE changes;
END $$;

-- The open batch is kept in a setting, as {model_id, batch_id, parts}, because settings roll back with savepoints and
-- reading one is no read of a table.
CREATE FUNCTION nbsql._append(change nbsql._pending) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  batch  bigint[] := nullif(current_setting('nbsql.open_batch', true), '');
  shards int := nullif(current_setting('nbsql.shards', true), '');
BEGIN
  IF shards > 1 THEN
    PERFORM nbsql._append_in_shards(change, shards);
    RETURN;
  END IF;
  IF batch[1] IS DISTINCT FROM change.model_id THEN
    batch := ARRAY[change.model_id, nextval('nbsql._batch_ids'), 0];
    PERFORM nbsql._queue_fold(change.model_id, batch[2], NULL);
  END IF;
  batch[3] := batch[3] + 1;
  change.batch_id := batch[2];
  change.part := batch[3];
  INSERT INTO nbsql._pending SELECT change.*;
  PERFORM set_config('nbsql.open_batch', batch::text, true);
END $$;

-- A document without tokens was inserted with triggers off, and so was never counted.
CREATE FUNCTION nbsql._count_changes() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  changes refcursor;
BEGIN
  CASE TG_OP
  WHEN 'INSERT' THEN
    OPEN changes FOR SELECT model, label, 1 AS sign, _tokens AS tokens FROM new_rows ORDER BY 1, 2;
  WHEN 'DELETE' THEN
    OPEN changes FOR
      SELECT model, label, -1 AS sign, _tokens AS tokens FROM old_rows WHERE _tokens IS NOT NULL ORDER BY 1, 2;
  WHEN 'UPDATE' THEN
    OPEN changes FOR
      SELECT model, label, sign(sum(side))::int AS sign, _tokens AS tokens
      FROM (SELECT model, key, label, _tokens, 1 AS side FROM new_rows
            UNION ALL
            SELECT model, key, label, _tokens, -1 FROM old_rows) both_sides
      WHERE _tokens IS NOT NULL GROUP BY model, key, label, _tokens HAVING sum(side) <> 0 ORDER BY 1, 2, 3;
  END CASE;
  PERFORM nbsql._append(change) FROM nbsql._count_all(changes, NULL) change;
  RETURN NULL;
END $$;

CREATE TRIGGER count_inserts AFTER INSERT ON nbsql.documents REFERENCING NEW TABLE AS new_rows
  EXECUTE FUNCTION nbsql._count_changes();
CREATE TRIGGER count_deletes AFTER DELETE ON nbsql.documents REFERENCING OLD TABLE AS old_rows
  EXECUTE FUNCTION nbsql._count_changes();
CREATE TRIGGER count_updates AFTER UPDATE ON nbsql.documents REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
  EXECUTE FUNCTION nbsql._count_changes();

CREATE FUNCTION nbsql._forget_everything() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  -- In the order that readers lock them, so that the two cannot deadlock.
  TRUNCATE nbsql._totals, nbsql._pending, nbsql._terms, nbsql._handovers;
  DELETE FROM nbsql._fits;
  PERFORM set_config('nbsql.open_batch', '', true);
  RETURN NULL;
END $$;

CREATE TRIGGER forget_everything AFTER TRUNCATE ON nbsql.documents EXECUTE FUNCTION nbsql._forget_everything();

-- A data-only restore counts its documents as they arrive, and must not load their old counts as well. It is known by
-- its empty search path, which none of our functions has.
CREATE FUNCTION nbsql._refuse_restored_counts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'restored counts would be added to those of the restored documents'
    USING ERRCODE = 'NB003', HINT = 'Restore with --disable-triggers, or ignore this and let the documents be counted.';
END $$;

CREATE TRIGGER restored_counts BEFORE INSERT ON nbsql._totals
  FOR EACH STATEMENT WHEN (current_setting('search_path') = '') EXECUTE FUNCTION nbsql._refuse_restored_counts();
CREATE TRIGGER restored_counts BEFORE INSERT ON nbsql._terms
  FOR EACH STATEMENT WHEN (current_setting('search_path') = '') EXECUTE FUNCTION nbsql._refuse_restored_counts();
CREATE TRIGGER restored_counts BEFORE INSERT ON nbsql._pending
  FOR EACH STATEMENT WHEN (current_setting('search_path') = '') EXECUTE FUNCTION nbsql._refuse_restored_counts();
