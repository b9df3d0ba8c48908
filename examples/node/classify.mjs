// npm install && NBSQL_DATABASE_URL="$(nbsql db url)" node classify.mjs "a new election law"
import pg from "pg";

const text = process.argv[2] ?? "a new election law";
const client = new pg.Client({ connectionString: process.env.NBSQL_DATABASE_URL });
await client.connect();
try {
  // With keys, running this again teaches nothing twice.
  await client.query(
    `INSERT INTO nbsql.documents (model, key, label, body)
     SELECT 'news', * FROM unnest($1::text[], $2::text[], $3::text[])
     ON CONFLICT (model, key) DO UPDATE SET label = excluded.label, body = excluded.body`,
    [
      ["1", "2", "3"],
      ["science", "politics", "business"],
      ["equation theorem algebra", "government election law", "market finance trade"],
    ],
  );
  const { rows } = await client.query("SELECT label, probability FROM nbsql.scores($1, 'news')", [text]);
  console.log(JSON.stringify(rows[0]));
} finally {
  await client.end();
}
