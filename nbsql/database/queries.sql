-- The statements that the Python package sends. The logic is in the schema's functions; these only call them.

-- name: read_committed
SET TRANSACTION ISOLATION LEVEL READ COMMITTED

-- name: one_snapshot
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY

-- name: has_schema
SELECT EXISTS (
  SELECT FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = 'nbsql' AND c.relname = 'alembic_version')

-- name: schema_version
SELECT coalesce(max(version_num::text), '') FROM nbsql.alembic_version

-- name: lock_schema
SELECT pg_catalog.pg_advisory_xact_lock(x'6e6273716b000000'::bigint)

------------------------------------------------------------------------------------------------------------------------
-- Models

-- name: create_model
SELECT nbsql.create_model(
  %(model)s, %(method)s, %(alpha)s::float8, %(token_pattern)s, %(ngrams)s::int, %(stem)s, %(stopwords)s, %(keep_case)s,
  %(unseen)s, %(prior)s)

-- name: rebuild
SELECT nbsql.rebuild(
  %(model)s, %(method)s, %(alpha)s::float8, %(token_pattern)s, %(ngrams)s::int, %(stem)s, %(stopwords)s, %(keep_case)s,
  %(unseen)s, %(prior)s)

-- name: drop_model
SELECT nbsql.drop_model(%(model)s)

-- name: list_models
SELECT m.name, to_jsonb(m) - 'name', c.documents, c.classes
FROM nbsql.models m, LATERAL (
  SELECT coalesce(sum(documents), 0)::bigint AS documents, count(*) AS classes
  FROM nbsql.classes WHERE model = m.name) c
ORDER BY m.name

-- name: model_exists
SELECT EXISTS (SELECT FROM nbsql.models WHERE name = %(model)s)

-- name: status
SELECT nbsql._status(%(model)s)

-- name: size
SELECT sum(pg_total_relation_size(oid))::bigint, pg_has_role(min(relowner), 'USAGE')
FROM pg_catalog.pg_class WHERE relnamespace = 'nbsql'::regnamespace AND relkind = 'r'

-- name: vocabulary
SELECT nbsql._vocabulary(%(model)s)

-- name: attachment_status
SELECT * FROM nbsql._attachment_status(%(model)s) ORDER BY source

-- name: attach
SELECT nbsql.attach(%(table)s::regclass, %(body)s, %(label)s, %(confirmed)s, %(model)s)

-- name: detach
SELECT nbsql.detach(%(table)s::regclass, %(model)s)

-- name: verify
SELECT * FROM nbsql.verify(%(model)s) LIMIT %(limit)s

-- name: grant_access
SELECT nbsql.grant_access(quote_ident(%(role)s)::regrole, %(access)s)

------------------------------------------------------------------------------------------------------------------------
-- Scoring

-- name: predict
SELECT text_no, known_terms, labels[:%(top)s::int], probabilities[:%(top)s::int]
FROM nbsql._predict(%(texts)b::text[], %(model)s)

-- name: tokens
SELECT nbsql.tokens(%(text)s, %(model)s)

-- name: explain
WITH best AS (
  SELECT label, probability, ordinality AS place FROM nbsql.scores(%(text)s, %(model)s) WITH ORDINALITY LIMIT 2
)
SELECT (SELECT array_agg(label ORDER BY place) FROM best), (SELECT array_agg(probability ORDER BY place) FROM best),
       array_agg(term ORDER BY margin DESC, term), array_agg(margin ORDER BY margin DESC, term)
FROM (SELECT term, sum(CASE place WHEN 1 THEN contribution ELSE -contribution END) AS margin
      FROM nbsql._explain(%(text)s, %(model)s, ARRAY(SELECT label FROM best)) JOIN best USING (label)
      GROUP BY term) margins

------------------------------------------------------------------------------------------------------------------------
-- Learning

-- name: stored_documents
SELECT d.key, d.label, d.source, d._listings, CASE WHEN %(with_text)s THEN d.body END
FROM unnest(%(keys)b::text[]) wanted (key),
     LATERAL (SELECT * FROM nbsql.documents WHERE model = %(model)s AND key = wanted.key OFFSET 0) d

-- name: insert_documents
INSERT INTO nbsql.documents (model, key, label, body, source, _listings)
SELECT %(model)s, key, label, body, %(source)s,
       CASE WHEN %(listed)s THEN jsonb_build_object(%(source)s::text, label) END
FROM unnest(%(keys)b::text[], %(labels)b::text[], %(texts)b::text[]) d (key, label, body)
ON CONFLICT (model, key) DO NOTHING

-- name: update_documents
-- A NULL leaves the column as it is, so that a correction made meanwhile stands.
UPDATE nbsql.documents d
SET label = coalesce(new.label, d.label), body = coalesce(new.body, d.body), source = new.source,
    _listings = new.listings::jsonb
FROM unnest(%(keys)b::text[], %(labels)b::text[], %(texts)b::text[], %(sources)b::text[], %(listings)b::text[])
     new (key, label, body, source, listings)
WHERE d.model = %(model)s AND d.key = new.key

-- name: correct_repeats
-- The repeats of a text have its first key with another number at the end.
UPDATE nbsql.documents SET label = %(label)s
WHERE model = %(model)s AND key > %(key)s AND key < split_part(%(key)s, '-', 1) || '.' AND label <> %(label)s

-- name: commit_in_shards
SELECT set_config('nbsql.shards', %(shards)s::text, true)

-- name: fold_now
SELECT nbsql._fold_now(%(model)s, %(leave_shards)s)

-- name: fold_shard
SELECT nbsql._fold_shard(%(model)s, %(shard)s::int)

-- name: wait_to_fold
SELECT nbsql._wait_to_fold(%(model)s)

