import assert from "node:assert/strict";
import { healthOf, judge } from "../../runtime/views/health";
import { headlineOf } from "../../runtime/views/notes";

const CRASH = { message: "its process died. The end of its log:\nbye", summary: "its process died." };
const ACTOR = {
  id: "1",
  name: "a",
  namespace: "default",
  state: "ALIVE",
  hasRun: true,
  message: "",
  failedAlarms: { count: 0, latest: [] },
};
const BATCHER = { name: "q", state: "ALIVE", message: "" };

const statusWith = (parts: object): any => ({
  runtime: { warnings: [] },
  applications: [],
  actors: [],
  batchers: [],
  schedules: [],
  ...parts,
});
const withActor = (changes: object) => statusWith({ actors: [{ ...ACTOR, ...changes }] });
const withDeployment = (status: string, deployment: object) =>
  statusWith({ applications: [{ name: "app", status, message: "", deployments: [{ name: "d", ...deployment }] }] });

describe("a headline", () => {
  it("leaves out the end of a log", () => {
    assert.equal(headlineOf(CRASH), "its process died.");
  });

  it("is the first line of a message that has no summary, whatever that line says", () => {
    assert.equal(headlineOf({ message: "Look. The end of its log:\nmore" }), "Look. The end of its log:");
  });
});

describe("health", () => {
  const restarting = { ...ACTOR, state: "RESTARTING", ...CRASH };

  it("tells a problem in full, and in one line without the log", () => {
    const { state, problems } = judge(withActor(restarting));
    assert.equal(state, "UPDATING");
    assert.equal(problems[0]!.message, `a is RESTARTING: ${CRASH.message}`);
    assert.equal(headlineOf(problems[0]!), "a is RESTARTING: its process died.");
  });

  it("names only what has gone wrong, once anything has", () => {
    const { state, problems } = judge(statusWith({ actors: [restarting, { ...restarting, id: "2", state: "DEAD" }] }));
    assert.deepEqual([state, problems.map(({ row }) => row)], ["UNHEALTHY", ["actor/2"]]);
  });

  const impairment = (kind: string) => ({ impairment: { kind, message: "why." } });
  const failedAlarms = { count: 2, latest: [{ name: "expire", key: "room-7", attempts: 4, message: "it crashed." }] };
  const cases: [string, object, string, ...string[]][] = [
    ["an actor that is alive", withActor({}), "HEALTHY"],
    ["a dead actor whose owner has ended", withActor({ state: "DEAD", isAbandoned: true }), "HEALTHY"],
    ["an actor whose first start was refused", withActor({ state: "DEAD", hasRun: false }), "HEALTHY"],
    [
      "a declared actor that never ran",
      withActor({ state: "DEAD", hasRun: false, isDeclared: true, message: "it threw." }),
      "UNHEALTHY",
      "a is DEAD: it threw.",
    ],
    ["an actor in an endless loop", withActor(impairment("UNRESPONSIVE")), "UNHEALTHY", "a is UNRESPONSIVE: why."],
    [
      "an actor stuck as it starts",
      withActor({ state: "PENDING", ...impairment("STUCK") }),
      "UNHEALTHY",
      "a is STUCK: why.",
    ],
    ["an actor between two crashes", withActor(impairment("CRASHING")), "UNHEALTHY", "a is CRASHING: why."],
    [
      "a batcher on a full disk",
      statusWith({ batchers: [{ ...BATCHER, ...impairment("FAILING") }] }),
      "UNHEALTHY",
      "q is FAILING: why.",
    ],
    [
      "an update whose replica is stuck",
      withDeployment("DEPLOYING", impairment("STUCK")),
      "UNHEALTHY",
      "app is STUCK: why.",
    ],
    [
      "a runtime that cannot start workers",
      statusWith({ runtime: { warnings: [], ...impairment("FAILING") } }),
      "UNHEALTHY",
      "The runtime is FAILING: why.",
    ],
    [
      "an actor on outdated code",
      withActor({ isOutdated: true, name: "a b", namespace: "shop" }),
      "NEEDS_ATTENTION",
      "shop/a b runs code from before an edit. Run: troupe actor reload 'a b' --namespace shop",
    ],
    ["a running program's own actor after an edit", withActor({ isOutdated: true, name: null }), "HEALTHY"],
    [
      "a deployment on outdated code",
      withDeployment("RUNNING", { isOutdated: true }),
      "NEEDS_ATTENTION",
      "app runs code from before an edit. Deploy it again, with a new version if you have set one.",
    ],
    [
      "alarms that were set aside",
      withActor({ failedAlarms }),
      "NEEDS_ATTENTION",
      'a has set 2 alarms aside: "expire" of "room-7" (it crashed.)',
    ],
    [
      "a batch that was set aside",
      statusWith({ batchers: [{ ...BATCHER, failedBatches: 1 }] }),
      "NEEDS_ATTENTION",
      "q has set 1 batch aside. Run: troupe batcher failed q",
    ],
  ];
  for (const [title, status, state, ...messages] of cases) {
    it(`is ${state} with ${title}`, () => assert.deepEqual(healthOf(status as any), { state, messages }));
  }

  it("needs attention after the runtime has come back from a crash", () => {
    const { state, messages } = healthOf(statusWith({ runtime: { warnings: [], lastCrash: "out of memory" } }));
    assert.equal(state, "NEEDS_ATTENTION");
    assert.match(messages.join(), /out of memory/);
  });
});
