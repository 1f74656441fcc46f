import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import { sumOf } from "../../contracts/cluster/resources";
import type { Check } from "../../contracts/cluster/status";
import { hasCode } from "../../contracts/errors/errors";
import { describeResources } from "../../views/resources";
import type { Cluster } from "./cluster";
import { CREDENTIAL_VARIABLE } from "./link-protocol";
import { type Findings, PROBE_MARK } from "./node-agent/probe";
import { isOver, type TaskState } from "./providers/provider";

const PROBE_S = 45;
const POLL_MS = 700;

type Result = [name: string, outcome: Check["outcome"], detail: string];

/** Tries what a job and a worker need of a cluster, with a small task on one of its nodes. */
export async function examine(cluster: Cluster, signal: AbortSignal): Promise<Check[]> {
  const results = await reach(cluster);
  if (results.every(([, outcome]) => outcome === "ok")) {
    results.push(
      ...(await probe(cluster, signal).catch((error: unknown): Result[] => [
        ["takes a task", "failed", messageOf(error)],
      ])),
    );
  }
  return results.map(([name, outcome, detail]) => ({ subject: cluster.engine.name, name, outcome, detail }));
}

async function reach({ engine }: Cluster): Promise<Result[]> {
  try {
    const nodes = (await engine.nodes()).filter(({ isAlive }) => isAlive);
    const size = `${count(nodes.length, "node")}: ${describeResources(sumOf(nodes.map(({ total }) => total)))}`;
    return [
      ["reachable", "ok", size],
      ["authorised", "ok", ""],
    ];
  } catch (error) {
    if (!hasCode(error, "CLUSTER_UNAUTHORISED")) return [["reachable", "failed", messageOf(error)]];
    return [
      ["reachable", "ok", ""],
      ["authorised", "failed", messageOf(error)],
    ];
  }
}

async function probe({ engine, dialBack, workspace }: Cluster, signal: AbortSignal): Promise<Result[]> {
  const { folder, config, provider } = engine;
  const marker = folder === undefined ? "" : join(folder, `probe-${randomId(8)}`);
  if (folder !== undefined) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(marker, "");
  }
  const invitation = await dialBack.invite(config.dialBack, () => provider.ownAddress());
  void invitation.connection.then((socket) => socket.end());
  let id: string | undefined;
  try {
    [id = ""] = await engine.start({
      names: [`troupe-doctor-${randomId(8)}`],
      command: "probe",
      tasks: [marker],
      needs: { CPU: 1 },
      timeoutMin: 2,

      cwd: workspace.root,
      env: process.env,
      variables: { [CREDENTIAL_VARIABLE]: JSON.stringify(invitation.credential) },
    });
    const deadlineMs = performance.now() + PROBE_S * 1000;
    let state: TaskState | undefined;
    do {
      await sleep(POLL_MS, undefined, { signal });
      state = (await provider.states([id])).get(id);
    } while (state && !isOver(state) && performance.now() < deadlineMs);
    if (state && !isOver(state)) {
      return [
        [
          "Node present",
          "unknown",
          `The test task was still ${state.phase} after ${PROBE_S} s. Try when the cluster is less busy.`,
        ],
      ];
    }

    const line = (await provider.output(id)).split("\n").find((each) => each.startsWith(PROBE_MARK));
    if (!line) {
      const why = `The test ${await engine.postMortem(id, state)}`;
      return [
        [
          why.includes('"folder"') ? "shared folder" : why.includes('of "setup" failed') ? "setup" : "Node present",
          "failed",
          why,
        ],
      ];
    }
    const { host, node, seesFile, dialProblem } = JSON.parse(line.slice(PROBE_MARK.length)) as Findings;
    const { host: ownHost, port } = invitation.credential;
    return [
      ["Node present", "ok", `${node} on ${host}`],
      folder === undefined
        ? ["shared folder", "ok", "none is set, so results travel through Ray's logs"]
        : [
            "shared folder",
            seesFile ? "ok" : "failed",
            seesFile ? folder : `${host} does not see what is written to ${folder}.`,
          ],
      [
        "dials back",
        dialProblem ? "failed" : "ok",
        dialProblem ? `${dialProblem} Jobs do not need that.` : `to ${ownHost}:${port}`,
      ],
    ];
  } finally {
    invitation.withdraw();
    if (marker) rmSync(marker, { force: true });
    if (id) await provider.stop([id]).catch(ignore);
  }
}
