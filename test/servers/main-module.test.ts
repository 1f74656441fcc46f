import assert from "node:assert/strict";
import { failureOf } from "../support/wait";
import { appsProject } from "./apps-project";

const LISTEN = 'http.createServer((req, res) => res.end("main")).listen(3000, "127.0.0.1");';

describe("a file that starts a server", () => {
  it("runs as the main module, also as CommonJS, with an export * among its imports, or with its app or its functions exported", async () => {
    await using project = appsProject();
    project.write({
      "guarded.cjs": `const http = require("node:http"); if (require.main === module) ${LISTEN}`,
      "guarded.ts": `import http from "node:http"; import "./barrel"; if (import.meta.main) ${LISTEN}`,
      "exported.cjs": `const app = require("express")().get("/", (req, res) => res.send(state));
        let state = "not started";
        async function start() { state = await "main"; app.listen(3000); }
        if (require.main === module) start();
        module.exports = { app, start };`,
      "default.mjs": `import express from "express";
        let state = "not started";
        const app = express().get("/", (req, res) => res.send(state));
        if (import.meta.main) { state = "main"; app.listen(3000); }
        export default app;`,
      "factory.cjs": `const build = async () => require("express")().get("/", (req, res) => res.send("main"));
        build().then((app) => app.listen(3000));
        module.exports = build;`,
      "start.cjs": `const http = require("node:http"); function start() { ${LISTEN} }
        if (require.main === module) start();
        module.exports = { start };`,
      "barrel.ts": 'export * from "node:path";',
      "forking.cjs": 'require("node:cluster").fork();',
    });
    const { deployments } = await project.connect();
    for (const file of ["guarded.cjs", "guarded.ts", "exported.cjs", "default.mjs", "factory.cjs", "start.cjs"]) {
      const url = await deployments.url(await deployments.deploy(file));
      assert.equal(await (await fetch(url)).text(), "main", file);
    }
    assert.match((await failureOf(deployments.deploy("forking.cjs"))).message, /node:cluster cannot start/);
  });
});
