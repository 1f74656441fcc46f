import assert from "node:assert/strict";
import { Project } from "../support/project";
import { COUNTER, service } from "../support/sources";
import { failureOf, until } from "../support/wait";

const PICKY = `import { existsSync } from "node:fs";
import { version } from "./version";
export class Picky { state = {};
  constructor() { if (version === 0 || existsSync("broken")) throw new Error("not now"); }
  fetch() { return version; }
}
`;
const version = (text: string) => ({ "version.ts": `export const version: number = ${text};` });

describe("the line of a fault", () => {
  let project: Project;
  beforeEach(() => {
    project = new Project({ "a.ts": service("a"), "counter.ts": COUNTER, "picky.ts": PICKY, ...version("1") });
  });
  afterEach(() => project[Symbol.asyncDispose]());

  it("is that of the entry in troupe.json, unless the source has one", async () => {
    project.write({ "other.ts": "export const LIMIT = 1;", "exits.ts": "process.exit(1); export class A {}" });
    const app = (target: string, more = {}) => ({ ...more, deployments: { main: { target } } });
    const cases: [config: object, code: string, onLine: string][] = [
      [{ applications: { a: app("a.ts:Servce") } }, "EXPORT_NOT_FOUND", "Servce"],
      [{ applications: { a: app("missing.ts") } }, "FILE_NOT_FOUND", "missing.ts"],
      [{ applications: { a: app("exits.ts:A") } }, "LOAD_FAILED", "exits.ts"],
      [
        { applications: { a: app("a.ts:Service"), b: app("a.ts:Service", { route: "/a" }) } },
        "INVALID_CONFIG",
        "route",
      ],
      [{ actors: { hits: { target: "other.ts:LIMIT" } } }, "INVALID_TARGET", "LIMIT"],
      [
        { actors: { hits: { target: "counter.ts:Counter", methods: { add: { group: "none" } } } } },
        "INVALID_ARGUMENT",
        "hits",
      ],
    ];
    for (const [config, expectedCode, onLine] of cases) {
      const text = JSON.stringify(config, null, 2);
      project.write({ "troupe.json": text });
      const line = text.split("\n").findIndex((each) => each.includes(onLine)) + 1;
      const { code, message, location } = await project.error("deploy");
      assert.deepEqual([code, location.file, location.line], [expectedCode, project.path("troupe.json"), line]);
      assert.match(message, new RegExp(`^troupe\\.json:${line}:\\d+: `));
    }
    project.write({ "counter.ts": "\n1 +;" });
    const { location } = await project.error("deploy");
    assert.deepEqual([location.file, location.line], [project.path("counter.ts"), 2]);
  });

  it("is in the status for a failed reload, and for an actor or a family that keeps failing to start", async () => {
    const troupe = await project.connect();
    const infoOf = async (name: string): Promise<any> => (await troupe.status()).actors.find((a) => a.name === name);
    await project.json("actor", "register", "picky.ts:Picky", "--name", "one", "--durable");
    project.write(version("0"));
    await project.error("actor", "reload", "one");
    assert.equal((await infoOf("one")).failedUpdate.location.line, 4);
    project.write(version("1"));
    assert.equal((await infoOf("one")).failedUpdate, undefined);

    const family: any = await troupe.actors.family(project.path("picky.ts:Picky"), { name: "many" });
    project.write({ broken: "" });
    for (const key of ["a", "b"]) await failureOf(family.get(key).fetch());
    process.kill((await until(async () => (await infoOf("one")).pid)) as number, "SIGKILL");
    for (const name of ["one", "many"]) {
      await until(async () => (await infoOf(name)).impairment?.failedStart?.location?.line === 4);
    }
  });

  it("leaves what runs marked as outdated after a refused edit of an import, until that is undone", async () => {
    await project.json("deploy", "picky.ts:Picky");
    await project.json("actor", "register", "picky.ts:Picky", "--name", "one");
    const marks = async () => {
      const { applications, actors } = await project.json("status");
      return [applications[0].deployments[0].isOutdated, actors[0].isOutdated];
    };
    project.write(version("1 +"));
    assert.equal((await project.error("deploy", "picky.ts:Picky")).code, "COMPILE_FAILED");
    assert.deepEqual(await marks(), [true, true]);
    project.write(version("1"));
    assert.deepEqual(await marks(), [false, false]);
  });
});
