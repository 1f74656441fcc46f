import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Troupe } from "troupe";
import type { Project } from "../support/project";
import { range } from "../support/rows";
import { untilTolerant } from "../support/wait";

/** Something that a user does over and over, and that remembers what Troupe has acknowledged. */
export interface Workload {
  /** Each is repeated by itself. A step may fail with one of Troupe's errors, but fails an assertion for a wrong answer. */
  steps: Record<string, () => Promise<unknown>>;
  /** Each is one of the faults, and may fail as a step may. */
  commands?: Record<string, () => Promise<unknown>>;
  /** Runs once the faults and the steps have ended. */
  verify(): Promise<unknown>;
}

export type StartWorkload = (troupe: Troupe, project: Project) => Promise<Workload>;

/** A total has every addition that was answered, and none that was never made. */
function counting(ledger: any) {
  let total = 0;
  let unanswered = 0;
  return async () => {
    unanswered++;
    const now = await ledger.addWithEntry();
    assert.ok(now > total && now <= total + unanswered, `${unanswered} additions took ${total} to ${now}.`);
    [total, unanswered] = [now, 0];
  };
}

const actors: StartWorkload = async (troupe) => {
  const ledger = counting(await troupe.actors.spawn("work.ts:Ledger", { name: "ledger", durable: true }));
  const family = troupe.actors.family("work.ts:Ledger", { name: "ledgers", durable: true, sleepAfterS: 0.05 });
  const members = range(0, 4).map((key) => counting(family.get(String(key))));
  // Absent while a change is unanswered.
  const isAlive = new Map<string, boolean>();
  let turn = 0;
  const check = async () => {
    const names = await troupe.actors.list();
    for (const [name, expected] of isAlive) assert.equal(names.includes(name), expected, name);
    return names;
  };
  return {
    steps: {
      ledger,
      family: () => members[turn++ % members.length]!(),
      async names() {
        const name = `guest-${turn % 3}`;
        const wasAlive = (await check()).includes(name);
        isAlive.delete(name);
        if (wasAlive) await troupe.actors.kill(name);
        // A request whose connection was dropped may still take effect after the list was made.
        else await troupe.actors.spawn("work.ts:Ledger", { name, durable: true, shared: true, getIfExists: true });
        isAlive.set(name, !wasAlive);
      },
    },
    verify: () => Promise.all([check, ledger, ...members].map((step) => step())),
  };
};

/** Every alarm that was acknowledged rings, and what its handler has changed is stored once. */
const alarms: StartWorkload = async ({ actors }) => {
  const family = actors.family("work.ts:Bell", { name: "bells", durable: true, sleepAfterS: 0.05 });
  const keys = ["a", "b", "c"];
  const owed = new Set<number>();
  let next = 0;
  return {
    steps: {
      async set() {
        const number = next++;
        await family.get(keys[number % keys.length]!).ringSoon!(number);
        owed.add(number);
        await sleep(200);
      },
    },
    verify: () =>
      untilTolerant(async () => {
        const rung = (await Promise.all(keys.map((key) => family.get(key).rung!()))).flat();
        assert.equal(new Set(rung).size, rung.length, "An alarm has counted twice.");
        assert.deepEqual(
          [...owed].filter((number) => !rung.includes(number)),
          [],
        );
        return true;
      }),
  };
};

