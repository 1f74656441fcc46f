import assert from "node:assert/strict";
import type { Troupe } from "troupe";
import { fromPackage, Project } from "../support/project";
import { collect } from "../support/rows";
import { failureOf } from "../support/wait";

const { withOptions } = fromPackage("troupe");

const WORK = `import { appendFileSync, readFileSync } from "node:fs";
class Refusal extends Error {
  #hints;
  constructor(hints) { super("Refused."); this.#hints = hints; }
  get retryable() { return this.#hints.retryable; }
  get retryAfterS() { return this.#hints.retryAfterS; }
}
const ERRORS = {
  plain: (hints) => Object.assign(new Error("Refused."), hints),
  getters: (hints) => new Refusal(hints),
  unsendable: (hints) => Object.assign(new Refusal(hints), { callback() {} }),
};
/** Notes the try in a file, and fails if it is the first there. */
export function attempt({ log, name = "try", fault = "none", hints = {} }) {
  appendFileSync(log, name + " " + Date.now() + "\\n");
  if (fault === "none" || readFileSync(log, "utf8").split("\\n").length > 2) return "done";
  if (fault === "crash") process.kill(process.pid, "SIGKILL");
  throw ERRORS[fault](hints);
}
export class Service {
  attempt(how) { return attempt(how); }
  hasty(how) { return attempt(how); }
}
`;

const HOUR = { initialS: 3600 };

describe("the retries of calls", () => {
  let project: Project;
  let troupe: Troupe;
  let actor: any;
  /** By kind: gives the function that calls `attempt` with these options. */
  let callers: Record<string, (options: object) => (how: object) => Promise<unknown>>;
  let logs = 0;
  before(async () => {
    project = new Project({ "work.ts": WORK });
    troupe = await project.connect();
    const methods = { hasty: { maxTaskRetries: 1, retryExceptions: true, backoff: { initialS: 0 } } };
    actor = await troupe.actors.spawn("work.ts:Service", { maxRestarts: -1, backoff: HOUR, methods });
    const deployment: any = await troupe.deployments.deploy("work.ts:Service");
    const remote = troupe.remote("work.ts:attempt", { maxWorkers: 1 });
    callers = {
      actor: (options) => withOptions(actor, options).attempt,
      deployment: (options) => withOptions(deployment, options).attempt,
      pool: (options) => withOptions(remote, options),
    };
  });
  after(() => project[Symbol.asyncDispose]());

  const newLog = () => project.path(`log-${++logs}`);
  const triesIn = (log: string) =>
    project
      .read(log.slice(project.root.length))
      .trim()
      .split("\n")
      .map((line) => line.split(" "));
  const forEachCaller = (check: (caller: (typeof callers)[string]) => Promise<void>) =>
    Promise.all(Object.values(callers).map(check));

  it("follow an error's hints, however its class holds them", () =>
    forEachCaller(async (caller) => {
      const call = caller({ retries: 3, retryExceptions: true, backoff: HOUR });
      for (const fault of ["plain", "getters", "unsendable"]) {
        const log = newLog();
        assert.equal(await call({ log, fault, hints: { retryAfterS: 0.05 } }), "done");
        const [first, second] = triesIn(log).map(([, atMs]) => Number(atMs));
        assert.ok(second! - first! >= 45);
        const error = await failureOf(call({ log: newLog(), fault, hints: { retryable: false } }));
        assert.deepEqual([error.message, error.retryable], ["Refused.", false]);
      }
    }));

  it("still need retryExceptions for a throw", () =>
    forEachCaller(async (caller) => {
      const how = { log: newLog(), fault: "plain", hints: { retryAfterS: 0, retryable: true } };
      await assert.rejects(caller({ retries: 3 })(how), /Refused/);
    }));

  it("end a wait at the timeout or the signal, and hold up no other call meanwhile", () =>
    forEachCaller(async (caller) => {
      const patient = { retries: 1, retryExceptions: true, backoff: HOUR };
      const controller = new AbortController();
      const waiting = caller({ ...patient, signal: controller.signal })({ log: newLog(), fault: "plain" });
      const timed = caller({ ...patient, timeoutS: 0.2 })({ log: newLog(), fault: "plain" });
      await assert.rejects(timed, { code: "CALL_TIMEOUT" });
      assert.equal(await caller({})({ log: newLog() }), "done");
      controller.abort(new Error("enough"));
      await assert.rejects(waiting, /enough/);
    }));

  it("take the backoff of the method, and else of the actor", async () => {
    assert.equal(await actor.hasty({ log: newLog(), fault: "plain" }), "done");
    const call = callers.actor!({ retries: 1, retryExceptions: true, timeoutS: 0.2 });
    await assert.rejects(call({ log: newLog(), fault: "plain" }), { code: "CALL_TIMEOUT" });
  });

  it("wait for the backoff after a crash, and keep the order of an actor's calls", () =>
    Promise.all(
      Object.entries(callers).map(async ([kind, caller]) => {
        const log = newLog();
        const call = caller({ retries: 1, backoff: { initialS: 1 } });
        const names = kind === "actor" ? ["a", "b", "c", "d"] : ["a"];
        await Promise.all(names.map((name) => call({ log, name, fault: "crash" })));
        const tries = triesIn(log);
        assert.deepEqual(
          tries.map(([name]) => name),
          ["a", ...names],
        );
        assert.ok(Number(tries[1]![1]) - Number(tries[0]![1]) >= 495);
      }),
    ));

  it("end with the connection, even in a wait that a header's text has set", async () => {
    const own = await project.connect({ temporary: true });
    const actor = await own.actors.spawn("work.ts:Service", { maxTaskRetries: 1, retryExceptions: true });
    const how = { log: newLog(), fault: "plain", hints: { retryAfterS: "3600" } };
    const waiting = failureOf(actor.attempt(how));
    // The actor answers in order, so by the second answer the first call is waiting.
    await actor.attempt({ log: newLog() });
    await own.close();
    assert.deepEqual([(await waiting).code, triesIn(how.log).length], ["CLOSED", 1]);
  });

  it("count towards a map's rate, whose first wait is no part of a timeout", async () => {
    const attempt = troupe.remote("work.ts:attempt", { maxWorkers: 1, retries: 1, retryExceptions: true });
    const log = newLog();
    const results = await collect(attempt.map([{ log, fault: "plain" }], { rate: { perS: 4 } }));
    assert.equal(results[0]!.value, "done");
    const [first, second] = triesIn(log).map(([, atMs]) => Number(atMs));
    assert.ok(second! - first! >= 100);

    const hurried = withOptions(attempt, { timeoutS: 1 });
    const late: any[] = await collect(hurried.map([{ log }, { log }], { rate: { perS: 0.8 } }));
    assert.deepEqual(
      late.map(({ value, error }) => error ?? value),
      ["done", "done"],
    );
  });
});
