-- Training from a table that the user already has.

-- Its arguments are the attachment's id and the model's name.
CREATE FUNCTION nbsql._follow_table() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  root     regclass := coalesce(pg_partition_root(TG_RELID), TG_RELID);
  a        nbsql._attachments;
  followed record;
  before   text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($1).*)' ELSE 'old_rows' END;
  after    text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($2).*)' ELSE 'new_rows' END;
  setting  text := 'nbsql.last_write_' || TG_ARGV[0];
  last     float8[] := nullif(current_setting(setting, true), '');  -- {statement's start, trigger depth}
  started  float8 := extract(epoch FROM statement_timestamp());
  watched  text;
  changed  boolean;
  is_stale boolean;
  gone     tid[];
BEGIN
  SELECT * INTO a FROM nbsql._attachments WHERE attachment_id = TG_ARGV[0]::int AND key_columns IS NOT NULL;
  IF NOT FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
    RAISE 'table % was attached after this transaction began', root USING ERRCODE = 'serialization_failure';
  END IF;
  -- A partition keeps its triggers when it is detached.
  IF NOT FOUND OR NOT EXISTS (
    SELECT FROM pg_trigger
    WHERE tgrelid IN (root, TG_RELID) AND tgname = nbsql._trigger_name(a.attachment_id, 'truncate')
  ) THEN
    RETURN NULL;
  END IF;
  followed := nbsql._follow_renames(a, root);
  IF followed.lost IS NOT NULL THEN
    RAISE WARNING 'nbsql is not learning from %: its column "%" is gone', root, followed.lost
      USING HINT = 'Call nbsql.attach() with the columns that it has now, or nbsql.detach().';
    RETURN NULL;
  END IF;
  a := followed.a;

  IF TG_OP = 'UPDATE' AND TG_LEVEL = 'STATEMENT' THEN
    watched := nbsql._column_list(
      a.key_columns || a.body_columns || a.label_column || a.confirmed_column, 'nbsql._text(%I) COLLATE "C"');
    EXECUTE format('SELECT EXISTS (SELECT %1$s FROM new_rows EXCEPT SELECT %1$s FROM old_rows)', watched) INTO changed;
    IF NOT changed THEN
      RETURN NULL;
    END IF;
  END IF;

  CASE TG_OP
    WHEN 'INSERT' THEN before := format('(SELECT * FROM %s r WHERE false)', after);
    WHEN 'DELETE' THEN after := format('(SELECT * FROM %s r WHERE false)', before);
    WHEN 'TRUNCATE' THEN
      before := format('ONLY %s', TG_RELID::regclass);
      after := format('(SELECT * FROM %s WHERE false)', before);
    ELSE NULL;
  END CASE;

  -- A later write may have reached us first: by one of the user's triggers, a function or another part of a WITH. Then
  -- the rows at hand are out of date. SERIALIZABLE writers pay for a search, so only a deeper trigger counts for them.
  is_stale := last[1] = started AND (last[2] > pg_trigger_depth()
    OR TG_LEVEL = 'STATEMENT' AND current_setting('transaction_isolation') <> 'serializable');
  IF (last[1] = started AND last[2] >= pg_trigger_depth()) IS NOT TRUE THEN
    PERFORM set_config(setting, ARRAY[started, pg_trigger_depth()]::text, true);
  END IF;
  -- Under a deferrable key, another row may have this one's key for now.
  IF (is_stale OR EXISTS (SELECT FROM pg_index WHERE indrelid = root AND indisprimary AND NOT indimmediate))
    AND TG_OP <> 'TRUNCATE' AND has_table_privilege(root, 'SELECT') AND NOT row_security_active(root)
  THEN
    after := format($rows$(
      SELECT * FROM %1$s t
      WHERE EXISTS (SELECT FROM (SELECT %2$s FROM %3$s b UNION ALL SELECT %2$s FROM %4$s a) k WHERE %5$s)
      )$rows$, root, nbsql._column_list(a.key_columns, '%I'), before, after, nbsql._same_key(a, root));
  END IF;

  -- TRUNCATE also removes rows that our snapshot cannot see, and whose documents it cannot either.
  IF TG_OP = 'TRUNCATE' AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
    PERFORM nbsql._require_latest_counts(a.model_id);
  END IF;
  IF TG_OP = 'TRUNCATE' AND TG_RELID = root THEN
    DELETE FROM nbsql.documents WHERE model = TG_ARGV[1] AND source = a.source;
  ELSE
    EXECUTE nbsql._sync_statement(a, TG_ARGV[1], nbsql._rows_query(a, before), nbsql._rows_query(a, after))
    INTO gone USING OLD, NEW;
    PERFORM nbsql._delete_documents(gone);
  END IF;
  RETURN NULL;
END $$;

CREATE FUNCTION nbsql._drop_triggers(attachment int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  t record;
BEGIN
  FOR t IN
    SELECT tgname, tgrelid::regclass AS relation FROM pg_trigger
    WHERE tgfoid = 'nbsql._follow_table'::regproc AND tgparentid = 0
      AND starts_with(tgname, nbsql._trigger_name(attachment, ''))
  LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', t.tgname, t.relation);
  END LOOP;
END $$;

-- A statement trigger fires only for the table that a statement names, so each partition gets its own. A row trigger,
-- which is slower but inherited, covers the partitions that are made later.
CREATE FUNCTION nbsql._create_triggers(attachment int, model text, root regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  call     text := format('EXECUTE FUNCTION nbsql._follow_table(%s, %L)', attachment, model);
  per_row  name := nbsql._trigger_name(attachment, 'row');
  relation regclass;
BEGIN
  IF (SELECT relkind = 'p' FROM pg_class WHERE oid = root) THEN
    EXECUTE format('CREATE TRIGGER %I AFTER INSERT OR UPDATE OR DELETE ON %s FOR EACH ROW %s', per_row, root, call);
  ELSE
    -- Writes through a parent would fire none of our triggers. This one never runs, but PostgreSQL refuses to make a
    -- table that has it a partition or a child, and names it in the error.
    EXECUTE format(
      'CREATE TRIGGER %I AFTER DELETE ON %s REFERENCING OLD TABLE AS old_rows FOR EACH ROW WHEN (false) %s',
      nbsql._trigger_name(attachment, 'detach_first'), root, call);
  END IF;
  FOR relation IN SELECT nbsql._family(root) LOOP
    EXECUTE format($triggers$
      CREATE TRIGGER %3$I AFTER INSERT ON %1$s REFERENCING NEW TABLE AS new_rows %2$s;
      CREATE TRIGGER %4$I AFTER UPDATE ON %1$s REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows %2$s;
      CREATE TRIGGER %5$I AFTER DELETE ON %1$s REFERENCING OLD TABLE AS old_rows %2$s;
      CREATE TRIGGER %6$I BEFORE TRUNCATE ON %1$s %2$s
      $triggers$,
      relation, call, nbsql._trigger_name(attachment, 'insert'), nbsql._trigger_name(attachment, 'update'),
      nbsql._trigger_name(attachment, 'delete'),
      nbsql._trigger_name(attachment, CASE relation WHEN root THEN 'truncate' ELSE 'truncate_part' END));
    IF relation <> root AND (SELECT relkind = 'r' FROM pg_class WHERE oid = relation) THEN
      EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', relation, per_row);
    END IF;
  END LOOP;
END $$;

-- A name as typed, or as SQL reads it: folded to lower case, or in double quotes.
CREATE FUNCTION nbsql._find_column(source regclass, typed text) RETURNS name LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
  columns name[] := ARRAY(
    SELECT attname FROM pg_attribute WHERE attrelid = source AND attnum > 0 AND NOT attisdropped ORDER BY attnum);
  spelling text;
BEGIN
  FOREACH spelling IN ARRAY
    ARRAY[typed, btrim(typed), lower(btrim(typed)), replace(substring(typed FROM '^\s*"(.*)"\s*$'), '""', '"')]
  LOOP
    IF spelling = ANY (columns) THEN
      RETURN spelling;
    END IF;
  END LOOP;
  RAISE 'table % has no column "%"', source, btrim(typed)
    USING ERRCODE = 'NB006', HINT = format('Its columns are %s.', nbsql._column_list(columns, '%I'));
END $$;

-- Makes the documents match the table. The caller has locked it against writes.
CREATE FUNCTION nbsql._catch_up(a nbsql._attachments, model text, source regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  gone tid[];
BEGIN
  EXECUTE nbsql._sync_statement(a, model, nbsql._learned_query(a, model), nbsql._rows_query(a, source::text))
  INTO gone;
  PERFORM nbsql._delete_documents(gone);
END $$;

CREATE FUNCTION nbsql._require_fresh_snapshots(action text) RETURNS void LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
    RAISE '% has to see every committed row, which this transaction cannot', action
      USING ERRCODE = 'NB007', HINT = 'Run it after BEGIN ISOLATION LEVEL READ COMMITTED.';
  END IF;
END $$;

CREATE FUNCTION nbsql.attach(
  source regclass, body text DEFAULT 'body', label text DEFAULT 'label', confirmed text DEFAULT NULL,
  model text DEFAULT 'default'
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  m       nbsql._models := nbsql._model_for_writing(model);
  a       nbsql._attachments;
  problem text;
  classes bigint;
  virtual name;
  owner   regrole := (SELECT relowner FROM pg_class WHERE oid = 'nbsql.documents'::regclass);
BEGIN
  PERFORM nbsql._require_fresh_snapshots('attach');
  a.key_columns := ARRAY(
    SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY k (attnum, n) JOIN pg_attribute c USING (attnum)
    WHERE conrelid = source AND contype = 'p' AND c.attrelid = source ORDER BY n);
  SELECT CASE
    WHEN relkind NOT IN ('r', 'p') OR relpersistence = 't' THEN 'it is not a permanent table'
    WHEN relnamespace = 'nbsql'::regnamespace THEN 'it belongs to nbsql'
    WHEN relispartition THEN format('it is a partition; attach %s instead', pg_partition_root(source))
    WHEN relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE source IN (inhrelid, inhparent))
      THEN 'it uses table inheritance, which only works as partitioning'
    WHEN a.key_columns = '{}' THEN 'it has no primary key; add one first'
    WHEN row_security_active(source) THEN 'row-level security hides some of its rows from this role'
    WHEN NOT has_schema_privilege(owner, relnamespace, 'USAGE')
      OR EXISTS (SELECT FROM nbsql._family(source) part WHERE NOT has_table_privilege(owner, part, 'SELECT'))
      THEN format('its triggers run as %s, who needs USAGE on its schema and SELECT on it and any partitions', owner)
    WHEN body IS NULL OR label IS NULL THEN 'body and label must name its columns'
  END INTO problem FROM pg_class WHERE oid = source;

  IF problem IS NULL THEN
    EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', source);
    a.table_columns := ARRAY(
      SELECT CASE WHEN NOT attisdropped THEN attname END FROM pg_attribute
      WHERE attrelid = source AND attnum > 0 ORDER BY attnum);
    a.body_columns := CASE WHEN body = ANY (a.table_columns) THEN ARRAY[body::name] ELSE ARRAY(
      SELECT nbsql._find_column(source, piece[1]) FROM regexp_matches(body, '(?:"[^"]*"|[^,])+', 'g') piece) END;
    a.label_column := nbsql._find_column(source, label);
    a.confirmed_column := nbsql._find_column(source, confirmed);
    virtual := (SELECT min(attname) FROM pg_attribute WHERE attrelid = source AND attgenerated = 'v'
                AND attname = ANY (a.body_columns || a.label_column || a.confirmed_column));
    EXECUTE format('SELECT count(DISTINCT nbsql._text(%I) COLLATE "C") FROM %s', a.label_column, source) INTO classes;
    problem := CASE
      WHEN a.body_columns = '{}' THEN 'body must name at least one column'
      WHEN virtual IS NOT NULL
        THEN format('"%s" is a virtual column, which triggers cannot read; name its inputs or make it STORED', virtual)
      WHEN classes > nbsql._limit('classes')
        THEN format('"%s" has %s different labels, over the limit of %s',
                    a.label_column, classes, nbsql._limit('classes'))
      WHEN (SELECT atttypid <> 'boolean'::regtype FROM pg_attribute
            WHERE attrelid = source AND attname = a.confirmed_column)
        THEN format('"%s" is not a boolean column', a.confirmed_column)
    END;
  END IF;
  IF problem IS NOT NULL THEN
    RAISE 'cannot attach %: %', source, problem USING ERRCODE = 'NB006';
  END IF;

  -- A table that is attached, or was, carries on with its documents, even under a new name.
  a.source := coalesce(
    (SELECT old.source FROM nbsql._attachments old
     WHERE old.model_id = m.model_id
       AND attach.source = coalesce(nbsql._attached_table(old.attachment_id),
                                    CASE old.cluster_id WHEN nbsql._cluster_id() THEN old.table_oid::regclass END)
     LIMIT 1),
    (SELECT attach.source || '#' || attach.source::oid FROM nbsql._attachments old
     WHERE old.model_id = m.model_id AND old.source = attach.source::text
       AND nbsql._attached_table(old.attachment_id) IS NOT NULL),
    attach.source::text);
  -- A new id each time, which is what tells an old snapshot that the columns it sees are out of date.
  PERFORM nbsql._drop_triggers(old.attachment_id) FROM nbsql._attachments old
  WHERE old.model_id = m.model_id AND old.source = a.source;
  INSERT INTO nbsql._attachments
    (model_id, source, table_oid, cluster_id, table_columns, key_columns, body_columns, label_column, confirmed_column)
  VALUES (m.model_id, a.source, attach.source, nbsql._cluster_id(), a.table_columns, a.key_columns, a.body_columns,
          a.label_column, a.confirmed_column)
  ON CONFLICT ON CONSTRAINT _attachments_model_id_source_key DO UPDATE
    SET (table_oid, table_columns, key_columns, body_columns, label_column, confirmed_column) =
        (excluded.table_oid, a.table_columns, a.key_columns, a.body_columns, a.label_column, a.confirmed_column),
        cluster_id = excluded.cluster_id, attachment_id = DEFAULT
  RETURNING * INTO a;

  PERFORM nbsql._create_triggers(a.attachment_id, model, source);
  PERFORM nbsql._catch_up(a, model, source);
  PERFORM nbsql._guard_documents();
END $$;

CREATE FUNCTION nbsql.detach(source regclass, model text DEFAULT 'default') RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  attachment int;
BEGIN
  UPDATE nbsql._attachments a SET table_oid = detach.source, cluster_id = nbsql._cluster_id(), key_columns = NULL
  WHERE a.model_id = (nbsql._model(model)).model_id AND nbsql._attached_table(a.attachment_id) = detach.source
  RETURNING a.attachment_id INTO attachment;
  IF NOT FOUND THEN
    RAISE 'table % is not attached to model "%"', source, model USING ERRCODE = 'NB006';
  END IF;
  PERFORM nbsql._drop_triggers(attachment);
END $$;

-- A model's live attachments, with their columns' present names.
CREATE FUNCTION nbsql._attached(model text) RETURNS TABLE (a nbsql._attachments, source regclass, lost name)
LANGUAGE sql STABLE AS $$
  SELECT followed.a, source.oid, followed.lost
  FROM nbsql._attachments stored, nbsql._attached_table(stored.attachment_id) source (oid),
       nbsql._follow_renames(stored, source.oid) followed
  WHERE stored.model_id = (nbsql._model(model)).model_id AND source.oid IS NOT NULL
$$;

-- How many rows of each attached table train, and how many do not, by reason.
CREATE FUNCTION nbsql._attachment_status(model text) RETURNS TABLE (source text, problem text, counts jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  t record;
BEGIN
  FOR t IN SELECT * FROM nbsql._attached(model) LOOP
    source := t.source;
    problem := 'its column "' || t.lost || '" is gone';
    counts := NULL;
    IF problem IS NULL THEN
      EXECUTE format($query$
        SELECT jsonb_object_agg(reason, n)
        FROM (SELECT coalesce(skipped, 'learned') AS reason, count(*) AS n FROM (%s) r GROUP BY 1) counted
        $query$, nbsql._rows_query(t.a, source)) INTO counts;
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;
