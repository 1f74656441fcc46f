// Each framework runs three times: alone, on Troupe by its own listen(), and on Troupe as an export. Every check states
// the answers that it expects of all three, and then the statuses, headers and bodies must also be the same.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { notesOf } from "./apps-project";
import { type Host, plainNode, troupeRuntime } from "./hosts";
import { BASICS, COMPRESSION, MULTIPART, NODE_HTTP, RANGES_AND_ETAGS, STATIC_FILES, STATUS_TEXTS } from "./http-checks";
import { SOCKET_IO, WEB_SOCKETS } from "./socket-checks";
import { withoutAdapterTypes, withoutAddedLengths } from "./transcript";
import { type Checks, Visitor } from "./visitor";

const WAYS = ["alone", "listening", "exported"] as const;
type Way = (typeof WAYS)[number];

interface Framework {
  /** The file in `apps/` that calls `listen()`. */
  main: string;
  /** The file that only exports the app. */
  app: string;
  /** For TypeScript: the project that `tsc` compiles, and what it makes of `main`. */
  compiled?: { project: string; main: string };
  checks: Checks[];
  /** What the close hooks note. `main` may add hooks to those of `app`. */
  atClose: { main: string[]; app: string[] };
}

const ALL_OF_HTTP = [BASICS, STATUS_TEXTS, MULTIPART, STATIC_FILES, RANGES_AND_ETAGS, COMPRESSION];
const NEST_HOOKS = ["onModuleDestroy", "onApplicationShutdown"];

const FRAMEWORKS: Record<string, Framework> = {
  "Express 4": {
    main: "express/main4.cjs",
    app: "express/app4.cjs",
    checks: ALL_OF_HTTP,
    atClose: { main: ["closed"], app: [] },
  },
  "Express 5": {
    main: "express/main.mjs",
    app: "express/app.mjs",
    checks: ALL_OF_HTTP,
    atClose: { main: ["SIGTERM", "closed"], app: [] },
  },
  Fastify: {
    main: "fastify/main.mjs",
    app: "fastify/app.mjs",
    checks: [BASICS, STATUS_TEXTS, MULTIPART, STATIC_FILES, RANGES_AND_ETAGS, WEB_SOCKETS],
    atClose: { main: ["onClose"], app: ["onClose"] },
  },
  Koa: {
    main: "koa/main.mjs",
    app: "koa/app.mjs",
    checks: [BASICS, STATUS_TEXTS, STATIC_FILES],
    atClose: { main: ["closed"], app: [] },
  },
  Nest: {
    main: "nest/src/main.ts",
    app: "nest/src/app.ts",
    compiled: { project: "nest", main: "nest/compiled/main.js" },
    checks: ALL_OF_HTTP,
    atClose: { main: NEST_HOOKS, app: NEST_HOOKS },
  },
  Hono: {
    main: "hono/main.mjs",
    app: "hono/app.mjs",
    checks: [BASICS, MULTIPART, STATIC_FILES, RANGES_AND_ETAGS, COMPRESSION],
    atClose: { main: ["closed"], app: [] },
  },
  "node:http": {
    main: "http/main.mjs",
    app: "http/app.mjs",
    checks: [BASICS, STATUS_TEXTS, COMPRESSION, NODE_HTTP],
    atClose: { main: ["closed"], app: ["closed"] },
  },
  ws: {
    main: "ws/main.mjs",
    app: "ws/app.mjs",
    checks: [WEB_SOCKETS],
    atClose: { main: ["closed"], app: ["closed"] },
  },
  "socket.io": {
    main: "socket.io/main.mjs",
    app: "socket.io/app.mjs",
    checks: [SOCKET_IO],
    atClose: { main: ["closed"], app: ["closed"] },
  },
};

describe("a server, alone and on Troupe", () => {
  let hosts: Record<Way, Host>;
  before(async () => {
    const [listening, exported] = await Promise.all([troupeRuntime(), troupeRuntime()]);
    hosts = { alone: plainNode(), listening, exported };
  });
  after(() => inEachWay(async (way) => hosts[way][Symbol.asyncDispose]()));
  beforeEach(() => {
    for (const way of WAYS) rmSync(hosts[way].project.path("notes.txt"), { force: true });
  });

  async function fileToRun({ main, app, compiled }: Framework, way: Way) {
    if (way === "exported") return app;
    if (way === "listening" || !compiled) return main;
    const tsc = ["node_modules/typescript/bin/tsc", "--project", compiled.project, "--noCheck"];
    const { code, stdout } = await hosts.alone.project.startNode(tsc).ended;
    assert.equal(code, 0, stdout);
    return compiled.main;
  }

  for (const [name, framework] of Object.entries(FRAMEWORKS)) {
    describe(name, () => {
      let urls: Record<Way, string>;
      before(async () => {
        urls = await inEachWay(async (way) => hosts[way].start(await fileToRun(framework, way)));
      });
      after(() => inEachWay((way) => hosts[way].stop()));

      for (const [title, check] of framework.checks.flatMap((group) => Object.entries(group))) {
        it(title, async () => {
          const { alone, listening, exported } = await inEachWay(async (way) => {
            using visitor = new Visitor(urls[way], hosts[way].project);
            await check(visitor);
            return visitor.transcript;
          });
          assert.deepEqual({ listening: withoutAddedLengths(listening, alone) }, { listening: alone });
          const expected = name === "Hono" ? withoutAdapterTypes(alone) : alone;
          assert.deepEqual({ exported: withoutAddedLengths(exported, alone) }, { exported: expected });
        });
      }

      it("runs its close hooks, once each, when it is stopped", async () => {
        const notes = await inEachWay(async (way) => {
          await hosts[way].stop();
          // The app may learn only now that the sockets of the last check have closed.
          return notesOf(hosts[way].project).filter((note) => !/^(socket closed|disconnected):/.test(note));
        });
        const { main, app } = framework.atClose;
        assert.deepEqual(notes, { alone: main, listening: main, exported: app });
      });
    });
  }
});

/** Does a task in all three ways at once. A failure says in which ways it failed. */
async function inEachWay<T>(task: (way: Way) => Promise<T>) {
  const results = {} as Record<Way, T>;
  const errors: Error[] = [];
  const attempt = async (way: Way) => {
    try {
      results[way] = await task(way);
    } catch (cause) {
      errors.push(new Error(`${way}: ${String(cause)}`, { cause }));
    }
  };
  await Promise.all(WAYS.map(attempt));
  if (errors.length > 0) throw new AggregateError(errors, errors.map(({ message }) => message).join("\n"));
  return results;
}
