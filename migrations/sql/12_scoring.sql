-- Joins texts' terms to the live counts and sums them. Nothing here writes or waits.

-- Each term of some texts that counts in their scores, with the factors of the formula in the methods file. A term
-- that several texts share is looked up and weighed once.
CREATE FUNCTION nbsql._postings(method text, s nbsql._scorer, texts nbsql._terms_of_text[])
RETURNS TABLE (text_no int, term text, amount float8, classes int[], evidence float8[], weight float8, pull float8,
               base float8, kind int, root float8, focus float8, backed_focus float8, brevity float8, earliness float8)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
  WITH wanted AS NOT MATERIALIZED (SELECT unnest(terms) COLLATE "C" AS term FROM unnest(texts)),
  change AS (
    SELECT term COLLATE "C", ROW(array_agg(class_id), array_agg(documents), array_agg(mass))::nbsql._cells AS cells
    FROM nbsql._pending_cells(s.model_id, s.labels, s.imagined)
    WHERE (term IN (SELECT term FROM wanted)) IS TRUE
    GROUP BY 1
  ), folded AS (
    SELECT term COLLATE "C", cells.*
    FROM (SELECT unnest(CASE cardinality(texts) WHEN 1 THEN (texts[1]).terms COLLATE "C"
                        ELSE ARRAY(SELECT DISTINCT term FROM wanted) END) AS term) each_once,
         nbsql._folded_cells(s.model_id, term) cells
  ), live AS (
    SELECT term, coalesce((changed).classes, classes) AS classes, coalesce((changed).masses, masses) AS masses
    FROM (SELECT term, classes, masses,
                 CASE WHEN change.term IS NOT NULL
                      THEN nbsql._add_cells((classes, documents, masses), cells) END AS changed
          FROM folded FULL JOIN change USING (term) OFFSET 0) both_sides
  ), weighed AS (
    SELECT term, CASE method WHEN 'weighted' THEN nbsql._kind(term) END AS kind, classes, f.*
    FROM live, nbsql._term_factors(method, s, classes, masses) f WHERE cardinality(classes) > 0 OFFSET 0
  )
  SELECT text_no, term, amount / nbsql._amount_of_one(method), classes, evidence,
         CASE method WHEN 'weighted'
           THEN a1 + (a2 + a5 * brevity + a6 * earliness) * root + a3 * focus + a4 * backed_focus ELSE 1 END,
         CASE method WHEN 'weighted'
           THEN b1 + (b2 + b5 * brevity + b6 * earliness) * root + b3 * focus + b4 * backed_focus ELSE 1 END,
         coalesce(base, CASE method WHEN 'complement' THEN -ln(s.alpha) ELSE 0 END),
         kind, root, focus, backed_focus, brevity, earliness
  FROM (SELECT *, nbsql._earliness(opening, term) AS earliness
        FROM (SELECT t.ordinality::int AS text_no, unnest(t.terms) COLLATE "C" AS term, unnest(t.amounts) AS amount
              FROM unnest(texts) WITH ORDINALITY t) posting
        LEFT JOIN weighed USING (term)
        LEFT JOIN (SELECT * FROM nbsql._gatings(s.coefficients, texts) WHERE method = 'weighted') g
          USING (text_no, kind)
        WHERE classes IS NOT NULL OR (method <> 'weighted' AND s.keeps_unseen) OFFSET 0) posting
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

CREATE FUNCTION nbsql._rank(method text, s nbsql._scorer, texts nbsql._terms_of_text[]) RETURNS SETOF nbsql._ranking
LANGUAGE sql STABLE PARALLEL SAFE AS $$
  WITH posting AS MATERIALIZED (
    SELECT text_no, classes, evidence, amount * weight AS weight, amount * pull AS pull, amount * base AS base
    FROM nbsql._postings(method, s, texts)
  ), by_class AS (
    SELECT text_no, class_id, sum(weight * evidence) AS evidence
    FROM (SELECT text_no, weight, unnest(classes) AS class_id, unnest(evidence) AS evidence FROM posting) cell
    GROUP BY text_no, class_id
  ), by_text AS (
    SELECT text_no, sum(pull) AS pull, sum(base) AS base, count(classes)::int AS known_terms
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

-- A branch for each method gives each a cached plan of its own.
CREATE FUNCTION nbsql._score(s nbsql._scorer, texts nbsql._terms_of_text[]) RETURNS SETOF nbsql._ranking
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  CASE s.method
    WHEN 'weighted' THEN RETURN QUERY SELECT * FROM nbsql._rank('weighted', s, texts);
    WHEN 'multinomial' THEN RETURN QUERY SELECT * FROM nbsql._rank('multinomial', s, texts);
    WHEN 'complement' THEN RETURN QUERY SELECT * FROM nbsql._rank('complement', s, texts);
    WHEN 'presence' THEN RETURN QUERY SELECT * FROM nbsql._rank('presence', s, texts);
  END CASE;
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

CREATE FUNCTION nbsql.explain(body text, model text DEFAULT 'default')
RETURNS TABLE (label text, term text, contribution float8)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER COST 10000 AS $$
#variable_conflict use_column
DECLARE
  m     nbsql._models := nbsql._model(model);
  s     nbsql._scorer := nbsql._live_scorer(m);
  texts nbsql._terms_of_text[] := ARRAY[nbsql._terms_of(m, nbsql._tokenize(m, body))];
BEGIN
  RETURN QUERY
  WITH posting AS MATERIALIZED (SELECT * FROM nbsql._postings(m.method, s, texts))
  SELECT * FROM (
    SELECT label, NULL AS term, prior + fitted_offset * (EXISTS (SELECT FROM posting))::int FROM nbsql._classes_of(s)
    UNION ALL
    SELECT label, nbsql._readable(term),
           amount * (weight * coalesce(evidence[array_position(classes, class_id)], 0) + pull * size + base)
    FROM posting, nbsql._classes_of(s)
  ) part
  ORDER BY label COLLATE "C", term COLLATE "C" NULLS FIRST;
END $$;
