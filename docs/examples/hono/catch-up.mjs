import { setTimeout as sleep } from "node:timers/promises";
import { pool, saveStatus, transaction } from "./store.mjs";

const { KURIER_URL, ORG, API_KEY } = process.env;

async function fetchPage(cursor) {
  const query = new URLSearchParams({ limit: 250, ...(cursor && { cursor }) });
  const response = await fetch(`${KURIER_URL}/api/v1/orgs/${ORG}/catch-up/requests?${query}`, {
    headers: { Authorization: `Bearer ${API_KEY}` },
  });
  if (response.ok) return response.json();
  const problem = await response.text();
  if (response.status !== 429) throw new Error(`${response.status} ${problem}`);
  await sleep(1000 * response.headers.get("Retry-After"));
  return fetchPage(cursor);
}

const stored = await pool.query("SELECT cursor FROM cursors WHERE feed = 'requests'");
let page = { next_cursor: stored.rows[0]?.cursor, has_more: true };
while (page.has_more) {
  page = await fetchPage(page.next_cursor);
  // The cursor commits with its rows, so a crash skips nothing.
  await transaction(async (db) => {
    for (const { id, status, version } of page.data) await saveStatus(db, id, status, version);
    await db.query(
      "INSERT INTO cursors VALUES ('requests', $1) ON CONFLICT (feed) DO UPDATE SET cursor = $1",
      [page.next_cursor],
    );
  });
  console.log("caught up on", page.data.length, "requests");
}
await pool.end();