-- name: listed_keys
SELECT key, label, left(body, 60) FROM nbsql.documents WHERE model = %(model)s AND _listings ? %(source)s

-- name: unlist_documents
-- Takes documents off a source's list, and deletes those that came from it and that no other source lists. A label that
-- only it gave goes back to another source's.
WITH deleted AS (
  DELETE FROM nbsql.documents
  WHERE model = %(model)s AND key = ANY (%(keys)b::text[]) AND source = %(source)s
    AND coalesce(_listings, '{}') - %(source)s::text = '{}'
  RETURNING key
), kept AS (
  UPDATE nbsql.documents d
  SET (_listings, source, label) = (
    SELECT jsonb_object_agg(other.key, other.value),
           CASE WHEN d.source = %(source)s THEN min(other.key) ELSE d.source END,
           CASE WHEN d.label = d._listings ->> %(source)s::text AND NOT bool_or(other.value = d.label)
                THEN min(other.value) ELSE d.label END
    FROM jsonb_each_text(d._listings - %(source)s::text) other)
  WHERE model = %(model)s AND key = ANY (%(keys)b::text[]) AND _listings ? %(source)s
    AND NOT (source IS NOT DISTINCT FROM %(source)s AND _listings - %(source)s::text = '{}')
)
SELECT count(*) FROM deleted

-- name: sources
SELECT source FROM nbsql.documents WHERE model = %(model)s AND source IS NOT NULL
UNION
SELECT jsonb_object_keys(_listings) FROM nbsql.documents WHERE model = %(model)s
ORDER BY 1

-- name: select_documents
-- Each selector that is not NULL has to match.
SELECT d.key, a.source
FROM nbsql.documents d
LEFT JOIN nbsql._attached_sources a ON (a.model, a.source) = (d.model, d.source) AND a.is_live
WHERE d.model = %(model)s
  AND (%(keys)b::text[] IS NULL OR d.key = ANY (%(keys)b::text[]))
  AND (%(texts)b::text[] IS NULL OR btrim(d.body, %(spaces)s) = ANY (%(texts)b::text[]))
  AND (%(label)s::text IS NULL OR d.label = %(label)s)
  AND (%(source)s::text IS NULL OR d.source = %(source)s OR d._listings ? %(source)s)

-- name: delete_documents
DELETE FROM nbsql.documents WHERE model = %(model)s AND key = ANY (%(keys)b::text[])

-- name: relabel_documents
UPDATE nbsql.documents SET label = %(to)s WHERE model = %(model)s AND key = ANY (%(keys)b::text[]) AND label <> %(to)s

-- name: rename_offset
SELECT nbsql._rename_offset(%(model)s, %(label)s, %(to)s)

------------------------------------------------------------------------------------------------------------------------
-- Evaluating and tuning

-- name: copies
SELECT * FROM nbsql._copies(%(model)s, %(after)s::bigint, %(size)s::int)

-- name: leave_one_out
SELECT * FROM nbsql._leave_one_out(%(model)s, %(key_sets)s::jsonb, %(alpha)s::float8)

-- name: features
-- The sums go as raw bytes, which NumPy reads in place.
SELECT labels, class_labels, array_send(sums) FROM nbsql._features(%(model)s, %(key_sets)s::jsonb)

-- name: tuning_state
SELECT nbsql._tuning_state(%(model)s)

-- name: save_fit
SELECT nbsql._save_fit(%(model)s, %(fit)s::jsonb)

-- name: save_alpha
SELECT nbsql._save_alpha(%(model)s, %(alpha)s::float8)

-- name: excerpts
SELECT key, left(body, %(length)s::int) FROM nbsql.documents WHERE model = %(model)s AND key = ANY (%(keys)b::text[])

-- name: can_read_documents
SELECT has_table_privilege('nbsql.documents', 'SELECT')

-- name: stored_digests
SELECT DISTINCT digest
FROM (SELECT substr(sha256(convert_to(btrim(body, %(spaces)s), 'UTF8')), 1, %(length)s::int) AS digest
      FROM nbsql.documents WHERE model = %(model)s OFFSET 0) d
WHERE digest = ANY (%(digests)b::bytea[])

-- name: strongest_terms
-- By how much of a class's divergence from the other classes a term makes up.
WITH class AS (SELECT label, documents::float8 FROM nbsql.classes WHERE model = %(model)s),
rates AS (
  SELECT label, term, count / documents AS rate,
         (sum(count) OVER (PARTITION BY term) - count + 1)
           / ((SELECT sum(documents) FROM class) - documents + 1) AS others
  FROM nbsql.term_counts JOIN class USING (label) WHERE model = %(model)s AND (count > 1 OR documents < 10)
)
SELECT label, array_agg(term ORDER BY place)
FROM (SELECT label, term, row_number() OVER (PARTITION BY label ORDER BY rate * ln(rate / others) DESC, term) AS place
      FROM rates) ranked
WHERE place <= %(count)s GROUP BY label

------------------------------------------------------------------------------------------------------------------------
-- Export and restore

-- name: attached_sources
SELECT coalesce(array_agg(source ORDER BY source), '{}'), coalesce(bool_and(is_readable), true)
FROM nbsql._attached_sources WHERE model = %(model)s

-- name: export_documents
SELECT key, label, body, source, _listings FROM nbsql.documents WHERE model = %(model)s ORDER BY key

-- name: restore_documents
INSERT INTO nbsql.documents (model, key, label, body, source, _listings)
SELECT %(model)s, key, label, text, source, listings
FROM json_to_recordset(%(documents)s::json) d (key text, label text, text text, source text, listings jsonb)

-- name: restore_attached_sources
SELECT nbsql._keep_private(%(model)s, source) FROM unnest(%(sources)b::text[]) source
