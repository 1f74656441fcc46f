import * as limits from "../../runtime/contracts/limits";

/** Input past a limit, and how it must be refused. */
export interface LimitCase {
  /** The body of an async function that runs in a program of its own, after `PRELUDE`. */
  readonly act: string;
  /** Matches the code and the message of what the function throws, or else what it returns. */
  readonly expected: RegExp;
  /** How many MiB any one process may take for this, if more than usual. */
  readonly peakMib?: number;
}

/** The project has an actor "work" and an application "Work" of this class, and a durable actor "kept". */
export const WORK = `
import { currentActor } from "troupe";
export const copies = (times: number) => {
  const { buffer } = new Uint8Array(2 ** 24);
  return Array.from({ length: times }, () => new Uint8Array(buffer));
};
export const zeros = (bytes: number) => new Uint8Array(bytes);
export const nested = (levels: number) => Array.from({ length: levels }).reduce((inner) => [inner], 0);
export const echo = (value: unknown) => value;
export const size = (bytes: Uint8Array) => bytes.length;
export class Work {
  state: unknown = "unchanged";
  zeros(bytes: number) { return zeros(bytes); }
  many(times: number) { return copies(times); }
  nested(levels: number) { return nested(levels); }
  keep(kind: "zeros" | "nested", size: number) { this.state = { zeros, nested }[kind](size); }
  kept() { return [this.state, currentActor().storage.list()]; }
  store(keyLength: number, bytes: number) { currentActor().storage.set("k".repeat(keyLength), zeros(bytes)); }
  /** Sets entries of 8 MiB and lists them. They are deleted again, so that none is written. */
  fill(entries: number) {
    const { storage } = currentActor();
    const value = zeros(2 ** 23);
    try {
      for (let key = 0; key < entries; key++) storage.set(key, value);
      storage.list();
    } finally {
      for (let key = 0; key < entries; key++) storage.delete(key);
    }
  }
  echo(value: unknown) { return value; }
  wait() { return new Promise(() => {}); }
  async fetch(request: Request) { for await (const _ of request.body ?? []); return "ok"; }
}`;

/** What the cases use. Their large input costs next to nothing: shared buffers, untouched memory and sparse files. */
export const PRELUDE = `
const fs = require("node:fs");
const net = require("node:net");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { Readable } = require("node:stream");
const { text } = require("node:stream/consumers");
const { ${Object.keys(limits).join(", ")} } = ${JSON.stringify(limits)};
const zeros = (bytes) => new Uint8Array(bytes);
const block = zeros(2 ** 24);
const copies = (times) => Array.from({ length: times }, () => new Uint8Array(block.buffer));
const nested = (levels) => Array.from({ length: levels }).reduce((inner) => [inner], 0);
const work = () => troupe.actors.get("work");
const kept = () => troupe.actors.get("kept");
function* endless(item, first = item) { yield first; for (;;) yield item; }
/** A file with a row of this many bytes between the texts. */
function withRow(name, before, bytes, after = "") {
  fs.writeFileSync(name, before + "x".repeat(5000));
  fs.truncateSync(name, before.length + bytes - 1);
  fs.appendFileSync(name, "x" + after);
  return troupe.data.read(name);
}
function written(name, content) {
  fs.writeFileSync(name, content);
  return troupe.data.read(name);
}
/** Sends the chunks to the front door until it answers. */
async function http(chunks) {
  const socket = net.connect(new URL(await troupe.deployments.url("Work")).port, "127.0.0.1").on("error", () => {});
  Readable.from(chunks).pipe(socket, { end: false });
  return new Promise((resolve) => socket.on("data", resolve).on("close", () => resolve("closed")));
}
async function cli(args, input = []) {
  const child = spawn(process.execPath, [CLI, "--json", ...args]);
  Readable.from(input).pipe(child.stdin.on("error", () => {}));
  const { code, message } = JSON.parse(await text(child.stdout)).error;
  return code + " " + message;
}
async function withConfig(content) {
  const before = fs.readFileSync("troupe.json");
  fs.writeFileSync("troupe.json", content);
  return cli(["deploy"]).finally(() => fs.writeFileSync("troupe.json", before));
}`;

/** Cases that must all end in the same way. */
function all(expected: RegExp, acts: Record<string, string>, peakMib?: number): Record<string, LimitCase> {
  return Object.fromEntries(Object.entries(acts).map(([title, act]) => [title, { act, expected, peakMib }]));
}

const POST = `"POST /Work HTTP/1.1\\r\\nhost: a\\r\\n"`;

