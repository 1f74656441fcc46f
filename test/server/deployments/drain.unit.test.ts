import assert from "node:assert/strict";
import type { ServerResponse } from "node:http";
import type { Application } from "../../../runtime/server/deployments/application";
import { Drain } from "../../../runtime/server/deployments/drain";
import { whyAnyCannotServe } from "../../../runtime/server/deployments/readiness";
import { TestClock } from "../../support/clock";

describe("the drain of a stop", () => {
  const RUNNING_REQUEST = { req: { complete: true }, headersSent: false } as ServerResponse;

  /** An application with one replica, which leaves once it has been told to and has no request. */
  function applicationOf(name: string, gracefulShutdownTimeoutS: number, { ongoing = 0, queuedRequests = 0 } = {}) {
    const activity = { ongoing };
    let isShutDown = false;
    const ingress = {
      record: { name },
      settings: { gracefulShutdownTimeoutS },
      get replicas() {
        return isShutDown && activity.ongoing === 0 ? [] : [{ activity }];
      },
      promote() {},
      shutDown: () => (isShutDown = true),
    };
    return { ingress, deployments: new Map([[name, ingress]]), queuedRequests, activity };
  }

  function drain(...applications: ReturnType<typeof applicationOf>[]) {
    const clock = new TestClock();
    const warnings: string[] = [];
    const deadline = { limitMs: 5000, cutShort: (sentence: string) => warnings.push(sentence) };
    void new Drain(applications as never[], { underWay: [RUNNING_REQUEST] }, clock, deadline).run();
    const leftAfter = async (seconds: number) => {
      await clock.advance(seconds * 1000);
      return applications.flatMap(({ ingress }) => (ingress.replicas.length > 0 ? ingress.record.name : []));
    };
    return { leftAfter, warnings };
  }

  it("keeps an application while another has a request, which may call it", async () => {
    const caller = applicationOf("caller", 20, { ongoing: 1 });
    const { leftAfter } = drain(caller, applicationOf("callee", 1));
    assert.deepEqual(await leftAfter(3), ["caller", "callee"]);
    caller.activity.ongoing = 0;
    assert.deepEqual(await leftAfter(0.1), []);
  });

  it("gives queued requests the grace period, and then says how many it has refused", async () => {
    const { leftAfter, warnings } = drain(applicationOf("shop", 2, { queuedRequests: 3 }));
    assert.deepEqual(await leftAfter(1.9), ["shop"]);
    assert.deepEqual(await leftAfter(0.2), []);
    assert.match(warnings.join(), /"shop" refused 3 requests/);
  });
});

describe("an application's readiness", () => {
  const SERVING = { replicas: [{ isServing: true }] };
  const STARTING = { replicas: [{ isServing: false }] };
  const FROM_ZERO = { settings: { autoscaling: { minReplicas: 0 } } };

  const applicationOf = (ingress: object, rest = {}) =>
    ({ plan: { name: "new" }, ingress: { replicas: [], settings: {}, ...ingress }, ...rest }) as unknown as Application;

  const cases: [string, boolean, ...Application[]][] = [
    ["with a replica that serves", true, applicationOf(SERVING)],
    ["while its only replica starts", false, applicationOf(STARTING)],
    [
      "while no replica answers",
      false,
      applicationOf({ replicas: [{ isServing: true, impairment: { kind: "UNRESPONSIVE" } }] }),
    ],
    ["at zero by design", true, applicationOf(FROM_ZERO)],
    ["while it wakes from zero", true, applicationOf({ ...FROM_ZERO, ...STARTING })],
    ["when it cannot wake", false, applicationOf({ ...FROM_ZERO, outcome: "failed" })],
    ["while it is deleted", true, applicationOf({}, { isDeleting: true })],
    ["while its former name serves", true, applicationOf(STARTING), applicationOf(SERVING, { successor: "new" })],
  ];
  for (const [when, isReady, ...applications] of cases) {
    it(`is ${isReady} ${when}`, () => assert.equal(whyAnyCannotServe(applications) === undefined, isReady));
  }
});
