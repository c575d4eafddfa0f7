// A service that enqueues a job in its own transaction, and handles that job.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import pg from "pg";
import { Webhook } from "standardwebhooks";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const webhook = new Webhook(process.env.SIGNING_SECRET);
await pool.query("CREATE TABLE IF NOT EXISTS photos (name text PRIMARY KEY)");

async function addPhoto(name, response) {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await client.query("INSERT INTO campanile_inbox (kind, args) VALUES ('thumbnail', $1)", [{ name }]);
    // If the photo is there already, this fails and takes the job with it.
    await client.query("INSERT INTO photos (name) VALUES ($1)", [name]);
    await client.query("COMMIT");
    response.writeHead(201).end();
  } catch (error) {
    await client.query("ROLLBACK");
    response.writeHead(409).end(error.message);
  } finally {
    client.release();
  }
}

async function makeThumbnail(request, response) {
  let args;
  try {
    args = webhook.verify(await text(request), request.headers);
  } catch (error) {
    return response.writeHead(401).end(error.message);
  }
  if (!args.name.endsWith(".jpg")) {
    return response.writeHead(422).end("only a JPEG has a thumbnail"); // gives up
  }
  response.writeHead(200, { "content-type": "application/json" });
  response.end(JSON.stringify({ thumbnail: `small-${args.name}` })); // the job's result
}

const server = createServer((request, response) => {
  if (request.method === "POST" && request.url === "/jobs/thumbnail") {
    makeThumbnail(request, response);
  } else if (request.method === "POST" && request.url.startsWith("/photos/")) {
    addPhoto(request.url.slice("/photos/".length), response);
  } else {
    response.writeHead(404).end();
  }
});
server.listen(process.env.PORT ?? 3000, "127.0.0.1", () => {
  console.error(`listening on 127.0.0.1:${server.address().port}`);
});
