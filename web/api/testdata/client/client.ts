// Publishes and reads through types that were generated from the served document.
import createClient from "openapi-fetch";
import type { paths } from "./schema.js";

declare const process: { env: Record<string, string> };

const api = createClient<paths>({ baseUrl: process.env.API_URL, headers: { Authorization: `Bearer ${process.env.API_KEY}` } });
const org = "acme";

const published = await api.POST("/orgs/{org}/events", { params: { path: { org } }, body: { type: "document.uploaded", data: { pages: 2 } } });
const event = await api.GET("/orgs/{org}/events/{id}", { params: { path: { org, id: published.data!.id } } });

await api.PUT("/orgs/{org}/kyc/requests/{id}", { params: { path: { org, id: "req_1" } }, body: { status: "approved" } });
const requests = await api.GET("/orgs/{org}/kyc/requests", { params: { path: { org }, query: { status: ["review", "approved"] } } });

const refused = await api.POST("/orgs/{org}/events", { params: { path: { org } }, body: { type: "not a type", data: 1 } });

console.log(JSON.stringify({ data: event.data!.data, statuses: requests.data!.data.map((request) => request.status), field: refused.error!.field }));
