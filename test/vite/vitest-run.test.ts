import assert from "node:assert/strict";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Project, REPOSITORY } from "../support/project";
import { until } from "../support/wait";

const CLI = JSON.stringify(join(REPOSITORY, "dist", "cli.js"));

const FILES = {
  "package.json": '{ "type": "module" }',
  "troupe.json": "{}",
  "vitest.config.ts": `import troupe from "troupe/vite";
    export default {
      plugins: [troupe()],
      resolve: { alias: { "~": import.meta.dirname } },
      test: { testTimeout: 0 },
    };`,
  "counter.ts": "export class Counter { state = { total: 0 }; add(n: number) { return (this.state.total += n); } }",
  "index.ts": 'export { Counter as Hits } from "./counter";',
  "service.ts": `import { connect } from "troupe";
    import { Hits } from "./index";
    import twice from "./twice";
    const troupe = await connect();
    export const hits = troupe.actors.family(Hits, { durable: true });
    export const double = troupe.remote(twice);`,
  "twice.ts": "export default (n: number) => 2 * n;",
  "model.ts": 'export const ask = () => "real";',
  "agent.ts": 'import { ask } from "./model"; export class Agent { answer() { return ask(); } }',
  "node_modules/client/package.json": '{ "type": "module", "exports": "./index.js" }',
  "node_modules/client/index.js": "export default { post() {} };",
  "poster.ts":
    'import client from "client"; import os from "node:os"; export const post = () => client.post(os.hostname());',
  "aliased.ts": 'import twice from "~/twice"; export const four = () => twice(2);',
  "app.test.ts": `import { execFileSync } from "node:child_process";
    import os from "node:os";
    import client from "client";
    import { connect } from "troupe";
    import { expect, test, vi } from "vitest";
    import { Agent } from "./agent";
    import { four } from "./aliased";
    import { post } from "./poster";
    import { double, hits } from "./service";
    vi.mock("./model", () => ({ ask: () => "mocked" }));
    export class Local {}

    test("the code under test, the test and the CLI share one runtime", async () => {
      const troupe = await connect({ temporary: true, asDefault: true });
      expect([await hits.get("key").add(1), await double(2)]).toEqual([1, 4]);
      expect(execFileSync(process.execPath, [${CLI}, "--json", "status"]).toString()).toContain("counter.ts");
      await troupe.close();
    });

    test("a cached connection finds a fresh runtime", async () => {
      expect([await hits.get("key").add(1), await double(2)]).toEqual([1, 4]);
    });

    test("what cannot run in a worker is refused", async () => {
      const troupe = await connect();
      await expect(troupe.actors.spawn(Local)).rejects.toThrow(/app.test.ts, which is test code/);
      await expect(troupe.actors.spawn(Agent)).rejects.toThrow(/mocks "..model".*testActor/);
      expect(() => troupe.remote(vi.fn())).toThrow(/It is a mock/);
      await expect(troupe.remote(four)()).rejects.toThrow(/alias in vitest.config.ts/);
    });

    test("a target that is named by its path warns of the mocks that it bypasses", async () => {
      const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
      (await connect()).actors.family("agent.ts:Agent");
      expect(warn.mock.calls).toEqual([[expect.stringContaining('mocks "./model"')]]);
    });

    test("a spy on a package is noticed", async () => {
      const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
      vi.spyOn(client, "post");
      vi.spyOn(os, "hostname");
      (await connect()).remote(post);
      expect(warn.mock.lastCall[0]).toContain('mocks post of "client", hostname of "node:os", but');
    });`,
};

describe("a project's tests under Vitest, with the plugin", () => {
  it("pass classes and functions as they are, and leave the real workspace and the machine untouched", async () => {
    await using project = new Project(FILES);
    const temporary = project.path("..", "tmp");
    mkdirSync(temporary);
    symlinkSync(REPOSITORY, project.path("node_modules", "troupe"), "junction");
    symlinkSync(join(REPOSITORY, "node_modules", "vitest"), project.path("node_modules", "vitest"), "junction");

    const env = { TMPDIR: temporary, NO_COLOR: "1" };
    const { stdout, stderr, code } = await project.startNode(["node_modules/vitest/vitest.mjs", "run"], { env }).ended;
    assert.equal(code, 0, stdout + stderr);
    assert.match(stdout, /Tests +5 passed/);
    await until(() => project.processes().length === 0);
    const left = readdirSync(temporary).filter((name) => name.startsWith("troupe-temporary"));
    assert.deepEqual([project.has(".troupe"), left], [false, []]);
  });
});
