-- A table that trains a model from its `team` column, and gets the model's guess in `predicted_label` on insert.
-- Run it as the owner of the nbsql schema. The table's writers need no access to nbsql.

CREATE TABLE tickets (
  id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  subject         text,
  message         text,
  team            text,  -- set by people; guesses stay out of it, so that the model never learns its own
  predicted_label text
);

SELECT nbsql.attach('tickets', body => 'subject, message', label => 'team', model => 'tickets');

CREATE FUNCTION predict_team() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  -- SERIALIZABLE transactions that both classify and train can fail each other at commit, past any handler.
  IF current_setting('transaction_isolation') <> 'serializable' THEN
    NEW.predicted_label := nbsql.classify(
      left(concat_ws(E'\n', NEW.subject, NEW.message), 20000), model => 'tickets');
  END IF;
  RETURN NEW;
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'no predicted_label: %', SQLERRM;
  RETURN NEW;
END $$;

REVOKE ALL ON FUNCTION predict_team FROM PUBLIC;

CREATE TRIGGER predict_team BEFORE INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION predict_team();
