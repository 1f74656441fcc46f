import assert from "node:assert/strict";
import { failureOf } from "../support/wait";
import { appsProject } from "./apps-project";

const LISTEN = 'http.createServer((req, res) => res.end("main")).listen(3000, "127.0.0.1");';

describe("a server's file with no default export", () => {
  it("runs as the main module, also as CommonJS or with an export * among its imports", async () => {
    await using project = appsProject();
    project.write({
      "guarded.cjs": `const http = require("node:http"); if (require.main === module) ${LISTEN}`,
      "guarded.ts": `import http from "node:http"; import "./barrel"; if (import.meta.main) ${LISTEN}`,
      "barrel.ts": 'export * from "node:path";',
      "forking.cjs": 'require("node:cluster").fork();',
    });
    const { deployments } = await project.connect();
    for (const file of ["guarded.cjs", "guarded.ts"]) {
      const url = await deployments.url(await deployments.deploy(file));
      assert.equal(await (await fetch(url)).text(), "main", file);
    }
    assert.match((await failureOf(deployments.deploy("forking.cjs"))).message, /node:cluster cannot start/);
  });
});
