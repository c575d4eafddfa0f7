// Adapter for graphile-worker. Options: concurrency, queue (local queue size),
// delay (completion batching, ms), poll (ms), keys (0 schedules without job keys).
const fs = require("node:fs");
const readline = require("node:readline");
const { Logger, makeWorkerUtils, run } = require("graphile-worker");

/** @import { AddJobsJobSpec, Runner, TaskList, WorkerUtils } from "graphile-worker" */

const options = Object.fromEntries(process.argv.slice(2).map((a) => a.split("=")).map(([k, v]) => [k, +v]));
const logger = new Logger(() => (level, message) => level === "error" && console.error(message));
/** @type {GraphileConfig.WorkerOptions} */
const worker = { connectionString: process.env.DATABASE_URL, logger };
if (options.concurrency) Object.assign(worker, { concurrentJobs: options.concurrency, maxPoolSize: options.concurrency + 1 });
if (options.queue) worker.localQueue = { size: options.queue };
if ("delay" in options) worker.completeJobBatchDelay = worker.failJobBatchDelay = options.delay;
if (options.poll) worker.pollInterval = options.poll;

const now = () => Math.round((performance.timeOrigin + performance.now()) * 1000);
/** @type {(identifier: string, due: number, jobKey?: string) => AddJobsJobSpec} */
const spec = (identifier, due, jobKey) => ({ identifier, payload: { due }, runAt: new Date(due / 1000), jobKey });
/** @type {(payload: unknown) => number} */
const dueOf = (payload) => /** @type {{ due: number }} */ (payload).due;

/** @type {number[]} The due time and the start time of each run. */
let fires = [];
/** @type {AddJobsJobSpec[]} */
const successors = [];
let writing = false;
/** @type {Runner | undefined} */
let runner;
/** @type {WorkerUtils} */
let utils;

async function writeSuccessors() {
  while (successors.length) await utils.addJobs(successors.splice(0, 5000));
  writing = false;
}

/** @type {TaskList} */
const taskList = {
  once(payload) {
    fires.push(dueOf(payload), now());
  },
  // The built-in cron stops at minutes, so each run queues its successor for the next second.
  every(payload) {
    const started = now();
    fires.push(dueOf(payload), started);
    successors.push(spec("every", started - (started % 1e6) + 1e6));
    if (!writing) setImmediate(writeSuccessors);
    writing = true;
  },
};

/**
 * @param {number} n
 * @param {number} chunk
 * @param {(index: number) => AddJobsJobSpec} make
 */
async function load(n, chunk, make) {
  for (let done = 0; done < n; done += chunk) {
    const specs = Array.from({ length: Math.min(chunk, n - done) }, (_, i) => make(done + i));
    const { identifier, payload, ...rest } = specs[0];
    await (chunk === 1 ? utils.addJob(identifier, payload, rest) : utils.addJobs(specs));
  }
}

/** @type {Record<string, (...words: string[]) => unknown>} */
const commands = {
  async init() {
    await utils.migrate();
    return "select exists (select from graphile_worker._private_jobs)";
  },
  async start() {
    runner ??= await run({ preset: { worker }, taskList, parsedCronItems: [], noHandleSignals: true });
  },
  standby() {},
  heap() {},
  once: (prefix, n, due, chunk) => load(+n, +chunk, (i) => spec("once", +due, options.keys === 0 ? undefined : prefix + i)),
  every: (n, due) => load(+n, 1000, () => spec("every", +due)),
  keyed: (n, keys) => load(+n, 1000, (i) => ({ identifier: "once", payload: { due: 0 }, queueName: `key${i % +keys}` })),
  async callers(callers, seconds) {
    const end = now() + +seconds * 1e6;
    let calls = 0;
    const callUntilEnd = async () => {
      for (; now() < end; calls++) await utils.addJob("once", { due: 0 });
    };
    await Promise.all(Array.from({ length: +callers }, callUntilEnd));
    return calls;
  },
  count: () => fires.length / 2,
  dump(...file) {
    fs.writeFileSync(file.join(" "), BigInt64Array.from(fires, BigInt));
    fires = [];
  },
};

(async () => {
  utils = await makeWorkerUtils({ preset: { worker } });
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, ...args] = line.split(" ");
    console.log(`ok ${(await commands[name](...args)) ?? ""}`);
  }
  process.exit(0);
})();
