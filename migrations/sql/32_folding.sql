-- At commit, a writer moves its model's pending rows into _totals and _terms, unless someone else is doing so. Readers
-- add both, so a fold changes no answer: skipping one is always safe, and the next writer catches up.
--
-- A search by a SERIALIZABLE transaction leaves a predicate lock, which can fail it or others. So the fold only
-- upserts, and reads by ctid the rows that it has just written; neither takes such a lock.

-- Advisory locks, in the range 'nb' x 65536: slot 0 is the right to fold, the others guard rows of _handovers.
CREATE FUNCTION nbsql._fold_locks() RETURNS int LANGUAGE sql IMMUTABLE AS $$ SELECT x'6e620000'::int $$;

CREATE FUNCTION nbsql._try_lock(model_id int, slot int) RETURNS boolean LANGUAGE sql AS $$
  SELECT pg_try_advisory_xact_lock(nbsql._fold_locks() + slot, model_id % 1024)
$$;

CREATE FUNCTION nbsql._hand_over(model int, batch bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  FOR try IN 1 .. 1000 LOOP
    BEGIN
      CONTINUE WHEN NOT nbsql._try_lock(model, try);
      INSERT INTO nbsql._handovers AS h VALUES (model, try, ARRAY[batch])
      ON CONFLICT (model_id, slot) DO UPDATE SET batch_ids = h.batch_ids || batch;
      RETURN;
    EXCEPTION WHEN serialization_failure THEN
      NULL;  -- filled since our snapshot
    END;
  END LOOP;
END $$;

-- Empties the slots that we can see. Writers fill the first that they can, so a few free ones in a row mark the end.
CREATE FUNCTION nbsql._take_handovers(model int, INOUT span int, OUT batches bigint[]) LANGUAGE plpgsql AS $$
DECLARE
  last  int := span + 3;
  try   int := 0;
  place tid;
  found bigint[];
BEGIN
  span := 0;
  WHILE try < last LOOP
    try := try + 1;
    BEGIN
      IF nbsql._try_lock(model, try) THEN
        INSERT INTO nbsql._handovers AS h VALUES (model, try, '{}')
        ON CONFLICT (model_id, slot) DO UPDATE SET batch_ids = h.batch_ids RETURNING ctid, batch_ids INTO place, found;
        IF found = '{}' THEN
          RAISE no_data_found;  -- undoes the probe and frees the slot at once
        END IF;
        DELETE FROM nbsql._handovers WHERE ctid = place;
        batches := batches || found;
      END IF;
    EXCEPTION
      WHEN no_data_found THEN CONTINUE;
      WHEN serialization_failure THEN NULL;
    END;
    span := try;
    last := greatest(last, try + 3);
  END LOOP;
END $$;

-- Where a batch's rows are. The probe past its last part leaves a row with no label, which the fold deletes too.
CREATE FUNCTION nbsql._find_batch(model int, batch bigint) RETURNS SETOF tid LANGUAGE plpgsql AS $$
DECLARE
  next_part int := 0;
  place     tid;
  existed   boolean := true;
BEGIN
  WHILE existed LOOP
    next_part := next_part + 1;
    INSERT INTO nbsql._pending AS p (model_id, batch_id, part) VALUES (model, batch, next_part)
    ON CONFLICT (model_id, batch_id, part) DO UPDATE SET documents = p.documents
    RETURNING ctid, label IS NOT NULL INTO place, existed;
    RETURN NEXT place;
  END LOOP;
END $$;

-- The sum of some pending rows' cells, as rows of _terms.
CREATE FUNCTION nbsql._summed_terms(model int, labels text[], taken tid[]) RETURNS SETOF nbsql._terms
LANGUAGE sql STABLE AS $$
  WITH cell AS (
    SELECT term, class_id, sum(documents)::int AS documents, nbsql._sum(mass) AS mass
    FROM (SELECT class_id, unnest(terms) AS term, unnest(term_documents) AS documents, unnest(term_masses) AS mass
          FROM (SELECT array_position(labels, label) AS class_id, *
                FROM nbsql._pending WHERE ctid = ANY (taken) OFFSET 0) part) c
    GROUP BY term, class_id HAVING sum(documents) <> 0 OR nbsql._sum(mass) <> 0
  ), by_term AS (
    SELECT term, array_agg(class_id) AS classes, array_agg(documents) AS documents, array_agg(mass) AS masses
    FROM cell GROUP BY term
  )
  SELECT lone_mass::int, lone_documents::smallint, lone_class::smallint, model, term, s.classes, s.documents, s.masses
  FROM by_term b, nbsql._stored_form((b.classes, b.documents, b.masses)) s
$$;

-- Moves some pending rows' cells into _terms and deletes the rows. Returns by how many rows _terms grew.
CREATE FUNCTION nbsql._fold_terms(totals nbsql._totals, taken tid[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  added   bigint;
  emptied tid[];
BEGIN
  IF totals.vocabulary = 0 THEN  -- a plain insert takes half the time
    BEGIN
      INSERT INTO nbsql._terms SELECT * FROM nbsql._summed_terms(totals.model_id, totals.labels, taken);
      GET DIAGNOSTICS added = ROW_COUNT;
    EXCEPTION WHEN unique_violation THEN
      NULL;  -- another import was first
    END;
  END IF;
  IF added IS NULL THEN
    WITH stored AS (
      INSERT INTO nbsql._terms AS t SELECT * FROM nbsql._summed_terms(totals.model_id, totals.labels, taken)
      ON CONFLICT (model_id, term) DO UPDATE SET (lone_class, lone_documents, lone_mass, classes, documents, masses) = (
        SELECT s.*
        FROM (SELECT nbsql._add_cells(nbsql._cells_of(t), nbsql._cells_of(excluded)) AS cells OFFSET 0) sum,
             nbsql._stored_form(sum.cells) s)
      RETURNING ctid, xmax = 0 AS is_new, cardinality(classes) = 0 AS is_empty
    )
    SELECT count(*) FILTER (WHERE is_new), array_agg(ctid) FILTER (WHERE is_empty) INTO added, emptied FROM stored;
  END IF;

  IF emptied IS NOT NULL THEN
    DELETE FROM nbsql._terms WHERE ctid = ANY (emptied);
  END IF;
  DELETE FROM nbsql._pending WHERE ctid = ANY (taken);
  RETURN added - coalesce(cardinality(emptied), 0);
END $$;

-- The caller holds the right to fold.
CREATE FUNCTION nbsql._fold(model int, own_batch bigint, leave_shards boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  may_search boolean := current_setting('transaction_isolation') <> 'serializable';
  totals     nbsql._totals;
  batches    bigint[];
  taken      tid[];
  change     record;
BEGIN
  -- Raises serialization_failure if anyone has folded since our snapshot.
  INSERT INTO nbsql._totals AS t (model_id) VALUES (model)
  ON CONFLICT (model_id) DO UPDATE SET vocabulary = t.vocabulary RETURNING * INTO totals;

  IF may_search THEN
    DELETE FROM nbsql._handovers WHERE model_id = model AND nbsql._try_lock(model, slot);
    taken := ARRAY(SELECT ctid FROM nbsql._pending WHERE model_id = model AND (shard IS NULL OR NOT leave_shards));
  ELSE
    SELECT * INTO totals.handover_span, batches FROM nbsql._take_handovers(model, totals.handover_span);
    taken := ARRAY(SELECT nbsql._find_batch(model, batch) FROM unnest(batches || own_batch) batch);
  END IF;

  FOR change IN
    SELECT label, nbsql._sum(documents) AS documents, nbsql._sum(mass) AS mass, nbsql._sum(pairs) AS pairs
    FROM nbsql._pending WHERE ctid = ANY (taken) AND label IS NOT NULL GROUP BY label
  LOOP
    totals := nbsql._add_to_class(totals, change.label, change.documents, change.mass, change.pairs);
  END LOOP;

  totals.vocabulary := totals.vocabulary + nbsql._fold_terms(totals, taken);

  -- Only when nothing was left pending is a class without documents sure to have no cells.
  IF may_search AND NOT leave_shards THEN
    FOR at IN 1 .. cardinality(totals.labels) * (0 = ANY (totals.documents))::int LOOP
      totals.labels[at] := CASE WHEN totals.documents[at] <> 0 THEN totals.labels[at] END;
    END LOOP;
  END IF;
  INSERT INTO nbsql._totals (model_id) VALUES (model)
  ON CONFLICT (model_id) DO UPDATE SET (vocabulary, labels, documents, masses, pairs, handover_span) =
    (totals.vocabulary, totals.labels, totals.documents, totals.masses, totals.pairs, totals.handover_span);
END $$;

-- Polling, unlike waiting on the lock, can never be part of a deadlock.
CREATE FUNCTION nbsql._await_fold_lock(model int, deadline timestamptz) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  WHILE NOT nbsql._try_lock(model, 0) LOOP
    IF clock_timestamp() >= deadline THEN
      RETURN false;
    END IF;
    PERFORM pg_sleep(0.001);
  END LOOP;
  RETURN true;
END $$;

CREATE FUNCTION nbsql._queue_fold(model int, batch bigint, deferred_at timestamptz) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  place tid;
BEGIN
  SET CONSTRAINTS nbsql.fold_at_commit DEFERRED;
  INSERT INTO nbsql._commit_queue VALUES (batch, model, deferred_at) RETURNING ctid INTO place;
  DELETE FROM nbsql._commit_queue WHERE ctid = place;
END $$;

CREATE FUNCTION nbsql._fold_at_commit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  folded boolean := false;
BEGIN
  IF current_setting('transaction_read_only')::boolean THEN  -- set after the write
    RETURN NULL;
  END IF;
  -- SET CONSTRAINTS ALL IMMEDIATE fires this too, and that transaction might then sit idle on the lock. Only a commit
  -- also fires what we defer again within the same statement, after the user's own deferred triggers.
  IF NEW.deferred_at IS DISTINCT FROM statement_timestamp() THEN
    PERFORM nbsql._queue_fold(NEW.model_id, NEW.batch_id, statement_timestamp());
    RETURN NULL;
  END IF;
  PERFORM set_config('nbsql.open_batch', '', true);
  -- This transaction may have dropped the model, unless it is SERIALIZABLE.
  IF current_setting('transaction_isolation') <> 'serializable' THEN
    PERFORM FROM nbsql._models WHERE model_id = NEW.model_id;
    IF NOT FOUND THEN
      RETURN NULL;
    END IF;
  END IF;

  BEGIN
    -- The short wait keeps writers from outrunning the fold, which would slow scoring down.
    IF nbsql._await_fold_lock(NEW.model_id, statement_timestamp() + interval '25 ms') THEN
      PERFORM nbsql._fold(NEW.model_id, NEW.batch_id, leave_shards => false);
      folded := true;
    END IF;
  EXCEPTION
    WHEN serialization_failure OR lock_not_available THEN NULL;
    WHEN OTHERS THEN RAISE WARNING 'nbsql left some counts pending, which slows scoring: %', SQLERRM;
  END;
  IF NOT folded THEN
    PERFORM nbsql._hand_over(NEW.model_id, NEW.batch_id);
  END IF;
  RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER fold_at_commit AFTER INSERT ON nbsql._commit_queue DEFERRABLE INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION nbsql._fold_at_commit();

-- Raises serialization_failure if a write to the model was committed since our snapshot. Each one changes the totals
-- or a slot of _handovers, and an upsert fails on a row that it cannot see.
CREATE FUNCTION nbsql._require_latest_counts(model int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  BEGIN
    INSERT INTO nbsql._handovers SELECT model, generate_series(1, 1000), '{}' ON CONFLICT DO NOTHING;
    RAISE no_data_found;  -- undoes the probe
  EXCEPTION WHEN no_data_found THEN NULL;
  END;
  BEGIN
    INSERT INTO nbsql._totals (model_id) VALUES (model) ON CONFLICT DO NOTHING;
    RAISE no_data_found;
  EXCEPTION WHEN no_data_found THEN NULL;
  END;
END $$;

-- For a bulk writer, just before its commit: waits its turn, so that it leaves no large backlog to readers.
CREATE FUNCTION nbsql._wait_to_fold(model text) RETURNS boolean LANGUAGE sql SECURITY DEFINER AS $$
  SELECT nbsql._await_fold_lock(model_id, clock_timestamp() + interval '1 minute')
  FROM nbsql._models WHERE name = model COLLATE "C"
$$;
