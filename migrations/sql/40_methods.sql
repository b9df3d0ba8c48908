-- The formulas of the four methods, which docs/scoring.md derives. All of them have this shape, in which only the cells
-- that exist take any work:
--
--   score[c] = bias[c] + sum over terms w of amount[w] * (weight[w] * evidence[w, c] + pull[w] * size[c] + base[w])
--
-- where evidence[w, c] is 0 if the class does not have the term.

-- A model as one snapshot sees it. Its arrays run by class id.
CREATE TYPE nbsql._scorer AS (
  model_id     int,
  method       text,
  alpha        float8,
  keeps_unseen boolean,
  unit         float8,    -- the mean amount of a (document, term) pair
  labels       text[],
  priors       float8[],  -- NULL where there is no class
  offsets      float8[],  -- fitted to texts with known terms, so added only to those: bias = prior + offset
  scales       float8[],
  sizes        float8[],
  smallness    float8[],
  coefficients float8[],
  prior_weight float8,
  most_entropy float8,    -- what focus is measured against: that of the last fit, else of the classes now
  entropy_now  float8,
  imagined     nbsql._pending[]
);

-- By [1 evidence, 2 class size][kind of term][gate]. Pooled over many corpora; tuning starts from them.
CREATE FUNCTION nbsql._default_fit() RETURNS nbsql._fits LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT ROW(NULL, '{
    {{-0.26,  2.28,  0.89,  0.92, -1.59, 0},
     { 0.28, -0.65,  1.20,  0.08,  0.40, 0},
     {-0.14,  0.68, -0.37,  0.00,  0.14, 0},
     { 0.38,  0.39,  0.40, -0.30, -0.35, 0},
     { 0.12,  0.22,  0.15, -0.70,  0.17, 0}},
    {{ 0.43, -0.49, -0.20,  1.52,  0.16, 0},
     { 0.16,  0.09,  0.03, -0.53,  0.04, 0},
     { 0.03,  0.13,  0.01, -0.02, -0.04, 0},
     {-0.21, -0.07, -0.05,  0.21,  0.02, 0},
     { 0.01, -0.11, -0.29,  0.21,  0.06, 0}}}', 1.48, NULL, '{}', 0)::nbsql._fits
$$;

CREATE FUNCTION nbsql._fit_of(model int) RETURNS nbsql._fits LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
  RETURN coalesce((SELECT f FROM nbsql._fits f WHERE f.model_id = model), nbsql._default_fit());
END $$;

-- Multinomial: Manning, Raghavan and Schuetze (2008). Complement: Rennie et al. (2003).
CREATE FUNCTION nbsql._scorer_of(m nbsql._models, totals nbsql._totals, imagined nbsql._pending[])
RETURNS nbsql._scorer LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  s             nbsql._scorer;
  fit           nbsql._fits;
  classes       float8;
  all_documents float8;
  all_mass      float8;
  largest       float8;
  mean_mass     float8;
  size_cap      float8;
  smoothing     float8;
BEGIN
  s.model_id := m.model_id;
  s.method := m.method;
  s.alpha := m.alpha;
  s.keeps_unseen := m.unseen = 'smooth';
  s.labels := totals.labels;
  s.imagined := imagined;
  s.prior_weight := 1;
  SELECT count(*), sum(documents), sum(mass), max(documents), sum(mass) / nullif(sum(pairs), 0)
  INTO classes, all_documents, all_mass, largest, s.unit
  FROM (SELECT unnest(totals.documents)::float8, unnest(totals.masses)::float8, unnest(totals.pairs)::float8)
       class (documents, mass, pairs)
  WHERE documents > 0;

  IF m.method = 'weighted' THEN
    fit := nbsql._fit_of(m.model_id);
    s.coefficients := fit.coefficients;
    s.prior_weight := fit.prior_weight;
    -- A stray label, with a document or two beside far larger classes, must not move what the others are measured by.
    SELECT nullif(avg(mass), 0), least(5, avg(mass) / min(nullif(mass, 0))), ln(greatest(count(*), 2)::float8)
    INTO mean_mass, size_cap, s.entropy_now
    FROM (SELECT unnest(totals.documents), unnest(totals.masses)::float8) class (documents, mass)
    WHERE documents >= 5 OR documents * 10 > largest;
    s.most_entropy := coalesce(fit.most_entropy, s.entropy_now);
  ELSIF m.method <> 'presence' THEN
    smoothing := m.alpha * greatest(nbsql._live_vocabulary(totals, imagined), 1);
  END IF;

  SELECT
    array_agg(CASE
      WHEN documents <= 0 THEN NULL
      WHEN m.prior = 'learned' THEN s.prior_weight * ln(documents / all_documents)
      WHEN m.method = 'complement' THEN 0
      ELSE -ln(classes) END),
    array_agg(coalesce((fit.offsets -> label)::float8, 0)),
    array_agg(sqrt(smallness) / (m.alpha * coalesce(s.unit, 1))),
    array_agg(CASE m.method
      WHEN 'weighted' THEN ln(least(smallness, size_cap))
      WHEN 'multinomial' THEN ln(m.alpha / (mass + smoothing))
      WHEN 'complement' THEN ln(all_mass - mass + smoothing)
      WHEN 'presence' THEN ln(m.alpha / (documents + 2 * m.alpha)) END),
    array_agg(smallness)
  INTO s.priors, s.offsets, s.scales, s.sizes, s.smallness
  FROM (SELECT *, coalesce(mean_mass / nullif(mass, 0), 1) AS smallness
        FROM (SELECT unnest(totals.labels), unnest(totals.documents)::float8, unnest(totals.masses)::float8)
             class (label, documents, mass)) class;
  RETURN s;
