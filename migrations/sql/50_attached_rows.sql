-- How the rows of a user's table become documents. The table can change shape at any time, so these build SQL text.

-- A table and its partitions.
CREATE FUNCTION nbsql._family(root regclass) RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
  SELECT root UNION SELECT relid FROM pg_catalog.pg_partition_tree(root)
$$;

CREATE FUNCTION nbsql._cluster_id() RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT system_identifier FROM pg_catalog.pg_control_system()
$$;

CREATE FUNCTION nbsql._trigger_name(attachment_id int, event text) RETURNS name LANGUAGE sql IMMUTABLE AS $$
  SELECT ('nbsql_' || attachment_id::text || '_' || event)::name
$$;

-- The first table that has the attachment's marker trigger, which follows it through renames and restores; or NULL.
CREATE FUNCTION nbsql._attached_table(attachment_id int) RETURNS regclass LANGUAGE sql STABLE AS $$
  SELECT tgrelid::regclass FROM pg_catalog.pg_trigger
  WHERE tgname = nbsql._trigger_name(attachment_id, 'truncate') AND tgfoid = to_regproc('nbsql._follow_table')
  ORDER BY tgrelid LIMIT 1
$$;

-- A column's name now: the same if it exists, else that of a newcomer in its place, else NULL. Naming the columns in
-- the triggers would follow renames too, but would stop the user from changing their types.
CREATE FUNCTION nbsql._current_name(a nbsql._attachments, root regclass, old_name name) RETURNS name
LANGUAGE plpgsql STABLE AS $$
DECLARE
  -- A restore closes the gaps that dropped columns left.
  places name[] := CASE WHEN root = a.table_oid THEN a.table_columns ELSE array_remove(a.table_columns, NULL) END;
BEGIN
  IF EXISTS (SELECT FROM pg_attribute WHERE attrelid = root AND attname = old_name) THEN
    RETURN old_name;
  END IF;
  -- If it has closed gaps that we do not know of, columns have moved, and the newcomer may be any of them.
  RETURN (
    SELECT attname FROM pg_attribute
    WHERE attrelid = root AND NOT attisdropped AND attnum = array_position(places, old_name)
      AND array_position(places, attname) IS NULL
      AND (root = a.table_oid OR NOT EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = root AND attnum <> array_position(places, attname))));
END $$;

-- The attachment with its columns' present names. `lost` is one that is gone, if any is.
CREATE FUNCTION nbsql._follow_renames(INOUT a nbsql._attachments, root regclass, OUT lost name)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  keys   int := cardinality(a.key_columns);
  bodies int := cardinality(a.body_columns);
  wanted name[] := array_remove(a.key_columns || a.body_columns || a.label_column || a.confirmed_column, NULL);
  names  name[];
BEGIN
  IF wanted <@ ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = root) THEN
    RETURN;
  END IF;
  names := ARRAY(SELECT nbsql._current_name(a, root, unnest(wanted)));
  lost := wanted[array_position(names, NULL)];
  a.key_columns := names[:keys];
  a.body_columns := names[keys + 1:keys + bodies];
  a.label_column := names[keys + bodies + 1];
  a.confirmed_column := names[keys + bodies + 2];
END $$;

-- Whoever owns a type can define its cast to text, which our triggers would run as nbsql's owner. So only built-in
-- types are cast, and others go through their output function. coalesce() turns a domain into its base type.
CREATE FUNCTION nbsql._text(value anyelement) RETURNS text LANGUAGE plpgsql STABLE STRICT AS $$
BEGIN
  IF pg_typeof(coalesce(value, NULL))::oid < 16384 THEN
    RETURN value::text;
  END IF;
  RETURN concat(value);
END $$;

CREATE FUNCTION nbsql._column_list(columns name[], template text, separator text DEFAULT ', ') RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN array_to_string(ARRAY(SELECT format(template, unnest(array_remove(columns, NULL)))), separator);
END $$;

