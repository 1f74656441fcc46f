import assert from "node:assert/strict";
import type { Troupe } from "troupe";
import { Project } from "../../support/project";
import { failureOf, until } from "../../support/wait";

const api = (label: string) => `export class Api {
  constructor(private size = "") { if ("${label}" === "broken") throw new Error("cannot start"); }
  fetch() { return "${label}" + this.size; }
}`;

const PAGE = `import { readFileSync } from "node:fs";
export class Page {
  static options = { stripRoute: false };
  text = readFileSync("views/page.html", "utf8");
  fetch(request: Request) { return this.text + " " + new URL(request.url).pathname; }
}`;

describe("an application's versions", () => {
  let project: Project;
  let troupe: Troupe;
  before(async () => {
    project = new Project({ "page.ts": PAGE, "views/page.html": "one", "troupe.json": '{ "http": { "port": 0 } }' });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  const text = async (name: string) => (await fetch(await troupe.deployments.url(name))).text();
  const first = async (name: string) => (await troupe.deployments.status(name)).deployments[0]!;
  async function deploy(label: string, options = {}) {
    project.write({ "api.ts": api(label) });
    await troupe.deployments.deploy("api.ts:Api", { name: "shop", ...options });
  }

  it("are walked back, past a failed deploy and a restart, with their arguments and routes", async () => {
    await deploy("A", { version: "1", args: ["small"], route: "/old" });
    assert.equal((await troupe.deployments.status("shop")).canRollBack, false);
    await deploy("B", { version: "2" });
    await failureOf(deploy("broken", { version: "3", maxConstructorRetryCount: 1 }));

    const { deployments } = await troupe.deployments.rollback("shop");
    assert.deepEqual(deployments, [{ name: "Api", from: "3", to: "2", options: ["maxConstructorRetryCount"] }]);
    assert.equal(await text("shop"), "B");

    await troupe.deployments.deploy("page.ts:Page", { route: "/old" });
    const taken = await failureOf(troupe.deployments.rollback("shop"));
    assert.equal(taken.code, "ROUTE_TAKEN");
    assert.match(taken.message, /\/old, which now belongs to application "Page"/);
    await troupe.deployments.delete("Page");

    await project.killRuntime();
    const { stdout, stderr } = await project.cli("rollback", "shop");
    assert.match(stdout, /Api: from version 2 to 1, with its earlier args\.\nRoute: from \/shop to \/old\./);
    assert.match(stderr, /does not bring back packages/);
    assert.equal(await text("shop"), "Asmall");
    assert.equal((await failureOf(troupe.deployments.rollback("shop"))).code, "NO_EARLIER_VERSION");
  });

  it("cover the files that --files names, which --watch follows", async () => {
    const { child, output, ended } = project.startCli(
      "deploy page.ts:Page --files views --files mail/*.txt --watch".split(" "),
    );
    try {
      await until(() => output.stdout.includes("is running"));
      assert.match(output.stderr, /"files" finds no file for "mail\/\*\.txt"/);
      project.write({ "views/page.html": "two" });
      await until(async () => (await text("Page")) === "two /Page");
      const { version } = await first("Page");
      project.write({ "mail/new.txt": "" });
      await until(async () => (await first("Page")).version !== version);
      assert.equal((await first("Page")).filesWarning, undefined);
    } finally {
      child.kill();
      await ended;
    }

    assert.equal((await first("Page")).isOutdated, false);
    assert.equal((await troupe.deployments.status("Page")).canRollBack, false);
    await troupe.deployments.deploy("page.ts:Page", { files: ["views"], env: { STEP: "2" } });
    project.write({ "views/page.html": "three" });
    await until(async () => (await first("Page")).isOutdated);

    let isRolling = true;
    const rolledBack = troupe.deployments.rollback("Page").finally(() => (isRolling = false));
    await until(async () => {
      assert.match(await text("Page"), /^(two|three) \/Page$/);
      return !isRolling;
    });
    const { notes } = await rolledBack;
    assert.match(notes.join(" "), /What "files" names has changed/);
  });
});
