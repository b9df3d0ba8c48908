-- The triggers on an attached table, which turn its changes into changes of documents.

-- Whether these hashes may share a key with those of the statement's earlier triggers. A full list may have been cut.
CREATE FUNCTION nbsql._repeats_a_key(attachment int, keys bigint[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  most    int := nbsql._limit('remembered keys');
  setting text := 'nbsql.written_keys_' || attachment;
  last    bigint[] := nullif(current_setting(setting, true), '');  -- the statement's start, then hashes
  started bigint := extract(epoch FROM statement_timestamp()) * 1e6;
  seen    bigint[] := CASE last[1] WHEN started THEN last[2:] ELSE '{}' END;
BEGIN
  PERFORM set_config(setting, (started || (seen || keys)[:most])::text, true);
  RETURN keys <> '{}' AND seen <> '{}' AND (most IN (cardinality(keys), cardinality(seen)) OR seen && keys);
END $$;

-- Whether a trigger's rows may be out of date. A later write may have reached us first: by one of the user's triggers,
-- a function or another part of a WITH. And under a deferrable key, another row may have this one's key for now.
-- Given the rows' keys, it tells such a write from an upsert, which also fires two triggers.
CREATE FUNCTION nbsql._may_be_stale(attachment int, root regclass, is_statement boolean, keys bigint[]) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
  setting   text := 'nbsql.last_write_' || attachment;
  last      float8[] := nullif(current_setting(setting, true), '');  -- {statement's start, deepest trigger}
  started   float8 := extract(epoch FROM statement_timestamp());
  deepest   float8 := CASE last[1] WHEN started THEN last[2] ELSE 0 END;
  overtaken boolean := CASE WHEN keys IS NULL THEN is_statement AND deepest > 0
                            ELSE nbsql._repeats_a_key(attachment, keys) END;
BEGIN
  PERFORM set_config(setting, ARRAY[started, greatest(deepest, pg_trigger_depth())]::text, true);
  RETURN overtaken OR deepest > pg_trigger_depth()
    OR EXISTS (SELECT FROM pg_index WHERE indrelid = root AND indisprimary AND NOT indimmediate);
END $$;

-- The attachment that a trigger serves, with its columns' present names; NULL if it has stopped training.
CREATE FUNCTION nbsql._served_attachment(attachment int, relation regclass, root regclass) RETURNS nbsql._attachments
LANGUAGE plpgsql STABLE AS $$
DECLARE
  a        nbsql._attachments;
  followed record;
BEGIN
  SELECT * INTO a FROM nbsql._attachments WHERE attachment_id = attachment AND key_columns IS NOT NULL;
  IF NOT FOUND AND current_setting('transaction_isolation') <> 'read committed' THEN
    RAISE 'table % was attached after this transaction began', root USING ERRCODE = 'serialization_failure';
  END IF;
  -- A detached partition keeps its triggers, and so does a copy that was made from a dump.
  IF NOT FOUND OR root <> a.table_oid AND (nbsql._attached_table(attachment) IN (root, relation)) IS NOT TRUE THEN
    RETURN NULL;
  END IF;
  followed := nbsql._follow_renames(a, root);
  IF followed.lost IS NOT NULL THEN
    RAISE WARNING 'nbsql is not learning from %: its column "%" is gone', root, followed.lost
      USING HINT = 'Call nbsql.attach() with the columns that it has now, or nbsql.detach().';
    RETURN NULL;
  END IF;
  RETURN followed.a;
END $$;

-- Its arguments are the attachment's id and the model's name.
CREATE FUNCTION nbsql._follow_table() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  root     regclass := coalesce(pg_partition_root(TG_RELID), TG_RELID);
  a        nbsql._attachments := nbsql._served_attachment(TG_ARGV[0]::int, TG_RELID, root);
  before   text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($1).*)' ELSE 'old_rows' END;
  after    text := CASE TG_LEVEL WHEN 'ROW' THEN '(SELECT ($2).*)' ELSE 'new_rows' END;
  watched  text;
  changed  boolean;
  keys     bigint[];
  gone     tid[];
BEGIN
  IF a.attachment_id IS NULL THEN
    RETURN NULL;
  END IF;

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

  -- A needless search for the rows could fail a SERIALIZABLE writer, so there it pays to compare keys.
  IF TG_LEVEL = 'STATEMENT' AND TG_OP <> 'TRUNCATE' AND current_setting('transaction_isolation') = 'serializable' THEN
    EXECUTE format('SELECT ARRAY(SELECT hashtextextended(key, 0) FROM ((%s) UNION ALL (%s)) written LIMIT %s)',
                   nbsql._rows_query(a, before), nbsql._rows_query(a, after), nbsql._limit('remembered keys'))
    INTO keys;
  END IF;
  IF nbsql._may_be_stale(a.attachment_id, root, TG_LEVEL = 'STATEMENT', keys)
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
