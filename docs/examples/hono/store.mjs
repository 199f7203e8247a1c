import pg from "pg";

export const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
// Unheard, the error of a lost connection would end the process.
pool.on("error", console.error);
pool.on("connect", (db) => db.on("error", console.error));

export async function transaction(work) {
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    await work(db);
    await db.query("COMMIT");
    db.release();
  } catch (error) {
    db.release(true); // Closing the connection rolls back.
    throw error;
  }
}

// An older version never replaces a newer one, in whatever order they come.
export function saveStatus(db, id, status, version) {
  return db.query(
    `INSERT INTO kyc_requests AS r (id, status, version) VALUES ($1, $2, $3)
     ON CONFLICT (id) DO UPDATE SET status = $2, version = $3 WHERE r.version < $3`,
    [id, status, version],
  );
}
