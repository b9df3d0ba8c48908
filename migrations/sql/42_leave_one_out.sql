-- Scores stored documents as if they had not been learned, for evaluating, auditing and tuning. Documents with the same
-- tokens are left out together, or each would give the others away.

-- The keys of each set of such copies, a page at a time, in an order that is as good as random and always the same.
CREATE FUNCTION nbsql._copies(model_name text, after bigint, page_size int)
RETURNS TABLE (fingerprint bigint, keys text[], bytes int) LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
BEGIN
  RETURN QUERY
  SELECT fingerprint, array_agg(key), min(bytes)
  FROM (SELECT key, hashtextextended(btrim(coalesce(_tokens, '')), 0) AS fingerprint,
               coalesce(octet_length(_tokens), 0) AS bytes
        FROM nbsql.documents WHERE model = model_name OFFSET 0) document
  WHERE fingerprint > after OR after IS NULL
  GROUP BY fingerprint ORDER BY fingerprint LIMIT page_size;
END $$;

-- `key_sets` is a JSON array of such sets, each as [fingerprint, keys]. Yields each one that still exists, and the
-- model without it. Keys can be guessed, so the fingerprint shows that the caller may read the documents.
CREATE FUNCTION nbsql._left_out(m nbsql._models, key_sets jsonb)
RETURNS TABLE (keys text[], labels text[], text_terms nbsql._terms_of_text, s nbsql._scorer)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  live     nbsql._totals := nbsql._live_totals(m.model_id);
  totals   nbsql._totals;
  key_set  jsonb;
  tokens   text;
  imagined nbsql._pending[];
  change   nbsql._pending;
BEGIN
  s := nbsql._scorer_of(m, live, NULL);
  FOR key_set IN SELECT jsonb_array_elements(key_sets) LOOP
    SELECT array_agg(d.key), array_agg(d.label), min(d.tokens) INTO keys, labels, tokens
    FROM (SELECT key, label, _tokens AS tokens FROM nbsql.documents
          WHERE model = m.name AND key = ANY (ARRAY(SELECT jsonb_array_elements_text(key_set -> 1)))) d
    WHERE hashtextextended(btrim(d.tokens), 0) = (key_set ->> 0)::bigint;
    CONTINUE WHEN keys IS NULL;

    text_terms := nbsql._terms_of(m, tokens);
    imagined := ARRAY(
      SELECT ROW(0, m.model_id, 0, -copies, -copies * text_terms.mass, -copies * text_terms.pairs, label,
                 text_terms.terms, array_fill(-copies::int, ARRAY[cardinality(text_terms.terms)]),
                 ARRAY(SELECT -copies * unnest(text_terms.amounts)), NULL)::nbsql._pending
      FROM (SELECT label, count(*) AS copies FROM unnest(labels) label GROUP BY label) class);

    IF m.method = 'weighted' THEN
      -- The class totals stay whole: tuning would learn to read the label from the one that shrank.
      s.imagined := imagined;
    ELSE
      totals := live;
      FOREACH change IN ARRAY imagined LOOP
        totals := nbsql._add_to_class(totals, change.label, change.documents, change.mass, change.pairs);
      END LOOP;
      s := nbsql._scorer_of(m, totals, imagined);
    END IF;
    RETURN NEXT;
  END LOOP;
END $$;

-- `alpha` tries a value in place of the model's. `surprise` is -ln of the probability of the stored label.
CREATE FUNCTION nbsql._leave_one_out(model text, key_sets jsonb, alpha float8 DEFAULT NULL)
RETURNS TABLE (key text, label text, predicted text, probability float8, surprise float8)
LANGUAGE plpgsql STABLE SECURITY DEFINER AS $$
DECLARE
  m nbsql._models := nbsql._model(model);
BEGIN
  m.alpha := coalesce(alpha, m.alpha);
  RETURN QUERY
  SELECT document.key, document.label, r.labels[1], coalesce(r.probabilities[1], 0),
         coalesce(r.scores[1] - r.scores[array_position(r.labels, document.label)] - ln(r.probabilities[1]), 'infinity')
  FROM nbsql._left_out(m, key_sets) o
  LEFT JOIN nbsql._score(o.s, ARRAY[o.text_terms]) r ON true,
  LATERAL (SELECT unnest(o.keys), unnest(o.labels)) document (key, label);
END $$;
