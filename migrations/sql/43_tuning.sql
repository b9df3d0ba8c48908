-- What tuning reads and saves. The regression between the two runs in Python.

-- What each coefficient of the weighted method multiplies. `sums` has a row for each kind of term and class:
-- {kind, class id, six sums of gate * evidence}. Class id 0 has the sums of the gates alone, which size[c] multiplies.
CREATE FUNCTION nbsql._features(model text, key_sets jsonb)
RETURNS TABLE (labels text[], class_labels text[], sums float8[]) LANGUAGE plpgsql STABLE SECURITY DEFINER AS $$
DECLARE
  o       record;
  s       nbsql._scorer;
  texts   nbsql._terms_of_text[];
  lookups nbsql._lookups;
  brevity float8;
BEGIN
  FOR o IN SELECT * FROM nbsql._left_out(nbsql._model(model), key_sets) LOOP
    s := o.s;
    s.most_entropy := s.entropy_now;
    texts := ARRAY[o.text_terms];
    lookups := nbsql._lookups_for(s, texts);
    brevity := nbsql._brevity((o.text_terms).pairs);
    -- Class ids hold for one snapshot only, so the first row says what they stand for.
    class_labels := CASE WHEN labels IS NULL THEN s.labels END;
    labels := o.labels;
    sums := ARRAY(
      SELECT ARRAY[kind, class_id, sum(x), sum(x * root), sum(x * focus), sum(x * backed_focus),
                   sum(x * root) * brevity, sum(x * early_root)]
      FROM (SELECT kind, root, focus, backed_focus, early_root,
                   unnest(classes || 0) AS class_id, amount * unnest(evidence || 1::float8) AS x
            FROM (SELECT kind, amount, classes, evidence, root, focus, backed_focus, root * earliness AS early_root
                  FROM nbsql._postings('weighted', true, s, texts, lookups) OFFSET 0) posting) cell
      GROUP BY kind, class_id);
    RETURN NEXT;
  END LOOP;
END $$;

-- What tuning needs beside the features: the classes, the fit in use and the defaults.
CREATE FUNCTION nbsql._tuning_state(model text) RETURNS jsonb LANGUAGE plpgsql STABLE SECURITY DEFINER AS $$
DECLARE
  m nbsql._models := nbsql._model(model);
  s nbsql._scorer := nbsql._live_scorer(m);
BEGIN
  RETURN jsonb_build_object(
    'sizes', (SELECT jsonb_object_agg(label, size) FROM nbsql._classes_of(s)),
    'entropy_now', s.entropy_now,
    'fit', to_jsonb(nbsql._fit_of(m.model_id)) - 'model_id' || jsonb_build_object('most_entropy', s.most_entropy),
    'default', to_jsonb(nbsql._default_fit()));
END $$;

CREATE FUNCTION nbsql._save_fit(model text, fit jsonb) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  saved nbsql._fits := jsonb_populate_record(NULL::nbsql._fits, fit);
BEGIN
  saved.model_id := (nbsql._model(model)).model_id;
  INSERT INTO nbsql._fits SELECT saved.*
  ON CONFLICT (model_id) DO UPDATE SET (coefficients, prior_weight, most_entropy, offsets, documents) =
    (saved.coefficients, saved.prior_weight, saved.most_entropy, saved.offsets, saved.documents);
END $$;

CREATE FUNCTION nbsql._save_alpha(model text, new_alpha float8) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
  m nbsql._models := nbsql._model(model);
BEGIN
  m.alpha := new_alpha;
  UPDATE nbsql._models SET alpha = (nbsql._complete_settings(m)).alpha WHERE model_id = m.model_id;
END $$;

-- A renamed class keeps its fitted offset.
CREATE FUNCTION nbsql._rename_offset(model text, old_label text, new_label text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  UPDATE nbsql._fits SET offsets = offsets - old_label || jsonb_build_object(new_label, offsets -> old_label)
  WHERE model_id = (nbsql._model(model)).model_id AND offsets ? old_label AND NOT offsets ? new_label;
END $$;
