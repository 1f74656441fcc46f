import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Troupe } from "troupe";
import { settlesWithin } from "../../runtime/base/deferred";
import { randomDraws } from "../../runtime/data/batching/random";
import { isAlive } from "../support/processes";
import { Project } from "../support/project";
import { untilTolerant } from "../support/wait";
import { COMMAND_WORKLOADS } from "./commands";
import { Faults } from "./faults";
import { SmallDisk } from "./small-disk";
import { Step, within } from "./step";
import { WORKLOADS } from "./workloads";

/** After this many faults, every step has to succeed once before the next fault. */
const FAULTS_IN_A_STORM = 20;

/** Runs all workloads together under `count` faults, and throws at the first broken promise. Gives what happened, in numbers. */
export async function soak(seed: number, count: number, onStorm = (_faultsSoFar: number) => {}) {
  await using project = new Project();
  cpSync(join(__dirname, "project"), project.root, { recursive: true });
  using _ = temporaryFilesIn(project.path("tmp"));
  using disk = new SmallDisk(project.path(".troupe"));
  using faults = new Faults(project, disk, randomDraws(seed));
  const troupe = (faults.troupe = await project.connect());
  const workloads = await Promise.all(
    Object.entries({ ...WORKLOADS, ...COMMAND_WORKLOADS }).map(async ([name, start]) => ({
      name,
      ...(await start(troupe, project)),
    })),
  );
  const loops = workloads.flatMap(({ name, steps }) =>
    Object.entries(steps).map(([step, run]) => new Step(`${name}: ${step}`, run).repeat()),
  );
  const commands = workloads.flatMap(({ commands = {} }) =>
    Object.entries(commands).map(([name, run]) => new Step(name, run)),
  );
  for (const command of commands) faults.add(command.name, () => command.start());
  const steps = [...loops, ...commands];

  const history: string[] = [];
  try {
    while (history.length < count) {
      history.push(await faults.strike());
      if (history.length % FAULTS_IN_A_STORM === 0 || history.length === count) {
        await faults.over();
        await Promise.all(commands.map((command) => command.finished()));
        await Promise.all(loops.map((loop) => loop.nextSuccess()));
        assertNoStackInLog(project);
        onStorm(history.length);
      }
      for (const step of steps) step.throwIfBroken();
    }
    await Promise.all(steps.map((step) => step.stop()));
    for (const { name, verify } of workloads) await within(verify(), `The last check of "${name}"`);
    await untilTolerant(() => statusIsTrue(troupe, project));
  } catch (cause) {
    const log = project.read(".troupe/logs/runtime.log").slice(-3000);
    const where = `Seed ${seed} failed after fault ${history.length}. The latest were: ${history.slice(-6).join(", ")}.`;
    throw new Error(`${where}\nThe runtime's log ends:\n${log}`, { cause });
  } finally {
    await settlesWithin(Promise.allSettled(steps.map((step) => step.stop())), 5000);
  }

  assertNoStackInLog(project);
  await troupe.close();
  await project.json("stop");
  await untilTolerant(
    () => assert.deepEqual([project.processes(), readdirSync(project.path("tmp"))], [[], []]) ?? true,
  );
  return { faults: faults.counts, steps: Object.fromEntries(steps.map(({ name, outcomes }) => [name, outcomes])) };
}

/** The runtime logs a stack only for an error that it did not expect. */
function assertNoStackInLog(project: Project) {
  const [stack] = /^.*\n(?: +at .*\n)+/m.exec(project.read(".troupe/logs/runtime.log")) ?? [];
  assert.equal(stack, undefined, `The runtime's log has a stack:\n${stack}`);
}

/** The status names the processes that really answer, and there are no others but spares. */
async function statusIsTrue(troupe: Troupe, project: Project) {
  const { runtime, actors, applications, batchers, pipelines } = await troupe.status();
  const replicas = applications.flatMap(({ deployments }) => deployments.flatMap(({ replicas }) => replicas));
  // The soak has killed replicas often enough to make a crash loop, which is reported for a while after its last crash.
  const isRunning = ({ status, deployments }) => status === "RUNNING" || deployments[0].impairment?.kind === "CRASHING";
  assert.deepEqual(
    [applications.map(isRunning), replicas.map(({ state }) => state), batchers.map(({ rows }) => rows)],
    [[true], ["RUNNING", "RUNNING"], [0]],
  );
  assert.deepEqual(
    [pipelines.filter(({ state }) => state === "RUNNING"), actors.filter(({ state }) => state !== "ALIVE")],
    [[], []],
  );
  const ledger = await troupe.actors.get("ledger");
  const service = await troupe.deployments.get("Service");
  assert.equal(actors.find(({ name }) => name === "ledger")!.pid, await ledger.pid!());
  const answering = await service.pid!();
  assert.ok(replicas.some(({ pid }) => pid === answering));
  const known = new Set([runtime!, ...actors, ...replicas].map(({ pid }) => pid!));
  assert.ok([...known].every(isAlive));
  const others = project
    .processes()
    .filter(({ pid, command }) => /dist.(server|worker)/.test(command) && !known.has(pid));
  // The batcher and the spare worker.
  assert.equal(others.length, 2, JSON.stringify(others));
  return true;
}

/** Has the runtimes that start meanwhile keep their sockets in this folder. */
function temporaryFilesIn(folder: string) {
  const before = process.env.TMPDIR;
  mkdirSync((process.env.TMPDIR = folder));
  return { [Symbol.dispose]: () => void (before ? (process.env.TMPDIR = before) : delete process.env.TMPDIR) };
}
