// Adapter for BullMQ's flows. Options: concurrency, pool (PostgreSQL connections), and redis (a
// port on loopback, in place of PostgreSQL).
const readline = require("node:readline");
const { FlowProducer, Worker, createPostgresBackend, runMigrations } = require("bullmq");
const { Client } = require("pg");

const options = Object.fromEntries(process.argv.slice(2).map((a) => a.split("=")).map(([k, v]) => [k, +v]));
const connectionString = process.env.DATABASE_URL;
const [connection, backend] = options.redis
  ? [{ host: "127.0.0.1", port: options.redis }, undefined]
  : [{ connectionString, max: options.pool ?? 10 }, createPostgresBackend];
const queueName = "flows";

const job = (name, children) => ({ name, queueName, children });

/** Each makes a tree of n jobs, whose top runs last. A child has one parent, so no other shape can be made. */
const shapes = {
  "many-to-one": (n) => job("top", Array.from({ length: n - 1 }, () => job("child"))),
  chain(n) {
    let below;
    for (let link = 1; link < n; link++) below = [job("child", below)];
    return job("top", below);
  },
};

const commands = {
  async init() {
    if (options.redis) return;
    const client = new Client({ connectionString });
    await client.connect();
    await runMigrations(client);
    await client.end();
  },
  async store(shape, n) {
    const producer = new FlowProducer({ connection }, backend);
    await producer.waitUntilReady();
    const began = performance.now();
    await producer.add(shapes[shape](+n));
    const seconds = (performance.now() - began) / 1000;
    await producer.close();
    return seconds;
  },
  /** Answers the seconds from the first handler's start until the last result is stored. */
  async drain(n) {
    let began;
    let started = 0;
    const handler = async () => {
      began ??= performance.now();
      started++;
    };
    const worker = new Worker(queueName, handler, { connection, concurrency: options.concurrency ?? 1 }, backend);
    const ended = await new Promise((resolve, reject) => {
      worker.on("completed", ({ name }) => name === "top" && resolve(performance.now()));
      worker.on("error", reject);
    });
    await worker.close();
    if (started !== +n) throw new Error(`${started} of ${n} jobs ran`);
    return (ended - began) / 1000;
  },
};

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, ...args] = line.split(" ");
    console.log(`ok ${(await commands[name](...args)) ?? ""}`);
  }
  process.exit(0);
})();