const deployment: StartWorkload = async ({ deployments }) => {
  let asked = 0;
  let acknowledged = 0;
  let sent = 0;
  const deploy = () =>
    deployments.deploy("work.ts:Service", {
      numReplicas: 2,
      // Every other deploy replaces the replicas, and the rest reconfigure them.
      version: String(asked - (asked % 2)),
      userConfig: { version: asked },
    });
  const service = await deploy();
  const check = async (send: (text: string) => Promise<any>) => {
    const text = String(sent++);
    const reply = await send(text);
    assert.equal(reply.text, text);
    return reply.version;
  };
  async function overHttp(body: string) {
    const unreached = (cause: unknown) => Object.assign(new Error("No answer.", { cause }), { code: "HTTP_FAILED" });
    // Each runtime takes a free port.
    const url = await deployments.url(service);
    const response = await fetch(url, { method: "POST", body }).catch((error) => Promise.reject(unreached(error)));
    const text = await response.text().catch((error) => Promise.reject(unreached(error)));
    if (response.status >= 500) throw unreached(text);
    assert.equal(response.status, 200, text);
    return JSON.parse(text);
  }
  const steps = {
    handle: () => check(service.echo!),
    http: () => check(overHttp),
    async redeploy() {
      const stored = Number((await deployments.status(service)).deployments[0]!.version);
      assert.ok(stored >= acknowledged - (acknowledged % 2), `Version ${acknowledged} has gone back to ${stored}.`);
      asked++;
      await deploy();
      acknowledged = asked;
    },
  };
  // While a new version is on trial, a kill can bring the one before it back for a moment.
  return {
    steps,
    verify: () => untilTolerant(async () => Math.min(await steps.handle(), await steps.http()) >= acknowledged),
  };
};

const batcher: StartWorkload = async ({ batchers }) => {
  const rows = await batchers.create<number>("rows", { batchSize: 8, shuffleBufferMinSize: 16 });
  const owed = new Set<number>();
  const seen = new Set<number>();
  let next = 0;
  const consume = (batch: number[]) => {
    for (const row of batch) {
      assert.ok(row < next, `The row ${row} was never added.`);
      seen.add(row);
    }
  };
  return {
    steps: {
      async produce() {
        const block = range(next, (next += 5));
        await rows.add(block);
        for (const row of block) owed.add(row);
      },
      async consume() {
        const delivery = await rows.take({ wait: false });
        consume(delivery?.rows ?? []);
        await delivery?.finish();
      },
    },
    async verify() {
      await rows.done();
      for await (const batch of rows) consume(batch);
      assert.deepEqual(
        [...owed].filter((row) => !seen.has(row)),
        [],
      );
    },
  };
};

const pipeline: StartWorkload = async ({ data }, project) => {
  const numbers = range(0, 5000);
  const expected = numbers.map((n) => `${JSON.stringify({ n, square: n * n })}\n`).join("");
  project.write({ "numbers.csv": `n\n${numbers.join("\n")}\n` });
  const dataset = data.read(project.path("numbers.csv")).mapBatches("work.ts:withSquares", { batchSize: 100 });
  async function write() {
    try {
      await dataset.write(project.path("squares.jsonl"), { showProgress: false });
      assert.ok(project.has("squares.jsonl"));
    } finally {
      if (project.has("squares.jsonl")) assert.ok(project.read("squares.jsonl") === expected, "The output is wrong.");
    }
  }
  return { steps: { write }, verify: write };
};

const pool: StartWorkload = async (troupe) => {
  const square = troupe.remote("work.ts:square");
  let n = 0;
  const call = async () => assert.equal(await square(++n), n * n);
  return { steps: { call }, verify: call };
};

const jobs: StartWorkload = async (troupe) => {
  const submitted = new Map<string, number>();
  let next = 0;
  async function checkEnd(id: string) {
    const job = await troupe.jobs.get(id);
    await job.wait();
    const { state, message } = await job.getInfo();
    if (state === "DONE") assert.equal(await job.result(), submitted.get(id)! ** 2);
    else assert.match(`${state} ${message}`, /^FAILED .*(SIGKILL|no space left)/s);
  }
  return {
    steps: {
      async run() {
        const n = next++;
        const { jobId } = await troupe.executor().submit("work.ts:square", n);
        assert.ok(!submitted.has(jobId), `The id ${jobId} was given twice.`);
        submitted.set(jobId, n);
        await checkEnd(jobId);
      },
    },
    async verify() {
      // A long soak passes the default of 1,000 kept jobs, so its `troupe.json` keeps them all.
      for (const id of submitted.keys()) await checkEnd(id);
      await untilTolerant(async () =>
        (await troupe.jobs.list()).every(({ state }) => state === "DONE" || state === "FAILED"),
      );
    },
  };
};

export const WORKLOADS = { actors, alarms, deployment, batcher, pipeline, pool, jobs };
