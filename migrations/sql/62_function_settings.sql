-- The server settings under which functions run, whatever the caller's are. A function that is not named here inherits
-- them from one that is. (A function with settings of its own is never inlined, so small SQL helpers must have none.)
DO $$
DECLARE
  name text;
  -- Also what makes SECURITY DEFINER safe.
  everywhere text := 'SET search_path = pg_catalog, pg_temp SET jit = off SET work_mem = ''64MB''
    SET standard_conforming_strings = on';
  -- Plans are cached for a whole session, perhaps while the tables were empty, and the planner cannot know how long an
  -- array is. So it is left only index probes and hashing, which suit any size.
  fixed_plans text := 'SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
    SET enable_mergejoin = off SET enable_nestloop = off SET enable_sort = off SET enable_hashagg = on
    SET enable_memoize = off SET max_parallel_workers_per_gather = 0';
  index_probes text := 'SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off';
  -- A user's keys and labels must read the same in every session.
  same_text text := 'SET TimeZone = UTC SET DateStyle = ISO SET IntervalStyle = postgres SET bytea_output = hex
    SET extra_float_digits = 1 SET row_security = off';
BEGIN
  FOREACH name IN ARRAY '{
    _predict, _explain, _leave_one_out, _features, _tuning_state, _status, _vocabulary, _count_changes, _recount
  }'::text[] LOOP
    EXECUTE format('ALTER FUNCTION nbsql.%I %s %s', name, everywhere, fixed_plans);
  END LOOP;

  FOREACH name IN ARRAY '{
    tokens, _tokenize_document, _fold_at_commit, _fold_now, _fold_shard, _delete_documents
  }'::text[] LOOP
    EXECUTE format('ALTER FUNCTION nbsql.%I %s %s', name, everywhere, index_probes);
  END LOOP;

  FOREACH name IN ARRAY '{_follow_table, attach, verify, rebuild, _attachment_status}'::text[] LOOP
    EXECUTE format('ALTER FUNCTION nbsql.%I %s %s', name, everywhere, same_text);
  END LOOP;

  FOREACH name IN ARRAY '{
    classify, scores, explain, create_model, drop_model, detach, grant_access, _forget_everything, _wait_to_fold,
    _copies, _save_fit, _save_alpha, _rename_offset, _keep_private
  }'::text[] LOOP
    EXECUTE format('ALTER FUNCTION nbsql.%I %s', name, everywhere);
  END LOOP;
END $$;

ALTER FUNCTION nbsql._same_key SET plan_cache_mode = force_generic_plan;

-- Sorting groups a fold's cells by term and puts them in index order in one go.
ALTER FUNCTION nbsql._fold_terms SET enable_hashagg = off SET enable_sort = on;
