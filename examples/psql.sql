-- Train, classify, correct and untrain from psql:
--
--   psql "$(nbsql db url)" -f examples/psql.sql
\set ON_ERROR_STOP on
BEGIN;

INSERT INTO nbsql.documents (model, key, label, body) VALUES
  ('news', '1', 'science', 'equation theorem algebra'),
  ('news', '2', 'politics', 'government election law'),
  ('news', '3', 'business', 'market finance trade');

SELECT nbsql.classify('a new election law', model => 'news');
SELECT label, round(probability::numeric, 2) AS probability FROM nbsql.scores('a new election law', 'news');

UPDATE nbsql.documents SET label = 'government' WHERE model = 'news' AND key = '2';
DELETE FROM nbsql.documents WHERE model = 'news' AND key = '1';
SELECT nbsql.classify('a new election law', model => 'news');

-- Training is part of the transaction, so this leaves the database as it was.
ROLLBACK;
