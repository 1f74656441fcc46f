import assert from "node:assert/strict";
import { Project } from "../support/project";

describe("troupe deploy, with nothing named that it can deploy", () => {
  it("names the project's servers, each with its command", async () => {
    const listens = 'require("express")().listen(3000);';
    await using project = new Project({
      "app.js": 'module.exports = require("express")();',
      "bin/www": '#!/usr/bin/env node\nrequire("http").createServer(require("../app")).listen(3000);',
      "my chat/index.ts": 'import { Server } from "socket.io"; export const io = new Server();',
      "broken.ts": "export const {{",
      "app.test.js": listens,
      "test/stand-in.js": listens,
      "dist/main.js": listens,
    });
    const chat = "  socket.io server: troupe deploy 'my chat/index.ts:io' --route /";
    const all = [
      "  Express server: troupe deploy bin/www --route /",
      "  Express app: troupe deploy app.js --route /",
      chat,
    ];
    const suggested = (text: string) => text.split("\n").filter((line) => line.startsWith("  "));

    const withoutConfig = await project.error("deploy");
    assert.equal(withoutConfig.code, "FILE_NOT_FOUND");
    assert.deepEqual(suggested(withoutConfig.message), all);

    const folder = await project.error("deploy", "my chat");
    assert.equal(folder.code, "FILE_NOT_FOUND");
    assert.deepEqual(suggested(folder.message), [chat]);

    project.write({ "troupe.json": "{}" });
    const { code, stderr } = await project.cli("deploy");
    assert.equal(code, 0);
    assert.deepEqual(suggested(stderr), all);
  });
});
