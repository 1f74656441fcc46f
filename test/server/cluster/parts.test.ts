import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { shellWord } from "../../../runtime/base/shell-word";
import { DialBackListener } from "../../../runtime/server/cluster/dial-back";
import { dial } from "../../../runtime/server/cluster/node-agent/dial";
import { failedStepIn, launchScript } from "../../../runtime/server/cluster/providers/launch-script";
import { failureOf } from "../../support/wait";

describe("a launch script", () => {
  it("marks the step at which a probe failed", () => {
    const failedSteps = (changes: object) => {
      const options = { setup: [], node: "true", program: process.execPath, cwd: "/", tasks: [""], ...changes };
      const { stderr } = spawnSync("bash", ["-c", launchScript({ command: "probe", ...options })], {
        encoding: "utf8",
      });
      return stderr.split("\n").flatMap((line) => failedStepIn(line) ?? []);
    };
    assert.deepEqual(failedSteps({}), []);
    assert.deepEqual(failedSteps({ program: "/no/such/file" }), ["folder"]);
    assert.deepEqual(failedSteps({ setup: ["true", "false"] }), ["setup"]);
    assert.deepEqual(failedSteps({ node: "no-such-node" }), ["node"]);
    assert.deepEqual(failedSteps({ node: "no-such-node", command: "job" }), []);
  });

  it("quotes any text as one word", () => {
    const text = `it's "$(echo no)" \`no\` \\ $HOME\n#SBATCH --x * !`;
    assert.equal(execFileSync("bash", ["-c", `printf %s ${shellWord(text)}`], { encoding: "utf8" }), text);
  });
});

describe("the listener for a cluster's nodes", () => {
  const dialWith = (credential: object) => {
    process.env.TROUPE_CREDENTIAL = JSON.stringify(credential);
    return dial();
  };

  it("admits each key once and no other, and closes when no key is out", async () => {
    const listener = new DialBackListener();
    const issue = () => listener.issue({ host: "127.0.0.1" }, () => Promise.resolve(""));
    const first = await issue();
    const second = await issue();
    await assert.rejects(dialWith({ ...first.credential, key: second.credential.key }), /cannot reach the runtime/);
    await assert.rejects(dialWith({ ...first.credential, id: "stranger" }), /cannot reach the runtime/);

    const node = await dialWith(first.credential);
    const runtime = await first.connection;
    assert.deepEqual(
      [node.getCipher().name, process.env.TROUPE_CREDENTIAL],
      ["ECDHE-PSK-CHACHA20-POLY1305", undefined],
    );
    await assert.rejects(dialWith(first.credential), /cannot reach the runtime/);

    second.revoke();
    node.end("still there");
    assert.equal(String((await once(runtime, "data"))[0]), "still there");
    assert.equal((await failureOf(once(connect(first.credential.port, "127.0.0.1"), "connect"))).code, "ECONNREFUSED");
  });
});
