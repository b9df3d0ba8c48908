-- Text to tokens: the one tokenizer. Tokens travel as one string, separated by spaces, which is compact and quick.

CREATE FUNCTION nbsql._split(tokens text) RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT array_remove(string_to_array(coalesce(tokens, '') COLLATE "C", ' '), '')
$$;

-- Runs of letters, marks and numbers, and the characters that stand alone.
CREATE FUNCTION nbsql._default_tokens(body text, is_ascii boolean) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
  tokens text COLLATE "C" := body;
BEGIN
  -- A regular expression pays for each match, so replace() takes the commonest separators first.
  tokens := replace(replace(replace(tokens, E'\n', ' '), '.', ' '), ',', ' ');
  tokens := regexp_replace(tokens, '[^ a-zA-Z0-9!?$%\u0080-\U0010FFFF]+', ' ', 'g');
  tokens := replace(replace(replace(replace(tokens, '!', ' ! '), '?', ' ? '), '$', ' $ '), '%', ' % ');
  IF NOT is_ascii THEN
    tokens := regexp_replace(tokens, '[' || nbsql._separators() || ']+', ' ', 'g');
    tokens := regexp_replace(tokens, '[' || nbsql._lone_characters() || ']', ' \& ', 'g');
  END IF;
  RETURN regexp_replace(tokens, '[^ ]{41,}', '', 'g');
END $$;

-- A user's pattern as one group, so that the whole match is the token. Options such as (?i) have to stay in front.
CREATE FUNCTION nbsql._whole_match(pattern text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
  SELECT regexp_replace(pattern, '^(\(\?[a-z]+\))?(.*)$', '\1(\2)')
$$;

CREATE FUNCTION nbsql._snowball(language text) RETURNS regdictionary LANGUAGE sql STABLE PARALLEL SAFE AS $$
  SELECT oid::regdictionary FROM pg_catalog.pg_ts_dict
  WHERE dictname = (language || '_stem')::name AND dictnamespace = 'pg_catalog'::regnamespace
$$;

CREATE FUNCTION nbsql._tokenize(m nbsql._models, body text) RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
  is_ascii boolean;
  tokens   text COLLATE "C";
BEGIN
  IF octet_length(body) > nbsql._limit('body') THEN
    PERFORM nbsql._refuse_size('body', octet_length(body));
  END IF;
  body := body || '';  -- read a stored value once
  is_ascii := octet_length(body) = length(body);
  IF NOT is_ascii AND body IS NOT NFKC NORMALIZED THEN
    body := left(normalize(body, NFKC), nbsql._limit('body'));  -- one character can become 18
  END IF;

  IF m.keep_case THEN
    NULL;
  ELSIF is_ascii THEN
    body := lower(body COLLATE "C");
  ELSE
    -- Collations disagree on the dotted capital I and the final sigma.
    body := replace(body COLLATE "C", U&'\0130', 'i');  -- not the caller's collation, which may ignore accents
    body := replace(lower(body COLLATE nbsql._unicode), U&'\03C2', U&'\03C3');
  END IF;

  IF m.token_pattern IS NULL THEN
    tokens := nbsql._default_tokens(body, is_ascii);
  ELSE
    -- Spaces and control characters have a meaning in terms, so a token cannot hold them.
    SELECT translate(string_agg(match[1], E'\uFFFF'), E'\uFFFF \x01\x02\x03\x04\x05\x06\x07', ' ________') INTO tokens
    FROM regexp_matches(body COLLATE nbsql._unicode, nbsql._whole_match(m.token_pattern), 'g') match
    WHERE length(match[1]) <= 100 AND strpos(match[1], E'\uFFFF') = 0;
  END IF;

  -- A Snowball dictionary answers a stop word with an empty array, and any other word with its stem.
  IF m.stopwords IS NOT NULL OR m.stem IS NOT NULL THEN
    SELECT string_agg(coalesce((ts_lexize((SELECT * FROM nbsql._snowball(m.stem)), token))[1], token), ' ') INTO tokens
    FROM unnest(nbsql._split(tokens)) token
    WHERE ts_lexize((SELECT * FROM nbsql._snowball(m.stopwords)), token) IS DISTINCT FROM '{}';
  END IF;
  RETURN coalesce(tokens, '');
END $$;
