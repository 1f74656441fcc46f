import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Piscina } from "piscina";
import { benchProject, type Contender, memoryMib, onTroupe, rate, type Row, timeMs } from "./row";

type Call = (value: unknown) => Promise<any>;

/** About 300 bytes as JSON. */
const order = (id: number) => ({
  id,
  customer: { name: "Example Customer", email: "customer@example.com", premium: true },
  items: [
    { sku: "A-1001", quantity: 2, price: 19.99 },
    { sku: "B-2002", quantity: 1, price: 5.5 },
  ],
  tags: ["gift", "express"],
  note: "Leave it at the door, and ring the bell twice if nobody answers.",
});

const LARGE = new Float64Array(1024 * 1024).fill(1);

async function largeArrayMs(call: Call) {
  return (
    (await timeMs(async () => {
      for (let round = 0; round < 40; round++) assert.equal(await call(LARGE), LARGE.length);
    })) / 40
  );
}

function piscina(options: object, target: number | undefined, measure: (call: Call) => Promise<number>): Row["peer"] {
  const start = async (): Promise<Contender> => {
    const pool = new Piscina({
      filename: join(__dirname, "project", "piscina-work.cjs"),
      minThreads: 1,
      maxThreads: 1,
      ...options,
    });
    return { sample: () => measure((value) => pool.run(value)), [Symbol.asyncDispose]: () => pool.destroy() };
  };
  return { name: "Piscina", start, target };
}

/** The same work for one actor and for one Piscina thread. */
function calls(id: string, title: string, wave: number, target: number, measure: (call: Call) => Promise<number>): Row {
  const troupe = onTroupe(async ({ actors }) => {
    const actor = await actors.spawn("work.ts:Echo");
    return () => measure((value) => actor.echo!(value));
  });
  return { id, title, unit: "/s", troupe, peer: piscina({ concurrentTasksPerWorker: wave }, target, measure) };
}

/** For rows whose every sample needs a project in which nothing has run. */
function fresh(measure: (project: ReturnType<typeof benchProject>) => Promise<number>) {
  const sample = async () => {
    await using project = benchProject();
    return await measure(project);
  };
  return async () => ({ sample, [Symbol.asyncDispose]: async () => {} });
}

async function firstReply(project: ReturnType<typeof benchProject>) {
  const actor = await (await project.connect()).actors.spawn("work.ts:Echo");
  assert.equal(await actor.echo!(1), 1);
}

export const ACTOR_ROWS: Row[] = [
  {
    id: "cold",
    title: "Nothing running → first actor reply",
    unit: "ms",
    troupe: fresh((project) => timeMs(() => firstReply(project))),
  },
  {
    id: "idle",
    title: "Idle memory, one actor",
    unit: "MiB",
    troupe: fresh(async (project) => {
      await firstReply(project);
      await sleep(500);
      return memoryMib(project);
    }),
  },
  {
    id: "create",
    title: "Create a named actor → first reply",
    unit: "ms",
    troupe: onTroupe(async ({ actors }) => async () => {
      await sleep(400);
      const elapsedMs = await timeMs(async () =>
        assert.equal(await (await actors.spawn("work.ts:Echo", { name: "new" })).echo!(1), 1),
      );
      await actors.kill("new");
      return elapsedMs;
    }),
  },
  calls("sequential", "Sequential calls, one number", 1, 0.8, (call) => rate(call, 1)),
  calls("waves", "Calls in waves of 1,000", 1000, 3, (call) => rate(call, 1000)),
  calls("objects", "The same with a 300-byte object", 1000, 1, (call) =>
    rate(
      (n) => call(order(n)),
      1000,
      ({ id }) => id,
    ),
  ),
  {
    id: "pool",
    title: "Pool functions in waves of 1,000",
    unit: "/s",
    troupe: onTroupe(async (troupe) => {
      const echo = troupe.remote("work.ts:echo");
      return () => rate(echo, 1000);
    }),
    peer: piscina({ maxThreads: availableParallelism(), concurrentTasksPerWorker: 1000 }, undefined, (call) =>
      rate(call, 1000),
    ),
  },
  {
    id: "large",
    title: "8 MiB array to an actor",
    unit: "ms",
    troupe: onTroupe(async ({ actors }) => {
      const actor = await actors.spawn("work.ts:Echo");
      return () => largeArrayMs((value) => actor.length!(value));
    }),
    peer: piscina({}, undefined, largeArrayMs),
  },
  ...[1, 1000].map((wave): Row => ({
    id: wave === 1 ? "durable" : "durable-waves",
    title: wave === 1 ? "Sequential durable writes" : "Durable writes in waves of 1,000",
    unit: "/s",
    troupe: onTroupe(async ({ actors }) => {
      const tally = await actors.spawn("work.ts:Tally", { name: "tally", durable: true });
      return async () => {
        const before = await tally.add!(0);
        return rate(
          () => tally.add!(1),
          wave,
          (total) => total - before - 1,
        );
      };
    }),
  })),
  {
    id: "family",
    title: "Memory with 10,000 awake durable members",
    unit: "MiB",
    troupe: fresh(async (project) => {
      const tallies = (await project.connect()).actors.family("work.ts:Tally", { durable: true });
      const totals = await Promise.all(
        Array.from({ length: 10_000 }, (_, index) => tallies.get(`key-${index}`).add!(1)),
      );
      assert.ok(totals.every((total) => total === 1));
      return memoryMib(project);
    }),
  },
];
