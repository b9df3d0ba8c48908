-- Who may see and do what. Nothing is granted until the owner calls grant_access().

-- The sources that are or were attached tables, and whether the current role may read their text here: if it can read
-- the whole table itself, or has been trusted with everything.
CREATE VIEW nbsql._attached_sources AS
  SELECT m.name AS model, a.source, live.oid IS NOT NULL AS is_live,
         has_table_privilege('nbsql._terms'::regclass, 'SELECT') OR EXISTS (
           SELECT FROM pg_catalog.pg_class c
           WHERE c.oid = coalesce(live.oid, a.table_oid)
             AND (live.oid IS NOT NULL OR a.source = format('%s.%I', c.relnamespace::regnamespace, c.relname))
             AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
             AND NOT row_security_active(c.oid)) AS is_readable
  FROM nbsql._attachments a JOIN nbsql._models m USING (model_id), nbsql._attached_table(a.attachment_id) live (oid);

CREATE POLICY readable_sources ON nbsql.documents
  USING ((model, coalesce(source, ''))
         NOT IN (SELECT model, source FROM nbsql._attached_sources WHERE NOT is_readable));

-- Terms spell out the text, so a model's are hidden if any of its sources is.
CREATE VIEW nbsql.term_counts WITH (security_barrier) AS
  SELECT m.name AS model, c.term, c.label, c.count
  FROM nbsql._models m, LATERAL (
    SELECT term, label,
           sum(CASE WHEN m.method IN ('multinomial', 'complement') THEN mass ELSE documents END)::bigint AS count
    FROM nbsql._cell_rows r WHERE r.model_id = m.model_id AND term > E'\x06'
    GROUP BY term, label HAVING sum(documents) <> 0) c
  WHERE m.name NOT IN (SELECT model FROM nbsql._attached_sources WHERE NOT is_readable);

-- Changes to access go one at a time, so that each sees the last, and because two GRANTs on one object can fail.
CREATE FUNCTION nbsql._lock_access() RETURNS void LANGUAGE sql AS $$
  SELECT pg_advisory_xact_lock(nbsql._settings_lock(0) - 1)
$$;

-- Row-level security rules out COPY for every role but the owner, so it stays off until there is both something to
-- hide and someone to hide it from.
CREATE FUNCTION nbsql._guard_documents() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM nbsql._lock_access();
  IF EXISTS (SELECT FROM nbsql._attachments) AND EXISTS (
    SELECT FROM pg_class, aclexplode(relacl) acl
    WHERE oid = 'nbsql.documents'::regclass AND NOT relrowsecurity AND acl.grantee <> relowner
  ) THEN
    ALTER TABLE nbsql.documents ENABLE ROW LEVEL SECURITY;
  END IF;
END $$;

-- Text that came from an attached table stays hidden in a restored model, where that table may not exist.
CREATE FUNCTION nbsql._keep_private(model text, source text) RETURNS void LANGUAGE sql AS $$
  INSERT INTO nbsql._attachments (model_id, source) VALUES ((nbsql._model(model)).model_id, source);
  SELECT nbsql._guard_documents();
$$;

CREATE FUNCTION nbsql._revoke_all(grantee text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format($statements$
    REVOKE ALL ON ALL FUNCTIONS IN SCHEMA nbsql FROM %1$s;
    REVOKE ALL ON ALL TABLES IN SCHEMA nbsql FROM %1$s;
    REVOKE ALL ON ALL SEQUENCES IN SCHEMA nbsql FROM %1$s;
    REVOKE ALL ON SCHEMA nbsql FROM %1$s
    $statements$, grantee);
END $$;

-- Sets a role's access, in place of what it had. Each level includes those before it.
CREATE FUNCTION nbsql.grant_access(role regrole, access text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  level int := array_position('{none, score, train, read_attached}'::text[], access);
BEGIN
  IF level IS NULL THEN
    RAISE 'access must be none, score, train or read_attached, not "%"', access USING ERRCODE = 'NB003';
  ELSIF role = (SELECT relowner FROM pg_class WHERE oid = 'nbsql.documents'::regclass) THEN
    RAISE 'role % owns nbsql, and so has all access', role USING ERRCODE = 'NB003';
  END IF;
  PERFORM nbsql._require_fresh_snapshots('grant_access');
  PERFORM nbsql._lock_access();
  PERFORM nbsql._revoke_all('PUBLIC');  -- a restore without privileges leaves functions open to all
  PERFORM nbsql._revoke_all(role::text);
  IF level >= 2 THEN
    EXECUTE format($statements$
      GRANT USAGE ON SCHEMA nbsql TO %1$s;
      GRANT SELECT ON nbsql.models, nbsql.classes, nbsql.alembic_version TO %1$s;
      GRANT EXECUTE ON FUNCTION nbsql.classify, nbsql.scores, nbsql.explain, nbsql.tokens, nbsql._predict,
        nbsql._explain, nbsql._status, nbsql._vocabulary TO %1$s
      $statements$, role);
  END IF;
  IF level >= 3 THEN
    EXECUTE format($statements$
      GRANT SELECT, INSERT, UPDATE, DELETE ON nbsql.documents TO %1$s;
      GRANT SELECT ON nbsql.term_counts, nbsql._attached_sources TO %1$s;
      GRANT EXECUTE ON FUNCTION
        nbsql.create_model, nbsql._wait_to_fold, nbsql._attached_table, nbsql._trigger_name, nbsql._cells_of,
        nbsql._split, nbsql._copies, nbsql._leave_one_out, nbsql._features, nbsql._tuning_state, nbsql._save_fit,
        nbsql._save_alpha, nbsql._rename_offset, nbsql._fold_now, nbsql._fold_shard TO %1$s
      $statements$, role);
  END IF;
  IF level >= 4 THEN
    EXECUTE format('GRANT SELECT ON nbsql._terms TO %s', role);
  END IF;
  PERFORM nbsql._guard_documents();
END $$;

-- Functions are open to PUBLIC by default, and the owner's default privileges may name more roles.
DO $$
BEGIN
  PERFORM nbsql._revoke_all('PUBLIC');
  PERFORM nbsql._revoke_all(grantee::regrole::text)
  FROM (SELECT DISTINCT acl.grantee FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE defaclrole = quote_ident(current_user)::regrole AND acl.grantee NOT IN (0, defaclrole)) named;
END $$;

-- The policy and the views call these as the reader.
GRANT EXECUTE ON FUNCTION nbsql._attached_table, nbsql._trigger_name, nbsql._cells_of TO pg_read_all_data;
