import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "../support/rows";
import { type Call, launchRayCase, piscina, ray, rayCase } from "./peers";
import { afresh, type Case, memoryMib, onTroupe, pidsOf, plain, rate, type Row, timeMs } from "./row";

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
const SETTLE_MS = 500;

async function largeArrayMs(call: Call) {
  const rounds = async () => {
    for (let round = 0; round < 40; round++) assert.equal(await call(LARGE), LARGE.length);
  };
  return (await timeMs(rounds)) / 40;
}

/** The same work for one actor on each side, and for one Piscina thread. */
function calls(
  row: Omit<Row, "unit">,
  wave: number,
  [overRay, overPiscina]: [number, number],
  make?: typeof order,
): Case {
  const measure = (call: Call) =>
    make
      ? rate(
          (n) => call(make(n)),
          wave,
          ({ id }) => id,
        )
      : rate(call, wave);
  return {
    rows: [{ ...row, unit: "/s" }],
    troupe: onTroupe(async ({ actors }) => {
      const actor = await actors.spawn("work.ts:Echo");
      return () => measure((value) => actor.echo!(value));
    }),
    peers: [
      rayCase(overRay, "calls", String(wave), JSON.stringify(make?.(0) ?? null)),
      piscina({ concurrentTasksPerWorker: wave }, overPiscina, measure),
    ],
  };
}

export const ACTOR_CASES: Case[] = [
  {
    rows: [
      { id: "cold", title: "Nothing running → first actor reply", unit: "ms" },
      { id: "idle", title: "Idle memory, one actor", unit: "MiB" },
    ],
    troupe: plain(() =>
      afresh(async (project) => {
        const elapsedMs = await timeMs(async () =>
          assert.equal(await (await (await project.connect()).actors.spawn("work.ts:Echo")).echo!(1), 1),
        );
        await sleep(SETTLE_MS);
        return [elapsedMs, memoryMib(pidsOf(project))];
      }),
    ),
    peers: [
      ray(
        [10, 5],
        plain(async () => {
          await using driver = launchRayCase("first_reply");
          const elapsedMs = await timeMs(driver.ask);
          await sleep(SETTLE_MS);
          return [elapsedMs, memoryMib(driver.pids().filter((pid) => pid !== driver.driverPid))];
        }),
      ),
    ],
  },
  {
    rows: [{ id: "create", title: "Create a named actor → first reply", unit: "ms" }],
    troupe: onTroupe(async ({ actors }) => async () => {
      await sleep(400);
      const elapsedMs = await timeMs(async () =>
        assert.equal(await (await actors.spawn("work.ts:Echo", { name: "new" })).echo!(1), 1),
      );
      await actors.kill("new");
      return elapsedMs;
    }),
    peers: [rayCase(10, "create")],
  },
  calls({ id: "sequential", title: "Sequential calls, one number" }, 1, [10, 0.8]),
  calls({ id: "waves", title: "Calls in waves of 1,000" }, 1000, [60, 3]),
  calls({ id: "objects", title: "The same with a 300-byte object" }, 1000, [1, 1], order),
  {
    rows: [{ id: "pool", title: "Pool functions in waves of 1,000", unit: "/s" }],
    troupe: onTroupe(async (troupe) => {
      const echo = troupe.remote("work.ts:echo");
      // An idle pool gives its workers back during the peers' turns, so each sample first starts them again.
      return () => rate(echo, 1000).then(() => rate(echo, 1000));
    }),
    peers: [
      rayCase(50, "pool"),
      piscina({ maxThreads: availableParallelism(), concurrentTasksPerWorker: 1000 }, undefined, (call) =>
        rate(call, 1000),
      ),
    ],
  },
  {
    rows: [{ id: "large", title: "8 MiB array to an actor", unit: "ms" }],
    troupe: onTroupe(async ({ actors }) => {
      const actor = await actors.spawn("work.ts:Echo");
      return () => largeArrayMs((value) => actor.length!(value));
    }),
    peers: [rayCase(2.5, "large"), piscina({}, undefined, largeArrayMs)],
  },
  {
    rows: [
      { id: "durable", title: "Sequential durable writes", unit: "/s" },
      { id: "durable-waves", title: "Durable writes in waves of 1,000", unit: "/s" },
    ],
    troupe: onTroupe(async ({ actors }) => {
      const tally = await actors.spawn("work.ts:Tally", { name: "tally", durable: true });
      const writes = async (wave: number) => {
        const before = await tally.add!(0);
        return rate(
          () => tally.add!(1),
          wave,
          (total) => total - before - 1,
        );
      };
      return async () => [await writes(1), await writes(1000)];
    }),
  },
  {
    rows: [{ id: "family", title: "Memory with 10,000 awake durable members", unit: "MiB" }],
    troupe: plain(() =>
      afresh(async (project) => {
        const tallies = (await project.connect()).actors.family("work.ts:Tally", { durable: true });
        const totals = await Promise.all(range(0, 10_000).map((index) => tallies.get(`key-${index}`).add!(1)));
        assert.ok(totals.every((total) => total === 1));
        return memoryMib(pidsOf(project));
      }),
    ),
  },
];
