import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { mergeFaults, startFaults } from "../../extension/problems/faults";
import { Refusals } from "../../extension/problems/refusals";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { scratchFolder } from "../support/scratch-folder";

const location = { file: "/a.ts", line: 3, column: 5 };
const EMPTY: any = { actors: [], applications: [] };
const actor = (changes = {}) => ({
  ...{ id: "1", name: "a", namespace: "default", target: "a.ts:A", state: "ALIVE", pid: 1, hasRun: true },
  ...{ message: "why", isOutdated: false, ...changes },
});
const withActor = (changes = {}) => ({ ...EMPTY, actors: [actor(changes)] });
const withApp = (deployment = {}, application = {}) => {
  const deployments = [{ name: "d", status: "HEALTHY", message: "why", isOutdated: false, ...deployment }];
  return { ...EMPTY, applications: [{ name: "app", deploymentTimestamp: 1, deployments, ...application }] };
};

describe("the Problems panel", () => {
  function check(title: string, status: any, isShown: boolean) {
    it(`${isShown ? "has" : "leaves out"} ${title}`, () => assert.equal(startFaults(status).length, Number(isShown)));
  }
  check("an actor whose first start failed", withActor({ state: "DEAD", hasRun: false }), true);
  check("an actor that threw at a later start", withActor({ state: "DEAD", location }), true);
  check("an actor that keeps trying to start", withActor({ impairment: { failedStart: {} } }), true);
  check("a reload that failed", withActor({ failedUpdate: { message: "why" } }), true);
  check("an actor that crashed at work", withActor({ state: "DEAD" }), false);
  check("an actor on a full disk", withActor({ impairment: { kind: "FAILING" } }), false);
  check("a program's own actor", withActor({ name: null, state: "DEAD", hasRun: false }), false);
  check("a failed deploy", withApp({ status: "DEPLOY_FAILED" }), true);
  check("a replica that threw while others are tried", withApp({ status: "UPDATING", location }), true);
  check("a replica that died at work", withApp({ status: "UNHEALTHY", statusTrigger: "HEALTH_CHECK_FAILED" }), false);
  check("an application that is going", withApp({ status: "DEPLOY_FAILED" }, { status: "DELETING" }), false);
  check("a failed request", withApp({ failedRequests: [{ location }] }), false);

  it("has one entry for a line that stops several things", () => {
    const status = { ...withApp({ status: "DEPLOY_FAILED", location }), actors: [actor({ state: "DEAD", location })] };
    const messages = mergeFaults(startFaults(status)).map(({ message }) => message);
    assert.deepEqual(messages, ['Actor "a" could not start: why\nThe same line stops application "app".']);
  });
});

describe("a refusal", () => {
  const APP = { kind: "application", name: "app" } as const;
  const ACTOR = { kind: "actor", name: "a" } as const;
  const CONFIG = { kind: "config" } as const;
  const error = (entry?: any) => troupeError("COMPILE_FAILED", "bad", { location, entry });

  function check(title: string, attempted: any, statuses: any[], remains: boolean, thrown = error()) {
    it(`${remains ? "stays" : "leaves"} when ${title}`, () => {
      const refusals = new Refusals("/");
      refusals.noteFailure(attempted, thrown, statuses[0]);
      assert.equal(refusals.all.length, 1);
      for (const status of statuses.slice(1)) refusals.follow(status);
      assert.equal(refusals.all.length, Number(remains));
    });
  }
  const outdated = withApp({ isOutdated: true });
  const later = { deploymentTimestamp: 2 };
  check("the application is found to be outdated", APP, [withApp(), withApp(), outdated], true);
  check("the application is only scaled", APP, [outdated, withApp({ isOutdated: true }, later)], true);
  check("the application has never been there", APP, [EMPTY, EMPTY], true);
  check("the application is deleted", APP, [outdated, EMPTY], false);
  check("somebody else deploys the application", APP, [withApp(), withApp({}, later)], false);
  check("somebody else creates the application", APP, [EMPTY, withApp()], false);
  check("the edit is undone", APP, [outdated, withApp()], false);
  check("the actor restarts on its old code", ACTOR, [withActor(), withActor({ pid: 2, isOutdated: true })], true);
  check("the actor is reloaded", ACTOR, [withActor(), withActor({ pid: 2 })], false);
  check("the actor is killed", ACTOR, [withActor(), EMPTY], false);
  check("the application at fault in troupe.json is deleted", CONFIG, [outdated, EMPTY], false, error(APP));
  check("another thing of troupe.json is deleted", CONFIG, [outdated, EMPTY], true, error(ACTOR));
  const routeTaken = troupeError("ROUTE_TAKEN", "taken", { entry: { ...APP, name: "new" } });
  check("the holder of its route goes on", CONFIG, [withApp(), withApp()], true, routeTaken);
  check("the holder of its route is deleted", CONFIG, [withApp(), EMPTY], false, routeTaken);

  it("is ended by a deploy that is accepted, and not by a runtime that goes away", () => {
    const refusals = new Refusals("/");
    refusals.noteFailure({ ...APP, deployment: "d" }, error(), EMPTY);
    refusals.forgetAttempt({ ...APP, deployment: "other" });
    refusals.noteFailure(APP, troupeError("RUNTIME_STOPPED", "stopped"), undefined);
    assert.equal(refusals.all.length, 1);
    refusals.noteFailure(APP, troupeError("DEPLOY_FAILED", "it threw", { location }), undefined);
    assert.deepEqual(refusals.all, []);
  });

  it("takes no place from the stack of an error that was made in the editor", () => {
    const refusals = new Refusals("/");
    const stack = "Error\n    at run (/editor/out/extensionHost.js:1:1)";
    refusals.noteFailure(ACTOR, Object.assign(troupeError("INVALID_ARGUMENT", "bad"), { stack }), EMPTY);
    assert.equal(refusals.all[0]!.location, undefined);
  });

  function checkEdit(title: string, attempted: any, fileOfLine: string | undefined, edited: string, remains = false) {
    it(`${remains ? "stays" : "leaves"} at an edit of ${title}`, () => {
      using folder = scratchFolder();
      const path = (name: string) => join(folder.path, name);
      writeFileSync(path("troupe.json"), JSON.stringify({ actors: { a: { target: "a.ts:A" } } }));
      const refusals = new Refusals(folder.path);
      const details = { location: fileOfLine ? { ...location, file: path(fileOfLine) } : undefined, entry: ACTOR };
      refusals.noteFailure(attempted, troupeError("NEVER_FITS", "bad", details), EMPTY);
      refusals.forgetEdited();
      assert.equal(refusals.all.length, 1);
      writeFileSync(path(edited), "mended");
      refusals.forgetEdited();
      assert.equal(refusals.all.length, Number(remains));
    });
  }
  const registered = { ...ACTOR, target: "b.ts:B" };
  checkEdit("the file of its line", APP, "a.ts", "a.ts");
  checkEdit("troupe.json, if its line is in the source", APP, "a.ts", "troupe.json", true);
  checkEdit("its class, if it has no line", registered, undefined, "b.ts");
  checkEdit("troupe.json, if it has no line", registered, undefined, "troupe.json");
  checkEdit("another class, if it has no line", registered, undefined, "a.ts", true);
  checkEdit("the declared class, if its line is in troupe.json", CONFIG, "troupe.json", "a.ts");
});
