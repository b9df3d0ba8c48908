-- Tokens to terms, which are what gets counted. See docs/scoring.md.

-- A document's distinct terms, and what each adds to its class: its amount. `mass` and `pairs` are the sum and the
-- number of the amounts of words and phrases. `opening` is the first tokens, with a space around each.
CREATE TYPE nbsql._terms_of_text AS (terms text[], amounts int[], mass bigint, pairs int, opening text);

-- Shares are whole multiples of 2^-30, so that sums are exact in any order.
CREATE FUNCTION nbsql._amount_of_one(method text) RETURNS float8 LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE method WHEN 'weighted' THEN 2 ^ 30 ELSE 1 END
$$;

-- 1 word, 2 phrase, 3 letters, 4 edge, 5 pair. The last three start with their number as a control character.
CREATE FUNCTION nbsql._kind(term text) RETURNS int LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE WHEN ascii(term) <= 5 THEN ascii(term) WHEN strpos(term, ' ') > 0 THEN 2 ELSE 1 END
$$;

CREATE FUNCTION nbsql._readable(term text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT CASE
    WHEN ascii(term) = 3 THEN 'letters: ' || replace(substr(term, 2), ' ', '_')
    WHEN starts_with(term, E'\x04^') THEN 'start: ' || substr(term, 3)
    WHEN starts_with(term, E'\x04$') THEN 'end: ' || substr(term, 3)
    WHEN ascii(term) = 5 THEN 'pair: ' || substr(term, 2)
    ELSE term
  END
$$;

-- Terms that tell much in a short text and cost little in a long one.
CREATE FUNCTION nbsql._extra_terms(tokens text[]) RETURNS text[] LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  n    int := cardinality(tokens);
  head text[] COLLATE "C" := tokens[:8];
  line text := ' ' || array_to_string(tokens[:100], ' ') || ' ';
BEGIN
  RETURN ARRAY(
    SELECT E'\x03' || substr(line, generate_series(1, length(line) - 3), 4) COLLATE "C" WHERE length(line) <= 200
    UNION
    SELECT unnest(ARRAY[
      E'\x04^' || head[1], E'\x04^' || array_to_string(head[:2], ' '), E'\x04^' || array_to_string(head[:3], ' '),
      E'\x04$' || tokens[n], E'\x04$' || array_to_string(tokens[n - 1:], ' ')])
    UNION
    SELECT E'\x05' || least(first, later) || ' ' || greatest(first, later)
    FROM (SELECT head[i] AS first, unnest(head[i + 2:]) AS later FROM (SELECT generate_series(1, 6) AS i) i) pair);
END $$;

-- Thai has no spaces and few letters, so runs of up to four that start with one of them stand in for its words.
CREATE FUNCTION nbsql._long_phrases(tokens text[], ngrams int, has_thai boolean) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
  RETURN ARRAY(
    SELECT array_to_string(run[:size], ' ')
    FROM (SELECT ARRAY[unnest(tokens), unnest(tokens[2:]), unnest(tokens[3:]), unnest(tokens[4:]), unnest(tokens[5:])]
                 AS run) runs,
         generate_series(3, greatest(ngrams, 4 * has_thai::int)) size
    WHERE run[size] IS NOT NULL AND (size <= ngrams OR ascii(run[1]) BETWEEN x'0E01'::int AND x'0E5B'::int));
END $$;

CREATE FUNCTION nbsql._terms_of(m nbsql._models, token_string text) RETURNS nbsql._terms_of_text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  tokens     text[] COLLATE "C" := nbsql._split(token_string);
  has_extras boolean := m.method = 'weighted' AND m.ngrams > 1;
  has_thai   boolean := has_extras AND octet_length(token_string) > length(token_string)
                        AND token_string COLLATE "C" ~ '[\u0E01-\u0E5B]';
  phrases    text[] COLLATE "C";
  result     nbsql._terms_of_text;
  share      int;
BEGIN
  IF tokens = '{}' THEN
    RETURN ROW('{}', '{}', 0, 0, '')::nbsql._terms_of_text;
  END IF;
  IF m.ngrams > 1 THEN
    phrases := ARRAY(SELECT unnest(tokens[:cardinality(tokens) - 1]) || (' ' || unnest(tokens[2:])));
  END IF;
  IF m.ngrams > 2 OR has_thai THEN
    phrases := phrases || nbsql._long_phrases(tokens, m.ngrams, has_thai);
  END IF;

  IF m.method IN ('multinomial', 'complement') THEN
    SELECT array_agg(term), array_agg(occurrences::int) INTO result.terms, result.amounts
    FROM (SELECT term, count(*) AS occurrences FROM (SELECT unnest(tokens || phrases) AS term) every GROUP BY term) t;
    result.pairs := cardinality(result.terms);
    result.mass := cardinality(tokens) + coalesce(cardinality(phrases), 0);
    RETURN result;
  END IF;

  result.terms := ARRAY(SELECT DISTINCT unnest(tokens || phrases));
  result.pairs := cardinality(result.terms);
  share := CASE m.method WHEN 'presence' THEN 1 ELSE nbsql._amount_of_one(m.method) / sqrt(result.pairs) END;
  result.mass := share::bigint * result.pairs;
  result.opening := ' ' || array_to_string(tokens[:40], ' ') || ' ';
  IF has_extras THEN
    result.terms := result.terms || nbsql._extra_terms(tokens);
  END IF;
  result.amounts := array_fill(share, ARRAY[cardinality(result.terms)]);
  RETURN result;
END $$;
