import { createHmac, timingSafeEqual } from "node:crypto";
import { realpathSync } from "node:fs";
import { createServer } from "node:http";
import { fileURLToPath } from "node:url";

const HEADER = "X-Certivant-Signature-V2";
const TOLERANCE_SECONDS = 300;
const MAX_BODY_BYTES = 1 << 20;

// rawBody is the body as it arrived, before any JSON parser.
// In Express, get it with express.raw({ type: "application/json" }).
export function verifyCertivantSignature(rawBody, header, secret) {
  if (!secret || typeof header !== "string") return false;
  const items = header.split(",").map((item) => item.trim());
  const timestamp = items.find((item) => /^t=\d+$/.test(item))?.slice(2);
  if (!timestamp || Math.abs(Date.now() / 1000 - timestamp) > TOLERANCE_SECONDS) return false;

  const expected = createHmac("sha256", secret).update(`${timestamp}.`).update(rawBody).digest();
  // After a rotation there is one v1 entry for each secret.
  return items
    .filter((item) => /^v1=[0-9a-f]{64}$/.test(item))
    .some((item) => timingSafeEqual(Buffer.from(item.slice(3), "hex"), expected));
}

function receive(request, response) {
  const chunks = [];
  let size = 0;
  request.on("data", (chunk) => {
    if ((size += chunk.length) <= MAX_BODY_BYTES) chunks.push(chunk);
  });
  request.on("end", () => {
    if (size > MAX_BODY_BYTES) return response.writeHead(413).end();
    const rawBody = Buffer.concat(chunks);
    const header = request.headers[HEADER.toLowerCase()];
    if (!verifyCertivantSignature(rawBody, header, process.env.WEBHOOK_SECRET)) {
      return response.writeHead(401).end("bad signature");
    }
    // Store the event before you answer, and skip an ID that you already have.
    const event = JSON.parse(rawBody);
    console.log("received", event.id, event.type);
    response.writeHead(204).end();
  });
}

// Run as a program, this file is a server. Imported, it starts nothing.
if (process.argv[1]?.endsWith(".mjs") && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  createServer(receive).listen(process.env.PORT ?? 3000, "127.0.0.1");
}
