import assert from "node:assert/strict";
import type { ServerResponse } from "node:http";
import type { Application } from "../../../runtime/server/deployments/application";
import { Drain } from "../../../runtime/server/deployments/drain";
import { whyAnyCannotServe } from "../../../runtime/server/deployments/readiness";
import { TestClock } from "../../support/clock";

describe("the drain of a stop", () => {
  /** An application with one replica, which leaves as soon as it is told to. */
  function applicationOf(name: string, gracefulShutdownTimeoutS: number, { requests = 0, queuedRequests = 0 } = {}) {
    const ingress = {
      record: { name },
      settings: { gracefulShutdownTimeoutS },
      usedMs: undefined as number | undefined,
      get replicas() {
        return this.usedMs === undefined ? [{}] : [];
      },
      promote() {},
      shutDown: (_: unknown, usedMs: number) => (ingress.usedMs = usedMs),
    };
    const underWay = Array.from({ length: requests }, newRequest);
    return { ingress, deployments: new Map([[name, ingress]]), queuedRequests, underWay };
  }

  const newRequest = () => ({ req: { complete: true }, headersSent: false }) as ServerResponse;

  function drain(...applications: ReturnType<typeof applicationOf>[]) {
    const clock = new TestClock();
    const warnings: string[] = [];
    const deadline = { limitMs: 5000, cutShort: (sentence: string) => warnings.push(sentence) };
    const requests = {
      get underWay() {
        return applications.flatMap(({ underWay }) => underWay);
      },
      applicationOf: (response: ServerResponse) => applications.find(({ underWay }) => underWay.includes(response)),
    };
    void new Drain(applications as never[], requests as never, clock, deadline).run();
    const servingAfter = async (seconds: number) => {
      await clock.advance(seconds * 1000);
      return applications.flatMap(({ ingress }) => (ingress.usedMs === undefined ? ingress.record.name : []));
    };
    return { servingAfter, warnings };
  }

  it("keeps an application while another has a request, which may call it", async () => {
    const caller = applicationOf("caller", 20, { requests: 1 });
    const callee = applicationOf("callee", 1);
    const { servingAfter } = drain(caller, callee);
    callee.underWay = [newRequest()];
    assert.deepEqual(await servingAfter(3), ["callee"]);
    caller.underWay = [];
    assert.deepEqual(await servingAfter(0.1), []);
    assert.equal(callee.ingress.usedMs, 3000);
  });

  it("keeps no application for the requests that have come since it began", async () => {
    const applications = ["a", "b"].map((name) => applicationOf(name, 20, { requests: 2, queuedRequests: 1 }));
    const { servingAfter, warnings } = drain(...applications);
    assert.deepEqual(await servingAfter(1), ["a", "b"]);
    for (const application of applications) application.underWay = [newRequest(), newRequest()];
    assert.deepEqual([await servingAfter(0.1), warnings], [[], []]);
  });

  it("keeps no application for a request that has had its time", async () => {
    const { servingAfter } = drain(applicationOf("caller", 2, { requests: 1 }), applicationOf("callee", 20));
    assert.deepEqual(await servingAfter(2.1), []);
  });

  it("gives queued requests the grace period, and then says how many it has refused", async () => {
    const { servingAfter, warnings } = drain(applicationOf("shop", 2, { requests: 3, queuedRequests: 3 }));
    assert.deepEqual(await servingAfter(1.9), ["shop"]);
    assert.deepEqual(await servingAfter(0.2), []);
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
