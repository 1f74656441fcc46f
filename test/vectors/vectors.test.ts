// Cases with exact answers, recorded from Ray 2.54. TROUPE_VECTORS names another folder of the same format.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { check, deploymentOptions } from "../../runtime/protocol/option-schemas";
import * as serve from "../../runtime/sdk/deployments/serve";
import { decide, scalingConfig } from "../../runtime/server/deployments/scaling-policy";

function vectors(name: string, run: (vector: any) => void) {
  const file = join(resolve(process.env.TROUPE_VECTORS ?? __dirname), `${name}.json`);
  // Another folder may hold only some kinds.
  if (process.env.TROUPE_VECTORS && !existsSync(file)) return;
  describe(`vectors: ${name}`, () => {
    for (const vector of JSON.parse(readFileSync(file, "utf8")).cases) it(vector.id, () => run(vector));
  });
}

vectors("replica-names", ({ op, app, deployment, suffix, actorName, replicaTag, isReplicaName, error }) => {
  const { ReplicaName } = serve;
  if (op === "format") {
    const name = new ReplicaName(app, deployment, suffix);
    return assert.deepEqual([name.actorName, name.replicaTag, String(name)], [actorName, replicaTag, replicaTag]);
  }
  assert.equal(ReplicaName.isReplicaName(actorName), isReplicaName);
  if (error) assert.throws(() => ReplicaName.parse(actorName));
  else assert.deepEqual({ ...ReplicaName.parse(actorName) }, { app, deployment, suffix });
});

vectors("replica-autoscaling", ({ config, error, startTarget, steps }) => {
  const read = () => scalingConfig(check(deploymentOptions, { autoscaling: config }, "options").autoscaling!);
  if (error) return assert.throws(read, { code: "INVALID_ARGUMENT" });
  const settings = read();
  let state = { target: startTarget, streak: 0 };
  for (const [index, { running, load, ticks, target }] of steps.entries()) {
    for (let tick = 0; tick < ticks; tick++) state = decide(settings, state, running, load);
    assert.equal(state.target, target, `step ${index}`);
  }
});

vectors("status-proto", ({ type, mode, value, hex }) => {
  const decode = () => serve[type].fromProto(Buffer.from(hex, "hex"));
  if (mode === "error") return assert.throws(decode, { code: "INVALID_ARGUMENT" });
  assert.deepEqual(JSON.parse(decode().debugString()), value);
  if (mode === "decode") return;
  const parts = type === "StatusOverview" && {
    appStatus: new serve.ApplicationStatusInfo(value.appStatus),
    deploymentStatuses: value.deploymentStatuses.map((status) => new serve.DeploymentStatusInfo(status)),
  };
  const made = new serve[type]({ ...value, ...parts });
  assert.equal(Buffer.from(made.toProto()).toString("hex"), hex);
  assert.ok(made.equals(decode()));
});