END $$;

------------------------------------------------------------------------------------------------------------------------
-- The rest runs once per term or cell. It is inlined into the scoring query, where `method` is a constant, so each
-- method's plan holds only its own arithmetic.

-- `term_mass` is the sum of the term's cells, which only the complement method needs.
CREATE FUNCTION nbsql._evidence(method text, s nbsql._scorer, class_id int, mass bigint, term_mass bigint)
RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE method
    WHEN 'weighted' THEN ln(1 + mass * s.scales[class_id])
    WHEN 'complement' THEN -ln(1 - mass / (s.alpha + term_mass))
    ELSE ln(1 + mass / s.alpha) END
$$;

-- What depends on a term's counts alone: its evidence for each class that has it, and the weighted method's gates 2 to
-- 4. Gate 1 is 1.
CREATE FUNCTION nbsql._term_factors(method text, s nbsql._scorer, classes int[], masses bigint[])
RETURNS TABLE (evidence float8[], term_mass bigint, root float8, focus float8, backed_focus float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT evidence, term_mass, root, focus, backed_focus
  FROM (
    SELECT '{multinomial, presence}'::text[] AS methods,
           ARRAY(SELECT nbsql._evidence(method, s, 0, unnest(masses), 0)) AS evidence,
           0::bigint AS term_mass, 0::float8 AS root, 0::float8 AS focus, 0::float8 AS backed_focus
    UNION ALL
    SELECT '{complement}'::text[], ARRAY(SELECT nbsql._evidence(method, s, 0, unnest(masses), term_mass)),
           term_mass, 0::float8, 0::float8, 0::float8
    FROM (SELECT nbsql._sum(mass) AS term_mass FROM (SELECT unnest(masses) AS mass) cell) term
    UNION ALL
    SELECT '{weighted}'::text[], evidence, 0::bigint, sqrt(focus), focus, focus * mass / (mass + 5 * s.unit)
    FROM (
      SELECT array_agg(nbsql._evidence(method, s, class_id, mass, 0)) AS evidence, nbsql._sum(mass) AS mass,
             greatest(0, 1 - (ln(sum(spread)) - sum(spread * ln(spread)) / sum(spread)) / s.most_entropy) AS focus
      FROM (SELECT *, mass * s.smallness[class_id] AS spread
            FROM (SELECT unnest(classes) AS class_id, unnest(masses) AS mass) cell OFFSET 0) cell
    ) term
  ) formulas
  WHERE method = ANY (methods)
$$;

CREATE FUNCTION nbsql._brevity(pairs int) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT 5 / sqrt(pairs + 10)
$$;

-- What the weighted method knows of a text before it looks at the counts, for each kind of term.
CREATE FUNCTION nbsql._gatings(c float8[], texts nbsql._terms_of_text[])
RETURNS TABLE (text_no int, kind int, opening text, brevity float8,
               a1 float8, a2 float8, a3 float8, a4 float8, a5 float8, a6 float8,
               b1 float8, b2 float8, b3 float8, b4 float8, b5 float8, b6 float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT ordinality::int, k, opening, nbsql._brevity(pairs),
         c[1][k][1], c[1][k][2], c[1][k][3], c[1][k][4], c[1][k][5], c[1][k][6],
         c[2][k][1], c[2][k][2], c[2][k][3], c[2][k][4], c[2][k][5], c[2][k][6]
  FROM (SELECT ordinality, opening, pairs, generate_series(1, 5) AS k FROM unnest(texts) WITH ORDINALITY) t OFFSET 0
$$;

CREATE FUNCTION nbsql._earliness(opening text, term text) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT coalesce(50 / (nullif(strpos(opening COLLATE "C", ' ' || term || ' '), 0) + 49)::float8, 0)
$$;
