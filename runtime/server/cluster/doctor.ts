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
import { removeOld } from "../janitor";
import type { Cluster } from "./cluster";
import type { Engine } from "./engine";
import { type Credential, CREDENTIAL_VARIABLE } from "./link-protocol";
import { PROBE_MARK, type ProbeReport } from "./node-agent/probe";
import { isOver, type Provider, type TaskState } from "./providers/provider";

const PROBE_LIMIT_S = 45;
const POLL_MS = 700;
const MARKER_NAME = /^probe-[a-z\d]{8}$/;

/** The check that fails with each step of the launch script. */
const CHECK_OF_STEP = { folder: "shared folder", setup: "setup", node: "Node present" };

type Finding = Omit<Check, "subject">;

const ok = (name: string, detail = ""): Finding => ({ name, outcome: "ok", detail });
const failed = (name: string, detail: string): Finding => ({ name, outcome: "failed", detail });

/**
 * The checks of `troupe doctor` for one cluster. If the engine answers, a small task called the probe tries on a node
 * everything that a job or a worker would need there.
 */
export async function examine(cluster: Cluster, signal: AbortSignal): Promise<Check[]> {
  const findings = await checkAccess(cluster.engine);
  if (findings.every(({ outcome }) => outcome === "ok")) {
    try {
      findings.push(...(await checkNode(cluster, signal)));
    } catch (error) {
      findings.push(failed("takes a task", messageOf(error)));
    }
  }
  return findings.map((finding) => ({ subject: cluster.engine.name, ...finding }));
}

async function checkAccess(engine: Engine): Promise<Finding[]> {
  try {
    const nodes = (await engine.nodes()).filter(({ isAlive }) => isAlive);
    const resources = sumOf(nodes.map(({ total }) => total));
    return [ok("reachable", `${count(nodes.length, "node")}: ${describeResources(resources)}`), ok("authorised")];
  } catch (error) {
    if (hasCode(error, "CLUSTER_UNAUTHORISED")) return [ok("reachable"), failed("authorised", messageOf(error))];
    return [failed("reachable", messageOf(error))];
  }
}

async function checkNode(cluster: Cluster, signal: AbortSignal): Promise<Finding[]> {
  const { folder } = cluster.engine;
  if (folder === undefined) return probeNode(cluster, "", signal);
  // A runtime that was killed during a check has left its marker behind.
  await removeOld(folder, (name) => MARKER_NAME.test(name));
  const markerFile = writeMarkerFile(folder);
  try {
    return await probeNode(cluster, markerFile, signal);
  } finally {
    rmSync(markerFile, { force: true });
  }
}

async function probeNode(cluster: Cluster, markerFile: string, signal: AbortSignal): Promise<Finding[]> {
  const { engine, dialBack, workspace } = cluster;
  const { folder, config, provider } = engine;
  const issued = await dialBack.issue(config.dialBack, () => provider.ownAddress());
  void issued.connection.then((socket) => socket.end());
  let taskId = "";
  try {
    const taskIds = await engine.start({
      names: [`troupe-doctor-${randomId(8)}`],
      command: "probe",
      tasks: [markerFile],
      needs: { CPU: 1 },
      timeoutMin: 2,
      cwd: workspace.root,
      env: process.env,
      variables: { [CREDENTIAL_VARIABLE]: JSON.stringify(issued.credential) },
    });
    taskId = taskIds[0] ?? "";
    const state = await waitForEnd(provider, taskId, signal);
    if (state && !isOver(state)) {
      const detail = `The test task was still ${state.phase} after ${PROBE_LIMIT_S} s. Try when the cluster is less busy.`;
      return [{ name: "Node present", outcome: "unknown", detail }];
    }

    const report = reportIn(await provider.output(taskId));
    if (report) return findingsOf(report, folder, issued.credential);
    const { explanation, failedStep = "node" } = await engine.diagnose(taskId, state);
    return [failed(CHECK_OF_STEP[failedStep], `The test ${explanation}`)];
  } finally {
    issued.revoke();
    if (taskId) await provider.stop([taskId]).catch(ignore);
  }
}

/** Makes a file for the probe to look for. The probe finds it only if its node shares the folder. */
function writeMarkerFile(folder: string): string {
  const file = join(folder, `probe-${randomId(8)}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(file, "");
  return file;
}

/** The task's state when it is over or the time is up. Gives nothing if the engine does not know the task. */
async function waitForEnd(provider: Provider, taskId: string, signal: AbortSignal): Promise<TaskState | undefined> {
  const deadlineMs = performance.now() + PROBE_LIMIT_S * 1000;
  for (;;) {
    await sleep(POLL_MS, undefined, { signal });
    const state = (await provider.states([taskId])).get(taskId);
    if (!state || isOver(state) || performance.now() >= deadlineMs) return state;
  }
}

function reportIn(output: string): ProbeReport | undefined {
  const line = output.split("\n").find((each) => each.startsWith(PROBE_MARK));
  return line ? (JSON.parse(line.slice(PROBE_MARK.length)) as ProbeReport) : undefined;
}

function findingsOf(report: ProbeReport, folder: string | undefined, dialled: Credential): Finding[] {
  const dialBack = report.dialProblem
    ? failed("dials back", `${report.dialProblem} Jobs do not need that.`)
    : ok("dials back", `to ${dialled.host}:${dialled.port}`);
  return [ok("Node present", `${report.node} on ${report.host}`), sharedFolderFinding(report, folder), dialBack];
}

function sharedFolderFinding({ host, seesFile }: ProbeReport, folder: string | undefined): Finding {
  if (folder === undefined) return ok("shared folder", "none is set, so results travel through Ray's logs");
  if (seesFile) return ok("shared folder", folder);
  return failed("shared folder", `${host} does not see what is written to ${folder}.`);
}
