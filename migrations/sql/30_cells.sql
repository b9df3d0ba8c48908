-- Arithmetic on counts, shared by folding (which stores the sum) and reading (which adds what is still pending).

-- One term's counts: a cell for each class that has it.
CREATE TYPE nbsql._cells AS (classes int[], documents int[], masses bigint[]);

CREATE FUNCTION nbsql._cells_of(t nbsql._terms) RETURNS nbsql._cells LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT ROW(
    coalesce(t.classes, ARRAY[t.lone_class::int]),
    coalesce(t.documents, ARRAY[t.lone_documents::int]),
    coalesce(t.masses, ARRAY[t.lone_mass::bigint])
  )::nbsql._cells
$$;

CREATE FUNCTION nbsql._stored_form(c nbsql._cells)
RETURNS TABLE (lone_class int, lone_documents int, lone_mass bigint, classes int[], documents int[], masses bigint[])
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE WHEN is_lone THEN c.classes[1] END, CASE WHEN is_lone THEN c.documents[1] END,
         CASE WHEN is_lone THEN c.masses[1] END, CASE WHEN NOT is_lone THEN c.classes END,
         CASE WHEN NOT is_lone THEN c.documents END, CASE WHEN NOT is_lone THEN c.masses END
  FROM (SELECT cardinality(c.classes) = 1 AND (c.classes[1] | c.documents[1]) >> 15 = 0 AND c.masses[1] >> 31 = 0
               AS is_lone OFFSET 0) form
$$;

-- Either side may be NULL. Cells that come to zero are dropped.
CREATE FUNCTION nbsql._add_cells(base nbsql._cells, change nbsql._cells) RETURNS nbsql._cells
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  classes   int[] := coalesce(base.classes, '{}');
  documents int[] := coalesce(base.documents, '{}');
  masses    bigint[] := coalesce(base.masses, '{}');
  at        int;
BEGIN
  FOR i IN 1 .. coalesce(cardinality(change.classes), 0) LOOP
    at := array_position(classes, change.classes[i]);
    IF at IS NULL THEN
      classes := classes || change.classes[i];
      documents := documents || change.documents[i];
      masses := masses || change.masses[i];
    ELSIF documents[at] = -change.documents[i] AND masses[at] = -change.masses[i] THEN
      classes := classes[:at - 1] || classes[at + 1:];
      documents := documents[:at - 1] || documents[at + 1:];
      masses := masses[:at - 1] || masses[at + 1:];
    ELSE
      documents[at] := documents[at] + change.documents[i];
      masses[at] := masses[at] + change.masses[i];
    END IF;
  END LOOP;
  RETURN (classes, documents, masses)::nbsql._cells;
END $$;

-- A label that is new takes the first free position.
CREATE FUNCTION nbsql._add_to_class(totals nbsql._totals, label text, documents bigint, mass bigint, pairs bigint)
RETURNS nbsql._totals LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  at int := coalesce(
    array_position(totals.labels, label COLLATE "C"), array_position(totals.labels, NULL),
    cardinality(totals.labels) + 1);
BEGIN
  totals.labels[at] := label;
  totals.documents[at] := coalesce(totals.documents[at], 0) + documents;
  totals.masses[at] := coalesce(totals.masses[at], 0) + mass;
  totals.pairs[at] := coalesce(totals.pairs[at], 0) + pairs;
  RETURN totals;
END $$;

-- sum(bigint) goes through numeric, which is several times slower.
CREATE AGGREGATE nbsql._sum(bigint) (SFUNC = int8pl, STYPE = bigint, COMBINEFUNC = int8pl, PARALLEL = SAFE);