-- (key, label, body, skipped) for each row of `relation`. `skipped` is the reason, or NULL for a row that trains.
CREATE FUNCTION nbsql._rows_query(a nbsql._attachments, relation text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN format($query$
    SELECT CASE WHEN octet_length(key) <= 1500 THEN %1$L || key
                ELSE %1$L || encode(sha256(convert_to(key, 'UTF8')), 'hex') END COLLATE "C" AS key,
           label, body,
           CASE WHEN coalesce(label, '') = '' THEN 'unlabelled'
                WHEN confirmed IS NOT TRUE THEN 'unconfirmed'
                WHEN octet_length(label) > %2$s OR bytes > %3$s THEN 'too_large' END AS skipped
    FROM (SELECT nbsql._text(%4$s) AS key, nbsql._text(r.%5$I) COLLATE "C" AS label,
                 concat_ws(E'\n', %6$s) COLLATE "C" AS body, %7$s - 1 AS bytes, %8$s AS confirmed
          FROM %9$s r) r
    WHERE key IS NOT NULL
    $query$,
    a.source || ':', nbsql._limit('label'), nbsql._limit('body'),
    '(' || nbsql._column_list(a.key_columns, 'r.%I') || ')', a.label_column,
    nbsql._column_list(a.body_columns, 'nbsql._text(r.%I) COLLATE "C"'),
    nbsql._column_list(a.body_columns, 'coalesce(octet_length(nbsql._text(r.%I)) + 1::bigint, 0)', ' + '),
    coalesce('lower(concat(r.' || quote_ident(a.confirmed_column) || ')) IN (''true'', ''t'', ''1'')', 'true'),
    relation);
END $$;

-- The condition that rows t and k have one key, by the primary key's own operators: an extension's are off our path.
CREATE FUNCTION nbsql._same_key(a nbsql._attachments, root regclass) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (
    SELECT string_agg(coalesce(
      (SELECT format('t.%1$I OPERATOR(%2$s.=) k.%1$I', key, oprnamespace::regnamespace)
       FROM pg_index, unnest(indkey::int2[], indclass::oid[]) part (attnum, class), pg_attribute c, pg_opclass class,
            pg_amop, pg_operator operator
       WHERE indrelid = root AND indisprimary AND (c.attrelid, c.attnum, c.attname) = (root, part.attnum, key)
         AND class.oid = part.class AND (amopfamily, amoplefttype, amoprighttype) = (opcfamily, opcintype, opcintype)
         AND operator.oid = amopopr AND oprname = '=' LIMIT 1),
      format('concat(t.%1$I) COLLATE "C" = concat(k.%1$I)', key)), ' AND ')
    FROM unnest(a.key_columns) key);
END $$;

CREATE FUNCTION nbsql._learned_query(a nbsql._attachments, model text) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format(
    'SELECT key, label, body COLLATE "C", NULL AS skipped FROM nbsql.documents WHERE model = %L AND source = %L',
    model, a.source)
$$;

-- (key, label, body, gone) for each document that differs between two such queries.
CREATE FUNCTION nbsql._changes_query(before text, after text) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT format($query$
    SELECT DISTINCT ON (key) key, label, body, sum(side) < 0 AS gone
    FROM (SELECT key, label, body, -1 AS side FROM (%s) before WHERE skipped IS NULL
          UNION ALL
          SELECT key, label, body, 1 FROM (%s) after WHERE skipped IS NULL) both_sides
    GROUP BY key, label, body HAVING sum(side) <> 0 ORDER BY key, gone
    $query$, before, after)
$$;

-- Applies those changes, and yields the ctids of the documents to delete. They are found by upserting an empty text,
-- because a search could fail a SERIALIZABLE writer.
CREATE FUNCTION nbsql._sync_statement(a nbsql._attachments, model text, before text, after text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN format($statement$
    WITH written AS (
      INSERT INTO nbsql.documents (model, key, label, body, source)
      SELECT %L, key, label, CASE WHEN gone THEN '' ELSE body END, CASE WHEN NOT gone THEN %L END FROM (%s) change
      ON CONFLICT (model, key) DO UPDATE SET label = excluded.label, body = excluded.body, source = excluded.source
      RETURNING ctid, source)
    SELECT array_agg(ctid) FROM written WHERE source IS NULL
    $statement$,
    model, a.source, nbsql._changes_query(before, after));
END $$;

CREATE FUNCTION nbsql._delete_documents(places tid[]) RETURNS void LANGUAGE plpgsql STRICT AS $$
BEGIN
  DELETE FROM nbsql.documents WHERE ctid = ANY (places);
END $$;