/** A limit with no entry here does not compile. A value is encoded up to its limit, and a row read up to its own. */
export const CASES: Record<keyof typeof limits, Record<string, LimitCase>> = {
  MAX_FRAME_BYTES: {
    ...all(/^NOT_SENDABLE .*1 GiB/, {
      "arguments just past it": `await (await work()).echo(zeros(MAX_FRAME_BYTES))`,
      "a result just past it": `await (await work()).zeros(MAX_FRAME_BYTES)`,
      "arguments just past it beside a promise": `await (await work()).echo(zeros(MAX_FRAME_BYTES + 1), Promise.resolve())`,
    }),
    ...all(
      /^NOT_SENDABLE .*1 GiB/,
      {
        "arguments of 160 GiB": `await (await work()).echo(copies(10_000))`,
        "a result of 160 GiB": `await (await work()).many(10_000)`,
      },
      1600,
    ),
  },
  MAX_STORED_VALUE_BYTES: all(/NOT_SENDABLE .*2 GiB/s, {
    "a durable state": `await (await troupe.actors.get("kept")).keep("zeros", MAX_STORED_VALUE_BYTES)`,
  }),
  MAX_REQUEST_BYTES: all(
    /^INVALID_ARGUMENT .*limit is 256 MiB/,
    {
      "a constructor's arguments just past it": `await troupe.actors.spawn("work.ts:Work", { args: [zeros(0.75 * MAX_REQUEST_BYTES)] })`,
      "a constructor's arguments of 160 GiB": `await troupe.deployments.deploy("work.ts:Work", { args: copies(10_000) })`,
      "an array of jobs with 160 GiB": `await troupe.executor().mapArray("work.ts:echo", copies(10_000))`,
      "a batch of jobs with 160 GiB": `const executor = troupe.executor();
        await executor.batch(() => Promise.allSettled(copies(10_000).map((copy) => executor.submit("work.ts:echo", copy))))`,
      "an option of 160 GiB": `await troupe.deployments.deploy("work.ts:Work", { userConfig: Array(10_000).fill("x".repeat(2 ** 24)) })`,
    },
    700,
  ),
  MAX_BODY_BYTES: all(/^HTTP\/1.1 413 .*maxBodyMb/s, {
    "a body that says it is just past it": `return http([${POST} + "content-length: " + (8 * 2 ** 20 + 1) + "\\r\\n\\r\\n", zeros(8 * 2 ** 20 + 1)])`,
    "an endless body": `return http(endless("100000\\r\\n" + "x".repeat(2 ** 20) + "\\r\\n", ${POST} + "transfer-encoding: chunked\\r\\n\\r\\n"))`,
  }),
  MAX_HEADER_BYTES: {
    ...all(/^HTTP\/1.1 431/, {
      "headers just past it": `return http([${POST} + "a: " + "x".repeat(MAX_HEADER_BYTES) + "\\r\\n\\r\\n"])`,
    }),
    // The reset of a connection that is still being written to can overtake the answer.
    ...all(/^(HTTP\/1.1 431|closed)/, {
      "endless headers": `return http(endless("a: " + "x".repeat(999) + "\\r\\n", ${POST}))`,
    }),
  },
  MAX_RECORD_BYTES: all(
    /^BAD_DATA .*128 MiB/,
    {
      "a line just past it": `await withRow("long.jsonl", "{}\\n", MAX_RECORD_BYTES + 1, "\\n{}\\n").count()`,
      "a last line just past it": `await withRow("long.txt", "a\\n", MAX_RECORD_BYTES + 1).count()`,
      "a CSV header of 64 GiB": `await withRow("header.csv", "", 2 ** 36).count()`,
      "a first CSV row of 64 GiB": `await withRow("row.csv", "a,b\\n", 2 ** 36).count()`,
      "an element of 64 GiB": `await withRow("array.json", '[{}, "', 2 ** 36).count()`,
      "an endless row on the standard input": `return cli(["job", "run", "work.ts:echo", "--each", "-"], endless("x".repeat(2 ** 20)))`,
    },
    700,
  ),
  MAX_VALUE_DEPTH: {
    ...all(/^NOT_SENDABLE .*1000 levels/, {
      "arguments just past it": `await (await work()).echo(nested(MAX_VALUE_DEPTH + 1))`,
      "a result far past it": `await (await work()).nested(200_000)`,
      "a durable state far past it": `await (await troupe.actors.get("kept")).keep("nested", 200_000)`,
    }),
    ...all(/^BAD_DATA deep.jsonl:1: .*1000 levels/, {
      "a row just past it": `await written("deep.jsonl", JSON.stringify({ a: nested(MAX_VALUE_DEPTH) })).take(1)`,
      "a row of 20 million levels": `await written("deep.jsonl", '{"a":' + "[".repeat(2e7) + "]".repeat(2e7) + "}").count()`,
    }),
  },
  MAX_OPTION_DEPTH: {
    ...all(/^INVALID_ARGUMENT .*100 levels/, {
      "an option just past it": `await troupe.deployments.deploy("work.ts:Work", { userConfig: nested(MAX_OPTION_DEPTH + 1) })`,
      "an option that holds itself": `const loop = []; loop.push(loop); await troupe.deployments.deploy("work.ts:Work", { userConfig: loop })`,
    }),
    ...all(/^INVALID_CONFIG .*100 levels/, { "troupe.json far past it": `return withConfig("[".repeat(2e7))` }),
  },
  MAX_NAME_LENGTH: all(/^refused$/, {
    "every kind of name, just past it and far past it": `
      for (const name of ["n".repeat(MAX_NAME_LENGTH + 1), "n".repeat(2 ** 22)]) {
        for (const act of [
          () => troupe.actors.spawn("work.ts:Work", { name }),
          () => troupe.actors.spawn("work.ts:Work", { name: "a", namespace: name }),
          () => troupe.actors.family("work.ts:Work").get(name),
          () => troupe.actors.family("work.ts:Work", { name }).get("a").echo(),
          () => troupe.batchers.create(name, { batchSize: 1 }),
          () => troupe.deployments.deploy("work.ts:Work", { name }),
          () => troupe.deployments.deploy("work.ts:Work", { application: name }),
          () => troupe.deployments.deploy("work.ts:Work", { route: "/" + name.slice(1) }),
          async () => (await connect({ namespace: name })).actors.spawn("work.ts:Work", { name: "a" }),
        ]) {
          const { code, message = "" } = await Promise.resolve().then(act).then(() => ({}), (error) => error);
          const isRefused = code === "INVALID_ARGUMENT" && message.includes("512 characters") && message.length < 1000;
          if (!isRefused) return act + " gave " + code + " " + message.slice(0, 200);
        }
      }
      return "refused"`,
  }),
  MAX_QUEUED_CALLS: all(
    /^PENDING_CALLS_LIMIT .*500,000/,
    {
      "calls that go on past it": `const actor = await troupe.actors.spawn("work.ts:Work");
        actor.wait().catch(() => {});
        for (let call = 0; call < MAX_QUEUED_CALLS; call++) actor.echo().catch(() => {});
        for (let round = 0; round < 100; round++) await actor.echo(block).catch(() => {});
        await actor.echo().finally(() => troupe.actors.kill(actor))`,
    },
    900,
  ),
  MAX_ENTRY_KEY_BYTES: all(/^INVALID_ARGUMENT .*2,?048/, {
    "a key just past it": `await (await kept()).store(MAX_ENTRY_KEY_BYTES + 1, 1)`,
    "a key of 100 million characters": `await (await kept()).store(1e8, 1)`,
  }),
  MAX_ENTRY_VALUE_BYTES: all(/^NOT_SENDABLE .*16 MiB/, {
    "a value just past it": `await (await kept()).store(1, MAX_ENTRY_VALUE_BYTES)`,
    "a value of 1 GiB": `await (await kept()).store(1, 2 ** 30)`,
  }),
  MAX_LISTED_BYTES: all(
    /^INVALID_ARGUMENT .*256 MiB/,
    { "a listing just past it": `await (await kept()).fill(MAX_LISTED_BYTES / 2 ** 23)` },
    900,
  ),
  MAX_UNSAVED_ENTRY_BYTES: all(
    /^NOT_SENDABLE .*1,024 MiB/,
    { "a call that sets 8 GiB": `await (await kept()).fill(1024)` },
    1500,
  ),
  MAX_WAITING_BYTES: all(/^50$/, {
    "calls with 800 MiB that wait for a pool": `const size = troupe.remote("work.ts:size", { maxWorkers: 1 });
      const sizes = await Promise.all(Array.from({ length: 50 }, () => size(block)));
      return sizes.filter((each) => each === block.length).length`,
  }),
  MAX_ARRAY_SIZE: all(/^SUBMISSION_FAILED .*50,000 jobs/, {
    "an array just past it": `await troupe.executor().mapArray("work.ts:echo", Array(MAX_ARRAY_SIZE + 1).fill(1))`,
    "endless arguments": `await troupe.executor().mapArray("work.ts:echo", endless(1))`,
    "endless functions": `await troupe.executor().submitArray(endless("work.ts:echo"))`,
    "an endless batch": `const executor = troupe.executor();
      await executor.batch(async () => { for (;;) await executor.mapArray("work.ts:echo", Array(9999).fill(1)); })`,
    "a file of 20 million rows": `fs.writeFileSync("cases.jsonl", "{}\\n".repeat(2e7));
      return cli(["job", "run", "work.ts:echo", "--each", "cases.jsonl"])`,
  }),
  MAX_REPLICAS: {
    ...all(/^INVALID_ARGUMENT .*1000/, {
      "a number just past it": `return cli(["deploy", "work.ts:Work", "--replicas", MAX_REPLICAS + 1])`,
      "a minimum far past it": `await troupe.deployments.deploy("work.ts:Work", { autoscaling: { minReplicas: 1e9, maxReplicas: 1e9 } })`,
    }),
  },
  MAX_UNREAD_BYTES: all(/^stalled$/, {
    "a client that asks without end and reads nothing": `const { url, token } = JSON.parse(fs.readFileSync(".troupe/runtime.json"));
      const socket = new (fromPackage("ws"))(url, { headers: { authorization: "Bearer " + token } });
      await once(socket, "open");
      socket.pause();
      // Each refusal repeats the method, and so is as large.
      const request = JSON.stringify({ id: 1, method: "x".repeat(2 ** 20), params: {} });
      for (;;) {
        const sent = new Promise((resolve) => socket.send(request, resolve));
        if (await Promise.race([sent.then(() => false), new Promise((resolve) => setTimeout(resolve, 1000, true))])) return "stalled";
      }`,
  }),
};
