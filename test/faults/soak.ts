import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Troupe } from "troupe";
import { settlesWithin } from "../../runtime/base/deferred";
import { randomDraws } from "../../runtime/data/batching/random";
import { isAlive } from "../support/processes";
import { Project } from "../support/project";
import { until, untilTolerant } from "../support/wait";
import { Faults } from "./faults";
import { WORKLOADS } from "./workloads";

/** After this many faults, every step has to succeed once before the next fault. */
const FAULTS_IN_A_STORM = 20;

/** Whether the error says that a fault came in between. */
function isHonest({ code, message }: any) {
  if (/^(LOAD_FAILED|DEPLOY_FAILED|DEPLOYMENT_UNAVAILABLE|ACTOR_DIED)$/.test(code))
    return /SIGKILL|runtime|^Replica/.test(message);
  return /^(ACTOR_UNAVAILABLE|WORKER_DIED|RUNTIME_UNAVAILABLE|RUNTIME_STOPPED|HTTP_FAILED)$/.test(code);
}

/** Runs all workloads together under `count` faults, and throws at the first broken promise. Gives what happened, in numbers. */
export async function soak(seed: number, count: number, onStorm = (_faultsSoFar: number) => {}) {
  await using project = new Project();
  cpSync(join(__dirname, "project"), project.root, { recursive: true });
  using _ = temporaryFilesIn(project.path("tmp"));
  using faults = new Faults(project, randomDraws(seed));
  const troupe = (faults.troupe = await project.connect());
  const workloads = await Promise.all(
    Object.entries(WORKLOADS).map(async ([name, start]) => ({ name, ...(await start(troupe, project)) })),
  );
  const loops = workloads.flatMap(({ name, steps }) =>
    Object.entries(steps).map(([step, run]) => new Loop(`${name}: ${step}`, run)),
  );

  const history: string[] = [];
  try {
    while (history.length < count) {
      history.push(await faults.strike());
      if (history.length % FAULTS_IN_A_STORM === 0 || history.length === count) {
        await Promise.all(loops.map((loop) => loop.nextSuccess()));
        onStorm(history.length);
      }
      for (const loop of loops) loop.throwIfBroken();
    }
    await Promise.all(loops.map((loop) => loop.stop()));
    for (const { name, verify } of workloads) await within(verify(), `The last check of "${name}"`);
    await untilTolerant(() => statusIsTrue(troupe, project));
  } catch (cause) {
    const log = project.read(".troupe/logs/runtime.log").slice(-3000);
    const where = `Seed ${seed} failed after fault ${history.length}. The latest were: ${history.slice(-6).join(", ")}.`;
    throw new Error(`${where}\nThe runtime's log ends:\n${log}`, { cause });
  } finally {
    await settlesWithin(Promise.allSettled(loops.map((loop) => loop.stop())), 5000);
  }

  assert.doesNotMatch(project.read(".troupe/logs/runtime.log"), /^\s+at /m);
  await troupe.close();
  await project.json("stop");
  await untilTolerant(
    () => assert.deepEqual([project.processes(), readdirSync(project.path("tmp"))], [[], []]) ?? true,
  );
  return { faults: faults.counts, steps: Object.fromEntries(loops.map(({ name, outcomes }) => [name, outcomes])) };
}

/** Repeats a step, and counts how it ends. */
class Loop {
  readonly outcomes: Record<string, number> = { succeeded: 0 };
  readonly #ended: Promise<void>;
  #isStopped = false;
  #broken: Error | undefined;
  #lastError: unknown;

  constructor(
    readonly name: string,
    step: () => Promise<unknown>,
  ) {
    this.#ended = this.#repeat(step);
  }

  async nextSuccess() {
    // The step under way may have begun before the last fault.
    const wanted = this.outcomes.succeeded! + 2;
    await until(() => this.#isStopped || this.outcomes.succeeded! >= wanted, 60_000).catch(() => {
      throw new Error(`"${this.name}" hangs, or keeps failing.`, { cause: this.#lastError });
    });
  }

  throwIfBroken() {
    if (this.#broken) throw this.#broken;
  }

  async stop() {
    this.#isStopped = true;
    await within(this.#ended, `"${this.name}"`);
    this.throwIfBroken();
  }

  async #repeat(step: () => Promise<unknown>) {
    for (; !this.#isStopped; await sleep(25)) {
      const outcome = await step().then(
        () => "succeeded",
        (error) => (this.#lastError = error).code,
      );
      this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1;
      if (outcome === "succeeded" || isHonest(this.#lastError)) continue;
      this.#broken = new Error(`"${this.name}" went wrong.`, { cause: this.#lastError });
      this.#isStopped = true;
    }
  }
}

async function within(promise: Promise<unknown>, what: string) {
  if (!(await settlesWithin(promise, 60_000))) assert.fail(`${what} hangs.`);
  await promise;
}

/** The status names the processes that really answer, and there are no others but spares. */
async function statusIsTrue(troupe: Troupe, project: Project) {
  const { runtime, actors, applications, batchers, pipelines } = await troupe.status();
  const replicas = applications.flatMap(({ deployments }) => deployments.flatMap(({ replicas }) => replicas));
  assert.deepEqual(
    [applications.map(({ status }) => status), replicas.map(({ state }) => state), batchers.map(({ rows }) => rows)],
    [["RUNNING"], ["RUNNING", "RUNNING"], [0]],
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
