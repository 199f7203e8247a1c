import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { saveStatus, transaction } from "./store.mjs";
import { verifyCertivantSignature } from "./verify.mjs";

const secret = process.env.WEBHOOK_SECRET;
const app = new Hono();

app.post("/webhooks", bodyLimit({ maxSize: 1 << 20 }), async (c) => {
  const rawBody = Buffer.from(await c.req.arrayBuffer());
  const header = c.req.header("X-Certivant-Signature-V2");
  if (!verifyCertivantSignature(rawBody, header, secret)) return c.text("bad signature", 401);

  // The signature covers the body only, so the header must agree with it.
  const event = JSON.parse(rawBody);
  const eventId = c.req.header("X-Certivant-Event-Id");
  if (eventId !== event.id) return c.text("the event ID differs from the body's", 400);

  // The ID and the work commit together. If the work throws, the ID is rolled back,
  // Hono answers 500, and the retry finds the event new. A concurrent copy waits at the insert.
  await transaction(async (db) => {
    const { rowCount: isNew } = await db.query(
      "INSERT INTO handled_events (id) VALUES ($1) ON CONFLICT DO NOTHING",
      [eventId],
    );
    if (isNew && event.sequence) await saveStatus(db, event.request_id, event.data.status, event.sequence);
  });
  return c.body(null, 204);
});

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) });
