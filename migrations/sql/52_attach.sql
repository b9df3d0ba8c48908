-- Training from a table that the user already has.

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

CREATE FUNCTION nbsql._key_columns(source regclass) RETURNS name[] LANGUAGE sql STABLE AS $$
  SELECT array_agg(attname ORDER BY n)
  FROM pg_constraint, unnest(conkey) WITH ORDINALITY k (attnum, n) JOIN pg_attribute c USING (attnum)
  WHERE conrelid = source AND contype = 'p' AND c.attrelid = source
$$;

CREATE FUNCTION nbsql._refuse_attaching(source regclass, problem text) RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
  RAISE 'cannot attach %: %', source, problem USING ERRCODE = 'NB006';
END $$;

CREATE FUNCTION nbsql._table_problem(source regclass) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT CASE
    WHEN relkind NOT IN ('r', 'p') OR relpersistence = 't' THEN 'it is not a permanent table'
    WHEN relnamespace = 'nbsql'::regnamespace THEN 'it belongs to nbsql'
    WHEN relispartition THEN format('it is a partition; attach %s instead', pg_partition_root(source))
    WHEN relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE source IN (inhrelid, inhparent))
      THEN 'it uses table inheritance, which only works as partitioning'
    WHEN nbsql._key_columns(source) IS NULL THEN 'it has no primary key; add one first'
    WHEN row_security_active(source) THEN 'row-level security hides some of its rows from this role'
    WHEN NOT has_schema_privilege(owner, relnamespace, 'USAGE')
      OR EXISTS (SELECT FROM nbsql._family(source) part WHERE NOT has_table_privilege(owner, part, 'SELECT'))
      THEN format('its triggers run as %s, who needs USAGE on its schema and SELECT on it and any partitions', owner)
  END
  FROM pg_class, (SELECT relowner::regrole AS owner FROM pg_class WHERE oid = 'nbsql.documents'::regclass) nbsql
  WHERE oid = source
$$;

CREATE FUNCTION nbsql._column_problem(a nbsql._attachments, source regclass) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  classes bigint;
  virtual name := (SELECT min(attname) FROM pg_attribute WHERE attrelid = source AND attgenerated = 'v'
                   AND attname = ANY (a.body_columns || a.label_column || a.confirmed_column));
BEGIN
  IF a.body_columns = '{}' OR a.label_column IS NULL THEN
    RETURN 'body and label must name its columns';
  END IF;
  EXECUTE format('SELECT count(DISTINCT nbsql._text(%I) COLLATE "C") FROM %s', a.label_column, source) INTO classes;
  RETURN CASE
    WHEN virtual IS NOT NULL
      THEN format('"%s" is a virtual column, which triggers cannot read; name its inputs or make it STORED', virtual)
    WHEN classes > nbsql._limit('classes')
      THEN format('"%s" has %s different labels, over the limit of %s',
                  a.label_column, classes, nbsql._limit('classes'))
    WHEN (SELECT atttypid <> 'boolean'::regtype FROM pg_attribute
          WHERE attrelid = source AND attname = a.confirmed_column)
      THEN format('"%s" is not a boolean column', a.confirmed_column)
  END;
END $$;

-- A table that is attached, or was, carries on with its documents, even under a new name.
CREATE FUNCTION nbsql._source_name(model int, relation regclass) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT coalesce(
    (SELECT source FROM nbsql._attachments
     WHERE model_id = model AND relation = coalesce(
       nbsql._attached_table(attachment_id), CASE cluster_id WHEN nbsql._cluster_id() THEN table_oid::regclass END)
     LIMIT 1),
    (SELECT relation || '#' || relation::oid FROM nbsql._attachments
     WHERE model_id = model AND source = relation::text AND nbsql._attached_table(attachment_id) IS NOT NULL),
    relation::text)
$$;

CREATE FUNCTION nbsql.attach(
  source regclass, body text DEFAULT 'body', label text DEFAULT 'label', confirmed text DEFAULT NULL,
  model text DEFAULT 'default'
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  a nbsql._attachments;
BEGIN
  a.model_id := (nbsql._model_for_writing(model)).model_id;
  PERFORM nbsql._require_fresh_snapshots('attach');
  PERFORM nbsql._refuse_attaching(source, nbsql._table_problem(source));
  EXECUTE format('LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE', source);

  a.source := nbsql._source_name(a.model_id, source);
  a.table_oid := source;
  a.cluster_id := nbsql._cluster_id();
  a.table_columns := ARRAY(
    SELECT CASE WHEN NOT attisdropped THEN attname END FROM pg_attribute
    WHERE attrelid = source AND attnum > 0 ORDER BY attnum);
  a.key_columns := nbsql._key_columns(source);
  a.body_columns := CASE WHEN body = ANY (a.table_columns) THEN ARRAY[body::name] ELSE ARRAY(
    SELECT nbsql._find_column(source, piece[1]) FROM regexp_matches(body, '(?:"[^"]*"|[^,])+', 'g') piece) END;
  a.label_column := nbsql._find_column(source, label);
  a.confirmed_column := nbsql._find_column(source, confirmed);
  PERFORM nbsql._refuse_attaching(source, nbsql._column_problem(a, source));

  -- A new id each time, which is what tells an old snapshot that the columns it sees are out of date.
  PERFORM nbsql._drop_triggers(old.attachment_id) FROM nbsql._attachments old
  WHERE (old.model_id, old.source) = (a.model_id, a.source);
  DELETE FROM nbsql._attachments old WHERE (old.model_id, old.source) = (a.model_id, a.source);
  INSERT INTO nbsql._attachments OVERRIDING USER VALUE SELECT a.* RETURNING * INTO a;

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
