// Actors as a back end: entries that grow, sockets, and values that many calls share.
import assert from "node:assert/strict";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Project } from "../support/project";
import { range } from "../support/rows";
import { deliveriesPerS } from "./room-clients";
import { type Case, memoryMib, onTroupe, timeMs } from "./row";
import { alone, type Load, runWrk, workerd } from "./servers";

/** What `append.lua` posts. */
const MESSAGE = "x".repeat(500);
const CONNECTIONS = 32;
const FILL_STEP = 10_000;

type Room = Record<string, (...args: unknown[]) => Promise<any>>;

const behindHttp = (load: Load) =>
  onTroupe(async ({ deployments }) => load(await deployments.url(await deployments.deploy("rooms.ts:Rooms"))));

/** Appends a second. Every append that was answered must be stored, and at most those in flight at the end besides. */
const appends: Load = (url) => async () => {
  const ask = async (method: string, from = 0) =>
    Number(await (await fetch(url, { method, body: MESSAGE, headers: { from: String(from) } })).text());
  const before = await ask("POST");
  const { answered, perS } = await runWrk(url, CONNECTIONS, "-s", join(__dirname, "project", "append.lua"));
  const stored = await ask("PUT", before);
  assert.ok(stored >= answered && stored <= answered + CONNECTIONS, `${answered} were answered, and ${stored} stored.`);
  return perS;
};

const deliveries: Load = (url) => () => deliveriesPerS(url);

async function fill(room: Room, messages: number, text = MESSAGE) {
  for (let count = 0; count < messages;) count = await room.append!(text, Math.min(FILL_STEP, messages - count));
}

/** The family's process starts anew, so nothing of the member is in memory. */
function wake(entries: number) {
  return onTroupe(async (troupe) => {
    const rooms = troupe.actors.family("rooms.ts:Room");
    const room = rooms.get("lobby");
    const text = "x".repeat(100);
    await fill(room, entries, text);
    return async () => {
      const elapsedMs = await timeMs(async () => {
        await troupe.actors.restart(rooms);
        assert.equal(await room.read!(Math.floor(Math.random() * entries)), text);
      });
      const { actors } = await troupe.status();
      return [elapsedMs, memoryMib([actors[0]!.pid!])];
    };
  });
}

function storedBytes(project: Project) {
  const names = readdirSync(project.path(".troupe"), { recursive: true, encoding: "utf8" });
  const sizeOf = (name: string) => statSync(project.path(".troupe", name), { throwIfNoEntry: false })?.size ?? 0;
  return names.reduce((sum, name) => sum + sizeOf(name), 0);
}

function shareTable(way: "put" | "by-value") {
  return onTroupe(async (_, project) => async () => {
    const { code, stdout, stderr } = await project.cli("run", "share-table.ts", way);
    assert.equal(code, 0, stderr);
    return JSON.parse(stdout);
  });
}

export const BACK_END_CASES: Case[] = [
  {
    rows: [{ id: "append", title: "HTTP → actor → a synced 500-byte append, 32 connections", unit: "/s" }],
    troupe: behindHttp(appends),
    peers: [workerd(3, appends)],
  },
  {
    rows: [{ id: "history", title: "One append after 50,000 messages, against the first", unit: "×", limit: 1.2 }],
    troupe: onTroupe(async ({ actors }) => {
      // Each family has its own process and files, so the new rooms bear nothing of the long history.
      const long = actors.family("rooms.ts:Room", { name: "long" }).get("lobby");
      const newRooms = actors.family("rooms.ts:Room", { name: "new" });
      await fill(long, 50_000);
      let sample = 0;
      return async () => {
        const appendsEach = 500;
        const fresh = newRooms.get(`room-${sample++}`);
        await fresh.append!(MESSAGE, 0);
        const before = await long.append!(MESSAGE, 0);
        let longMs = 0;
        let freshMs = 0;
        // The two take turns, so that the disk's moods fall on both alike.
        for (let append = 0; append < appendsEach; append++) {
          longMs += await timeMs(() => long.append!(MESSAGE));
          freshMs += await timeMs(() => fresh.append!(MESSAGE));
        }
        assert.equal(await long.countStored!(MESSAGE, before), appendsEach);
        assert.equal(await fresh.countStored!(MESSAGE, 0), appendsEach);
        return longMs / freshMs;
      };
    }),
  },
  {
    rows: [
      { id: "wake", title: "Restart → a read by a member with a million entries", unit: "ms" },
      { id: "wake-memory", title: "Memory of its process", unit: "MiB" },
    ],
    troupe: wake(1_000_000),
    peers: [{ name: "With one entry", start: wake(1) }],
  },
  {
    rows: [
      { id: "compaction", title: "Longest call while 50 MB of entries are rewritten and compacted", unit: "ms" },
      { id: "compaction-median", title: "The median of those calls, which write 100 entries each", unit: "ms" },
    ],
    troupe: onTroupe(async ({ actors }, project) => {
      const entries = 100_000;
      const passes = 3;
      const room = actors.family("rooms.ts:Room").get("lobby");
      await fill(room, entries);
      let version = 0;
      return async () => {
        const text = String(version++).padEnd(MESSAGE.length, "x");
        const bytesBefore = storedBytes(project);
        const callsMs: number[] = [];
        for (let first = 0; first < passes * entries; first += 100) {
          // Stepping by a prime visits every entry once in a pass, in no order that would help the store.
          const numbers = range(first, first + 100).map((step) => (step * 7919) % entries);
          callsMs.push(await timeMs(() => room.replace!(numbers, text)));
        }
        assert.equal(await room.countStored!(text, 0), entries);
        assert.ok(storedBytes(project) - bytesBefore < passes * entries * text.length, "Nothing was compacted.");
        callsMs.sort((a, b) => a - b);
        return [callsMs.at(-1)!, callsMs[callsMs.length >> 1]!];
      };
    }),
  },
  {
    rows: [{ id: "room", title: "Deliveries in a room of 100 WebSockets, 100 bytes, all to all", unit: "/s" }],
    troupe: behindHttp(deliveries),
    peers: [workerd(10, deliveries), { name: "ws", start: alone("ws-room.cjs", deliveries), targets: [3] }],
  },
  {
    rows: [
      { id: "put", title: "20 pool calls that need one 50 MB table, with `put`", unit: "ms" },
      { id: "put-caller", title: "Memory that the caller gains, at its peak", unit: "MiB" },
      { id: "put-worker", title: "Memory that a worker gains, at its peak", unit: "MiB" },
    ],
    troupe: shareTable("put"),
    peers: [{ name: "By value", start: shareTable("by-value"), targets: [5] }],
  },
];
