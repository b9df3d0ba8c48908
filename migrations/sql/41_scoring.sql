-- Joins texts' terms to the live counts and sums them. Nothing here writes or waits.

-- The terms to look up for some texts, each once, and beside each its pending cells. `changes` is NULL if none has any.
CREATE TYPE nbsql._lookups AS (terms text[] COLLATE "C", changes nbsql._cells[]);

CREATE FUNCTION nbsql._lookups_for(s nbsql._scorer, texts nbsql._terms_of_text[]) RETURNS nbsql._lookups
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  terms   text[] COLLATE "C" := (texts[1]).terms;
  changes nbsql._cells[];
BEGIN
  IF cardinality(texts) > 1 THEN
    -- Probes in the index's order take half the time.
    terms := ARRAY(
      SELECT term FROM (SELECT DISTINCT unnest(t.terms) COLLATE "C" AS term FROM unnest(texts) t OFFSET 0) each_once
      ORDER BY term);
  END IF;
  IF s.imagined IS NOT NULL OR EXISTS (SELECT FROM nbsql._pending WHERE model_id = s.model_id) THEN
    SELECT array_agg(cells ORDER BY place) INTO changes
    FROM unnest(terms) WITH ORDINALITY wanted (term, place)
    LEFT JOIN (
      SELECT term COLLATE "C", ROW(array_agg(class_id), array_agg(documents), array_agg(mass))::nbsql._cells AS cells
      FROM nbsql._pending_cells(s.model_id, s.labels, s.imagined)
      WHERE (term IN (SELECT unnest(terms))) IS TRUE
      GROUP BY 1) change USING (term);
  END IF;
  RETURN (terms, changes)::nbsql._lookups;
END $$;

-- Those of the terms that count in a score, with their live cells. `amounts` is passed through.
CREATE FUNCTION nbsql._weighed_terms(method text, s nbsql._scorer, lookups nbsql._lookups, amounts int[])
RETURNS TABLE (term text, amount int, kind int, classes int[], masses bigint[], evidence float8[], term_mass bigint,
               root float8, focus float8, backed_focus float8) LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT term, amount, CASE method WHEN 'weighted' THEN nbsql._kind(term) END, classes, masses, f.*
  FROM (
    SELECT term, amount, coalesce((changed).classes, classes) AS classes, coalesce((changed).masses, masses) AS masses
    FROM (SELECT term, amount, classes, masses,
                 CASE WHEN (change).classes IS NOT NULL
                      THEN nbsql._add_cells((classes, documents, masses), change) END AS changed
          FROM (SELECT unnest(lookups.terms), unnest(lookups.changes), unnest(amounts)) wanted (term, change, amount)
          LEFT JOIN nbsql._folded_cells(s.model_id, term) ON true OFFSET 0) both_sides
  ) live, nbsql._term_factors(method, s, classes, masses) f
  WHERE cardinality(classes) > 0 OR (method <> 'weighted' AND s.keeps_unseen) OFFSET 0
$$;

