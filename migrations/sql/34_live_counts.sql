-- The counts as of the caller's snapshot: what is folded plus what is pending.

-- The vocabulary is still the folded one: see _live_vocabulary().
CREATE FUNCTION nbsql._live_totals(model int) RETURNS nbsql._totals LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  totals nbsql._totals;
  change record;
BEGIN
  SELECT * INTO totals FROM nbsql._totals WHERE model_id = model;
  IF NOT FOUND THEN
    totals := ROW(model, 0, '{}', '{}', '{}', '{}', 0);
  END IF;
  FOR change IN
    SELECT label, nbsql._sum(documents) AS documents, nbsql._sum(mass) AS mass, nbsql._sum(pairs) AS pairs
    FROM nbsql._pending WHERE model_id = model GROUP BY label ORDER BY label
  LOOP
    totals := nbsql._add_to_class(totals, change.label, change.documents, change.mass, change.pairs);
  END LOOP;
  RETURN totals;
END $$;

-- `imagined` holds changes that were never stored: leave-one-out imagines a delete.
CREATE FUNCTION nbsql._pending_cells(model int, labels text[], imagined nbsql._pending[])
RETURNS TABLE (class_id int, term text, documents int, mass bigint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT c.*
  FROM (SELECT label, terms, term_documents, term_masses FROM nbsql._pending WHERE model_id = model
        UNION ALL
        SELECT label, terms, term_documents, term_masses FROM unnest(imagined)) p,
       LATERAL (SELECT array_position(labels, p.label) AS class_id OFFSET 0) class,
       LATERAL (SELECT class.class_id, unnest(p.terms), unnest(p.term_documents), unnest(p.term_masses)) c
$$;

-- One index probe. OFFSET 0 keeps the planner from turning the probes into a scan of the model.
CREATE FUNCTION nbsql._folded_cells(model int, wanted text) RETURNS SETOF nbsql._cells
LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT (nbsql._cells_of(t)).* FROM nbsql._terms t WHERE t.model_id = model AND t.term = wanted COLLATE "C" OFFSET 0
$$;

-- A term counts if any document has it.
CREATE FUNCTION nbsql._live_vocabulary(totals nbsql._totals, imagined nbsql._pending[]) RETURNS bigint
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  IF imagined IS NULL AND NOT EXISTS (SELECT FROM nbsql._pending WHERE model_id = totals.model_id) THEN
    RETURN totals.vocabulary;
  END IF;
  RETURN totals.vocabulary + (
    SELECT coalesce(sum(CASE
      WHEN f.documents IS NULL THEN (p.documents > 0)::int
      WHEN p.documents > 0 AND 0 < ALL (f.documents) THEN 0  -- the usual case, which needs no sum
      ELSE (p.documents + (SELECT sum(n) FROM (SELECT unnest(f.documents) AS n) n) > 0)::int - 1 END), 0)
    FROM (SELECT term COLLATE "C", sum(documents) AS documents
          FROM nbsql._pending_cells(totals.model_id, totals.labels, imagined) GROUP BY 1) p
    LEFT JOIN nbsql._folded_cells(totals.model_id, p.term) f ON true);
END $$;

-- Every cell of a model, as signed rows that still have to be summed by term and label.
CREATE VIEW nbsql._cell_rows AS
  SELECT c.model_id, c.term, totals.labels[c.class_id] AS label, c.documents, c.mass
  FROM (SELECT model_id, term, unnest((nbsql._cells_of(t)).classes) AS class_id,
               unnest((nbsql._cells_of(t)).documents) AS documents, unnest((nbsql._cells_of(t)).masses) AS mass
        FROM nbsql._terms t) c
  LEFT JOIN (SELECT model_id, labels || '{}'::text[] AS labels FROM nbsql._totals OFFSET 0) totals USING (model_id)
  UNION ALL
  SELECT model_id, unnest(terms), label, unnest(term_documents), unnest(term_masses) FROM nbsql._pending;

CREATE VIEW nbsql._class_rows AS
  SELECT model_id, unnest(labels) AS label, unnest(documents) AS documents, unnest(masses) AS mass,
         unnest(pairs) AS pairs
  FROM nbsql._totals
  UNION ALL
  SELECT model_id, label, documents, mass, pairs FROM nbsql._pending;

CREATE VIEW nbsql.classes AS
  SELECT m.name AS model, c.label, c.documents
  FROM nbsql._models m, LATERAL (
    SELECT label, sum(documents)::bigint AS documents FROM nbsql._class_rows r WHERE r.model_id = m.model_id
    GROUP BY label HAVING sum(documents) > 0) c;
