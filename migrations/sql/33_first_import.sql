-- The first import into an empty model folds on every core. Its transactions set nbsql.shards, which cuts their counts
-- into shards by term and commits them unfolded. Then _fold_now() folds the class totals, and _fold_shard() a shard on
-- each connection. Counts stay exact throughout, but scoring is slow meanwhile, so a model in use never goes this way.

CREATE FUNCTION nbsql._append_in_shards(change nbsql._pending, shards int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  batch bigint := nextval('nbsql._batch_ids');
BEGIN
  INSERT INTO nbsql._pending (model_id, batch_id, part, label, documents, mass, pairs)
  VALUES (change.model_id, batch, 0, change.label, change.documents, change.mass, change.pairs);
  INSERT INTO nbsql._pending
    (model_id, batch_id, part, shard, label, documents, mass, pairs, terms, term_documents, term_masses)
  SELECT change.model_id, batch, shard, shard, change.label, 0, 0, 0,
         array_agg(term), array_agg(documents), array_agg(mass)
  -- By their first letters, so that each shard has stretches of the index to itself.
  FROM (SELECT 1 + abs(hashtext(substr(term, 1, 3)) % shards) AS shard, *
        FROM (SELECT unnest(change.terms), unnest(change.term_documents), unnest(change.term_masses))
             cell (term, documents, mass)) cell
  GROUP BY shard;
END $$;

-- In a READ COMMITTED transaction of its own, like the next.
CREATE FUNCTION nbsql._fold_now(model text, leave_shards boolean) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  id int := (nbsql._hold_model(model)).model_id;
BEGIN
  IF id IS NOT NULL AND nbsql._wait_to_fold(model) THEN
    PERFORM nbsql._fold(id, NULL, leave_shards);
  END IF;
END $$;

CREATE FUNCTION nbsql._fold_shard(model text, wanted int) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  id     int := (nbsql._hold_model(model)).model_id;
  totals nbsql._totals;
  growth bigint;
BEGIN
  PERFORM pg_advisory_xact_lock_shared(nbsql._fold_locks(), id % 1024);
  SELECT * INTO totals FROM nbsql._totals WHERE model_id = id;
  growth := nbsql._fold_terms(totals, ARRAY(
    SELECT ctid FROM nbsql._pending WHERE model_id = id AND shard = wanted AND label = ANY (totals.labels)
    FOR UPDATE SKIP LOCKED));
  UPDATE nbsql._totals SET vocabulary = vocabulary + growth WHERE model_id = id;
END $$;