-- Each term of each text, with the factors of the formula in the methods file. A text that is `alone` needs no join.
CREATE FUNCTION nbsql._postings(
  method text, alone boolean, s nbsql._scorer, texts nbsql._terms_of_text[], lookups nbsql._lookups
) RETURNS TABLE (text_no int, term text, amount float8, classes int[], masses bigint[], evidence float8[],
                 term_mass bigint, weight float8, pull float8, base float8,
                 kind int, root float8, focus float8, backed_focus float8, earliness float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT text_no, term, amount / nbsql._amount_of_one(method), classes, masses, evidence, term_mass,
         CASE method WHEN 'weighted'
           THEN a1 + (a2 + a5 * brevity + a6 * earliness) * root + a3 * focus + a4 * backed_focus ELSE 1 END,
         CASE method WHEN 'weighted'
           THEN b1 + (b2 + b5 * brevity + b6 * earliness) * root + b3 * focus + b4 * backed_focus ELSE 1 END,
         CASE method WHEN 'complement' THEN -ln(s.alpha + coalesce(term_mass, 0)) ELSE 0 END,
         kind, root, focus, backed_focus, earliness
  FROM (
    SELECT *, nbsql._earliness(opening, term) AS earliness
    FROM (SELECT 1 AS text_no, * FROM nbsql._weighed_terms(method, s, lookups, (texts[1]).amounts) WHERE alone
          UNION ALL
          SELECT text_no, term, used.amount, kind, classes, masses, evidence, term_mass, root, focus, backed_focus
          -- The planner expects many rows of a series, so it hashes the other side and keeps each text's rows together.
          FROM (SELECT t.generate_series, unnest(t.terms) COLLATE "C", unnest(t.amounts)
                FROM ROWS FROM (unnest(texts), generate_series(1, cardinality(texts))) t) used (text_no, term, amount)
          JOIN nbsql._weighed_terms(method, s, lookups, NULL) USING (term) WHERE NOT alone) posting
    LEFT JOIN (SELECT * FROM nbsql._gatings(s.coefficients, texts) WHERE method = 'weighted') g USING (text_no, kind)
    OFFSET 0) posting
$$;

CREATE FUNCTION nbsql._classes_of(s nbsql._scorer)
RETURNS TABLE (class_id int, label text, prior float8, fitted_offset float8, size float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT *
  FROM (SELECT generate_series(1, cardinality(s.labels)), unnest(s.labels), unnest(s.priors), unnest(s.offsets),
               unnest(s.sizes)) class (class_id, label, prior, fitted_offset, size)
  WHERE prior IS NOT NULL
$$;

-- Every class of one text, best first.
CREATE TYPE nbsql._ranking AS (text_no int, known_terms int, labels text[], probabilities float8[], scores float8[]);

CREATE FUNCTION nbsql._rank(
  method text, alone boolean, s nbsql._scorer, texts nbsql._terms_of_text[], lookups nbsql._lookups
) RETURNS SETOF nbsql._ranking LANGUAGE sql STABLE PARALLEL SAFE AS $$
  WITH posting AS MATERIALIZED (
    SELECT text_no, amount * weight AS weight, amount * pull AS pull, amount * base AS base, classes, term_mass,
           CASE WHEN alone THEN masses END AS masses, CASE WHEN NOT alone THEN evidence END AS evidence
    FROM nbsql._postings(method, alone, s, texts, lookups)
  ), by_class_alone AS (
    SELECT 1 AS text_no, class_id, sum(weight * nbsql._evidence(method, s, class_id, mass, term_mass)) AS evidence
    FROM (SELECT weight, term_mass, unnest(classes) AS class_id, unnest(masses) AS mass FROM posting) cell
    GROUP BY class_id
  ), by_class_shared AS (
    SELECT text_no, class_id, sum(weight * evidence) AS evidence
    FROM (SELECT text_no, weight, unnest(classes) AS class_id, unnest(evidence) AS evidence FROM posting) cell
    GROUP BY text_no, class_id
  ), by_class AS (
    -- An array of a term's evidence pays for itself only when texts share it.
    SELECT * FROM by_class_alone WHERE alone UNION ALL SELECT * FROM by_class_shared WHERE NOT alone
  ), by_text AS (
    SELECT text_no, sum(pull) AS pull, sum(base) AS base, count(classes[1])::int AS known_terms
    FROM posting GROUP BY text_no
  ), scored AS (
    SELECT text_no, label, known_terms,
           prior + coalesce(evidence, 0) + coalesce(fitted_offset + pull * size + base, 0) AS score
    FROM generate_series(1, cardinality(texts)) text_no
    CROSS JOIN nbsql._classes_of(s)
    LEFT JOIN by_text USING (text_no)
    LEFT JOIN by_class USING (text_no, class_id)
  ), ranked AS (
    -- Rounding keeps the order in which floats were added from breaking a tie.
    SELECT text_no, coalesce(max(known_terms), 0) AS known_terms, max(score) AS best,
           array_agg(label ORDER BY round(score * 1e9) DESC, label COLLATE "C") AS labels,
           array_agg(score ORDER BY round(score * 1e9) DESC, label COLLATE "C") AS scores
    FROM scored GROUP BY text_no
  )
  SELECT text_no, known_terms, labels, ARRAY(SELECT unnest(softmax.odds) / softmax.total), scores
  FROM ranked, LATERAL (
    -- exp() raises an error on underflow.
    SELECT array_agg(odds) AS odds, sum(odds) AS total
    FROM (SELECT exp(greatest(unnest(scores) - best, -690)) AS odds) class) softmax
$$;

-- Each branch has a cached plan of its own, which holds only what its constants call for.
CREATE FUNCTION nbsql._score(s nbsql._scorer, texts nbsql._terms_of_text[]) RETURNS SETOF nbsql._ranking
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  lookups nbsql._lookups := nbsql._lookups_for(s, texts);
BEGIN
  IF cardinality(texts) = 1 THEN
    CASE s.method
      WHEN 'weighted' THEN RETURN QUERY SELECT * FROM nbsql._rank('weighted', true, s, texts, lookups);
      WHEN 'complement' THEN RETURN QUERY SELECT * FROM nbsql._rank('complement', true, s, texts, lookups);
      ELSE RETURN QUERY SELECT * FROM nbsql._rank('multinomial', true, s, texts, lookups);
    END CASE;
  ELSE
    CASE s.method
      WHEN 'weighted' THEN RETURN QUERY SELECT * FROM nbsql._rank('weighted', false, s, texts, lookups);
      WHEN 'complement' THEN RETURN QUERY SELECT * FROM nbsql._rank('complement', false, s, texts, lookups);
      ELSE RETURN QUERY SELECT * FROM nbsql._rank('multinomial', false, s, texts, lookups);
    END CASE;
  END IF;
END $$;

CREATE FUNCTION nbsql._live_scorer(m nbsql._models) RETURNS nbsql._scorer LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT nbsql._scorer_of(m, nbsql._live_totals(m.model_id), NULL)
$$;

-- One row for each body that is not NULL; none at all if the model has no documents.
CREATE FUNCTION nbsql._predict(bodies text[], model text) RETURNS SETOF nbsql._ranking
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER AS $$
DECLARE
  m     nbsql._models := nbsql._model(model);
  s     nbsql._scorer := nbsql._live_scorer(m);
  texts nbsql._terms_of_text[] := ARRAY(SELECT nbsql._terms_of(m, nbsql._tokenize(m, unnest(bodies))));
BEGIN
  RETURN QUERY SELECT * FROM nbsql._score(s, texts) r WHERE bodies[r.text_no] IS NOT NULL;
END $$;

-- The high costs make the planner use parallel workers for a table's worth of calls.
CREATE FUNCTION nbsql.scores(body text, model text DEFAULT 'default')
RETURNS TABLE (label text, probability float8, score float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 10000 ROWS 10 AS $$
BEGIN
  RETURN QUERY SELECT unnest(labels), unnest(probabilities), unnest(scores) FROM nbsql._predict(ARRAY[body], model);
END $$;

CREATE FUNCTION nbsql.classify(body text, model text DEFAULT 'default', min_probability float8 DEFAULT 0) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE COST 10000 AS $$
BEGIN
  IF min_probability NOT BETWEEN 0 AND 1 THEN
    RAISE 'min_probability must be from 0 to 1, not %', min_probability USING ERRCODE = 'NB003';
  END IF;
  RETURN (SELECT labels[1] FROM nbsql._predict(ARRAY[body], model)
          WHERE probabilities[1] >= coalesce(min_probability, 0));
END $$;

-- `wanted` limits it to some labels.
CREATE FUNCTION nbsql._explain(body text, model text, wanted text[])
RETURNS TABLE (label text, term text, contribution float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER AS $$
#variable_conflict use_column
DECLARE
  m       nbsql._models := nbsql._model(model);
  s       nbsql._scorer := nbsql._live_scorer(m);
  texts   nbsql._terms_of_text[] := ARRAY[nbsql._terms_of(m, nbsql._tokenize(m, body))];
  lookups nbsql._lookups := nbsql._lookups_for(s, texts);
BEGIN
  RETURN QUERY
  WITH posting AS MATERIALIZED (
    SELECT nbsql._readable(term) COLLATE "C" AS term, amount, weight, pull, base, classes, evidence
    FROM nbsql._postings(m.method, true, s, texts, lookups) ORDER BY 1
  ), class AS (
    SELECT * FROM nbsql._classes_of(s) WHERE wanted IS NULL OR label = ANY (wanted) ORDER BY label COLLATE "C"
  )
  SELECT label, part.* FROM class, LATERAL (
    SELECT NULL, prior + fitted_offset * (EXISTS (SELECT FROM posting))::int
    UNION ALL
    SELECT term, amount * (weight * coalesce(evidence[array_position(classes, class_id)], 0) + pull * size + base)
    FROM posting) part;
END $$;

CREATE FUNCTION nbsql.explain(body text, model text DEFAULT 'default')
RETURNS TABLE (label text, term text, contribution float8)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE COST 10000 AS $$
BEGIN
  RETURN QUERY SELECT * FROM nbsql._explain(body, model, NULL);
END $$;
