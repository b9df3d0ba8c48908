-- Every table of nbsql. A name that starts with an underscore is private and may change in any release.

CREATE TABLE nbsql._models (
  model_id      int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name          text COLLATE "C" NOT NULL UNIQUE,
  method        text NOT NULL,
  alpha         float8 NOT NULL,
  token_pattern text,
  ngrams        int NOT NULL,
  stem          text,
  stopwords     text,
  keep_case     boolean NOT NULL,
  unseen        text NOT NULL,
  prior         text NOT NULL,
  -- Stemmers change between major versions of PostgreSQL, so verify() needs to know whose made the tokens.
  stemmed_by    int
);

CREATE TABLE nbsql.documents (
  model     text COLLATE "C" NOT NULL DEFAULT 'default',
  key       text COLLATE "C" NOT NULL DEFAULT gen_random_uuid(),
  label     text COLLATE "C" NOT NULL,
  body      text NOT NULL,
  source    text COLLATE "C",
  -- The tokens as they were counted, so that a delete subtracts the same ones on any later server.
  _tokens   text COLLATE "C",
  -- The label that each imported file last gave this document, so that a re-import leaves corrections alone.
  _listings jsonb,
  PRIMARY KEY (model, key)
) WITH (fillfactor = 90);

------------------------------------------------------------------------------------------------------------------------
-- The counts. A model's live counts are _totals and _terms plus whatever is in _pending: see the counting and folding
-- files. "Mass" is what a method adds up: occurrences, documents, or documents' shares.

-- A class's id is its position in these arrays; a NULL label marks a free position.
CREATE TABLE nbsql._totals (
  model_id      int PRIMARY KEY,
  vocabulary    bigint NOT NULL DEFAULT 0,  -- the model's rows in _terms
  labels        text[] COLLATE "C" NOT NULL DEFAULT '{}',
  documents     bigint[] NOT NULL DEFAULT '{}',
  masses        bigint[] NOT NULL DEFAULT '{}',
  pairs         bigint[] NOT NULL DEFAULT '{}',  -- (document, term) pairs
  handover_span int NOT NULL DEFAULT 0  -- the last slot of _handovers that was seen in use
) WITH (fillfactor = 30);

-- One row per term, with a cell for each class that has it. Most terms are rare and in one class, and three arrays
-- would be most of such a row, so a lone cell that fits is stored in small columns. _cells_of() and _stored_form()
-- convert.
CREATE TABLE nbsql._terms (
  lone_mass      int,
  lone_documents smallint,
  lone_class     smallint,
  model_id       int NOT NULL,
  term           text COLLATE "C" NOT NULL,
  classes        int[],
  documents      int[],
  masses         bigint[],
  PRIMARY KEY (model_id, term)
) WITH (fillfactor = 95, toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = off);

CREATE SEQUENCE nbsql._batch_ids;

-- Signed changes to one class, not yet folded into the two tables above. A batch is a run of one transaction's writes
-- to one model; its parts are numbered from 1. Vacuum gives back the room that an import took in the TOAST table, but
-- leaves the table itself, because truncating takes a lock that every reader would wait for.
CREATE TABLE nbsql._pending (
  batch_id       bigint NOT NULL,
  model_id       int NOT NULL,
  part           int NOT NULL,
  documents      bigint,
  mass           bigint,
  pairs          bigint,
  label          text COLLATE "C",
  terms          text[] COLLATE "C",
  term_documents int[],
  term_masses    bigint[],
  shard          int,  -- only in a model's first import
  PRIMARY KEY (model_id, batch_id, part)
) WITH (
  autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500, vacuum_truncate = off,
  toast.autovacuum_vacuum_scale_factor = 0, toast.autovacuum_vacuum_threshold = 500, toast.vacuum_truncate = on
);

-- Batches that were committed unfolded, listed where a SERIALIZABLE transaction can find them without a search.
CREATE TABLE nbsql._handovers (
  model_id  int NOT NULL,
  slot      int NOT NULL,
  batch_ids bigint[] NOT NULL,
  PRIMARY KEY (model_id, slot)
) WITH (vacuum_truncate = off);

-- Always empty: a row is inserted only to queue the trigger that folds a batch at commit.
CREATE TABLE nbsql._commit_queue (
  batch_id    bigint NOT NULL,
  model_id    int NOT NULL,
  deferred_at timestamptz
) WITH (vacuum_truncate = off);
-- A publication of all tables forbids deletes from one that has no key.
ALTER TABLE nbsql._commit_queue REPLICA IDENTITY FULL;

------------------------------------------------------------------------------------------------------------------------

-- What tuning fitted for a weighted model, and to how much data.
CREATE TABLE nbsql._fits (
  model_id     int PRIMARY KEY REFERENCES nbsql._models ON DELETE CASCADE,
  coefficients float8[] NOT NULL,
  prior_weight float8 NOT NULL,
  most_entropy float8 NOT NULL,
  offsets      jsonb NOT NULL,  -- label -> offset, for every class at the time
  documents    bigint NOT NULL
);

-- A user's table that trains a model, or once did. It is live while its triggers exist.
CREATE TABLE nbsql._attachments (
  attachment_id    int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  model_id         int NOT NULL REFERENCES nbsql._models ON DELETE CASCADE,
  source           text COLLATE "C" NOT NULL,  -- the table's name when attached; the source of its documents
  table_oid        oid,
  cluster_id       bigint,  -- where that OID holds: after a restore elsewhere it may be any table's
  table_columns    name[],  -- by attnum when attached, NULL for dropped ones: the clue to renamed columns
  key_columns      name[],
  body_columns     name[],
  label_column     name,
  confirmed_column name,
  UNIQUE (model_id, source)
);

-- The default compression costs more time than tokenizing does.
DO $$
BEGIN
  ALTER TABLE nbsql.documents ALTER body SET COMPRESSION lz4, ALTER _tokens SET COMPRESSION lz4;
  ALTER TABLE nbsql._totals ALTER labels SET COMPRESSION lz4, ALTER documents SET COMPRESSION lz4,
    ALTER masses SET COMPRESSION lz4, ALTER pairs SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  NULL;
END $$;

ALTER TABLE nbsql._terms
  ALTER classes SET STORAGE EXTERNAL, ALTER documents SET STORAGE EXTERNAL, ALTER masses SET STORAGE EXTERNAL;
ALTER TABLE nbsql._pending
  ALTER terms SET STORAGE EXTERNAL, ALTER term_documents SET STORAGE EXTERNAL, ALTER term_masses SET STORAGE EXTERNAL;
