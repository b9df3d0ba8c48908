-- How writers keep a model's settings from changing under them, and how maintenance gets a model to itself.

-- Writers share this advisory lock, and whoever drops a model or changes its settings takes it alone. Unlike a row lock
-- it is fair, so steady traffic cannot starve them. Models share 1,024 numbers so that one transaction cannot fill the
-- server's lock table.
CREATE FUNCTION nbsql._settings_lock(model_id int) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
  SELECT x'6e6273716c000000'::bigint + model_id % 1024
$$;

-- One rebuild or drop of a model at a time: two that both waited to be its only writer would deadlock.
CREATE FUNCTION nbsql._await_maintenance(model text) RETURNS void LANGUAGE sql AS $$
  SELECT pg_advisory_xact_lock(nbsql._settings_lock((nbsql._model(model)).model_id) + 1024)
$$;

-- Carries a value out of a statement that is to be undone.
CREATE FUNCTION nbsql._throw(place tid) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RAISE no_data_found USING MESSAGE = place;
END $$;

-- Where a model's row is, or NULL. A search would leave a predicate lock on a page of the index, and then whoever
-- created another model could fail a SERIALIZABLE writer. An upsert leaves none, and the session remembers its answer.
CREATE FUNCTION nbsql._locate_model(model text) RETURNS tid LANGUAGE plpgsql AS $$
DECLARE
  place tid := nullif(current_setting('nbsql.model_place', true), '');
  probe nbsql._models;
BEGIN
  IF (SELECT name FROM nbsql._models WHERE ctid = place) = model COLLATE "C" THEN
    RETURN place;
  END IF;
  probe.model_id := 0;
  probe.name := model;
  BEGIN
    INSERT INTO nbsql._models AS m OVERRIDING SYSTEM VALUE SELECT * FROM nbsql._complete_settings(probe)
    ON CONFLICT (name) DO UPDATE SET alpha = m.alpha WHERE nbsql._throw(m.ctid);
    RAISE no_data_found USING MESSAGE = '';
  EXCEPTION
    WHEN no_data_found THEN place := nullif(SQLERRM, '');
    WHEN serialization_failure THEN  -- tuned since our snapshot, whose version of the row only a search finds
      place := (SELECT ctid FROM nbsql._models WHERE name = model COLLATE "C");
  END;
  PERFORM set_config('nbsql.model_place', place::text, false);
  RETURN place;
END $$;

-- Keeps a model's settings as they are until commit; NULL if there is no such model. The row lock is what tells an old
-- snapshot that they have changed.
CREATE FUNCTION nbsql._hold_model(model text) RETURNS nbsql._models LANGUAGE plpgsql AS $$
DECLARE
  m     nbsql._models;
  place tid;
BEGIN
  IF current_setting('transaction_isolation') = 'serializable' THEN
    place := nbsql._locate_model(model);
    SELECT * INTO m FROM nbsql._models
    WHERE ctid = place AND pg_advisory_xact_lock_shared(nbsql._settings_lock(model_id)) IS NOT NULL
    FOR KEY SHARE;
  ELSE
    SELECT * INTO m FROM nbsql._models
    WHERE name = model COLLATE "C" AND pg_advisory_xact_lock_shared(nbsql._settings_lock(model_id)) IS NOT NULL
    FOR KEY SHARE;
  END IF;
  RETURN m;
END $$;

-- The same, but creates the model if need be.
CREATE FUNCTION nbsql._model_for_writing(model text) RETURNS nbsql._models LANGUAGE plpgsql AS $$
DECLARE
  m nbsql._models;
BEGIN
  LOOP
    m := nbsql._hold_model(model);
    EXIT WHEN m.model_id IS NOT NULL;
    m.name := model;
    PERFORM nbsql._insert_model(m);
  END LOOP;
  RETURN m;
END $$;

-- Waits for the model's writers and keeps new ones out until commit.
CREATE FUNCTION nbsql._lock_model(m nbsql._models) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  LOOP
    BEGIN
      PERFORM pg_advisory_xact_lock(nbsql._settings_lock(m.model_id));
      PERFORM FROM nbsql._models WHERE model_id = m.model_id FOR UPDATE;
      PERFORM FROM nbsql.documents WHERE model = m.name FOR UPDATE NOWAIT;
      RETURN;
    EXCEPTION WHEN lock_not_available THEN
      IF current_setting('lock_timeout') <> '0' THEN
        RAISE;
      END IF;
      -- A writer has locked a document and may be about to wait for us. Letting go of everything avoids the deadlock.
      PERFORM pg_sleep(0.01);
    END;
  END LOOP;
END $$;

CREATE FUNCTION nbsql._require_fresh_snapshots(action text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
    RAISE '% has to see every committed row, which this transaction cannot', action
      USING ERRCODE = 'NB007', HINT = 'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.';
  END IF;
END $$;
