import assert from "node:assert/strict";
import { chmodSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findNode } from "../../extension/find-node";
import { Project, scratchFolder } from "../support/project";

describe("finding the project's Node", () => {
  let folder: ReturnType<typeof scratchFolder>;
  beforeEach(() => (folder = scratchFolder()));
  afterEach(() => folder[Symbol.dispose]());

  const NODE = realpathSync(process.execPath);
  const find = (environment: object, setting = "") =>
    findNode({ setting, cwd: folder.path, environment: { PATH: folder.path, ...environment } });

  function script(name: string, text: string) {
    writeFileSync(join(folder.path, name), `#!/bin/sh\n${text}\n`);
    chmodSync(join(folder.path, name), 0o755);
    return join(folder.path, name);
  }
  const oldNode = (name: string) => script(name, `echo 'troupe-node:["/old/node","18.19.0",""]'`);

  it("sees through a version manager's shim on the PATH, and drops the editor's variables", async () => {
    script("node", `exec "${NODE}" "$@"`);
    const { node, environment, description } = await find({ ELECTRON_RUN_AS_NODE: "1", VSCODE_PID: "1", KEPT: "yes" });
    assert.deepEqual([node.path, environment], [NODE, { PATH: folder.path, KEPT: "yes" }]);
    assert.match(description, /from the PATH/);
  });

  it("asks the user's shell when node is a function there, whatever else it prints", async () => {
    oldNode("node");
    const SHELL = script("shell", `echo "Welcome!"; node() { "${NODE}" "$@"; }; eval "$4"`);
    const { node, description } = await find({ SHELL });
    assert.equal(node.path, NODE);
    assert.match(description, /from your shell/);
  });

  it("lets the editor's executable stand in, and says why", async () => {
    assert.match((await find({})).description, /editor's own Node.*no other was found/);
    oldNode("node");
    assert.match((await find({})).description, /18\.19\.0 at \/old\/node is older than 20/);
  });

  it("takes the setting first, and refuses a bad one rather than guess", async () => {
    mkdirSync(join(folder.path, "chosen"));
    symlinkSync(NODE, join(folder.path, "chosen", "node"));
    assert.match((await find({}, "./chosen/node")).description, /from the troupe.nodePath setting/);
    await assert.rejects(find({}, "/no/such/node"), /could not be run as Node/);
    await assert.rejects(find({}, oldNode("old")), /is Node 18\.19\.0/);
  });
});

describe("user code under an editor's environment", () => {
  it("never sees ELECTRON_RUN_AS_NODE", async () => {
    await using project = new Project({
      "a.ts": "export class A { read() { return process.env.ELECTRON_RUN_AS_NODE ?? 'unset'; } }",
    });
    await project.startCli(["actor", "register", "a.ts:A", "--name", "a"], { env: { ELECTRON_RUN_AS_NODE: "1" } })
      .ended;
    assert.equal(await project.json("actor", "call", "a", "read"), "unset");
  });
});
