// Cases with exact answers, recorded from Ray 2.54. TROUPE_VECTORS names another folder of the same format.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { deploymentOptions } from "../../runtime/contracts/deployments/options";
import { Batcher, ShufflingBatcher } from "../../runtime/data/batching";
import * as serve from "../../runtime/sdk/deployments/serve";
import { Coordinator } from "../../runtime/server/cluster/coordinator";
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
  const read = () => scalingConfig(deploymentOptions.check({ autoscaling: config }, "options").autoscaling!);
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

vectors("batcher", ({ kind, batchSize, shuffleBufferMinSize, initial, ops }) => {
  for (const asColumns of [false, true]) {
    const batcher =
      kind === "plain"
        ? new Batcher<any>({ batchSize })
        : new ShufflingBatcher<any>({ batchSize, shuffleBufferMinSize });
    const blockOf = (rows: number[]) => (asColumns ? { n: Int32Array.from(rows) } : rows);
    const state = () => [batcher.canAdd(blockOf([0])), batcher.hasBatch(), batcher.hasAny()];
    const given: number[] = [];
    let added = 0;
    assert.deepEqual(state(), initial.map(Boolean));
    for (const [index, { op, rows, batch, size, error, state: expected }] of ops.entries()) {
      const perform = () => {
        if (op === "doneAdding") return batcher.doneAdding();
        if (op === "add") {
          batcher.add(blockOf(Array.from({ length: rows }, (_, offset) => added + offset)));
          return void (added += rows);
        }
        const taken = [...(asColumns ? batcher.nextBatch().n : batcher.nextBatch())];
        assert.deepEqual(batch ? taken : taken.length, batch ?? size, `op ${index}`);
        given.push(...taken);
      };
      if (error) assert.throws(perform, { name: /TroupeError|BackPressureError/ }, `op ${index}`);
      else perform();
      assert.deepEqual(state(), expected.map(Boolean), `op ${index}`);
    }
    assert.deepEqual(
      given.sort((a, b) => a - b),
      [...Array(added).keys()],
    );
  }
});

vectors("coordinator", ({ nodes: initial, ops }) => {
  const world = { nodes: initial, nowS: 0, demand: [] as unknown[] };
  const supply = {
    nodes: () =>
      world.nodes.map(({ id, resources, alive = true, head = false }) => ({
        id,
        resources,
        isAlive: alive,
        isHead: head,
      })),
    demand: (bundles) => (world.demand = bundles),
  };
  const coordinator = new Coordinator(supply, () => world.nowS);
  const requesters = new Set<string>(ops.flatMap(({ requester }) => requester ?? []));
  for (const [
    index,
    { op, at, requester, bundles, nodes = world.nodes, error, allocated, demand, ...rest },
  ] of ops.entries()) {
    Object.assign(world, { nowS: at, nodes });
    const perform = () => {
      if (op === "request")
        coordinator.requestResources({ requesterId: requester, resources: bundles?.map(Object.freeze), ...rest });
      else if (op === "cancel") coordinator.cancelRequest(requester);
      else coordinator.tick();
    };
    if (error) assert.throws(perform, { code: "INVALID_ARGUMENT" }, `op ${index}`);
    else perform();
    for (const id of requesters)
      assert.deepEqual(coordinator.getAllocatedResources(id), allocated[id] ?? [], `op ${index}, ${id}`);
    assert.deepEqual(world.demand, demand, `op ${index}`);
  }
});
