import assert from "node:assert/strict";
import type { DeploymentOptions } from "../../../runtime/contracts/options/types";
import { encodeArguments } from "../../../runtime/contracts/values/encode-arguments";
import {
  earlierVersions,
  historyBefore,
  isProven,
  type Timeline,
  withLaterPlaceholders,
} from "../../../runtime/server/deployments/history";
import { asSuccessorOf, haveSameCode, revisionOf, versionOf } from "../../../runtime/server/deployments/revision";
import type { Revision } from "../../../runtime/server/store/records";

function revision(bundle: string, options: DeploymentOptions = {}, digest?: string) {
  const code = { bundle, file: "model.ts", exportName: "Model" };
  const files = digest === undefined ? undefined : { globs: ["views"], digest };
  return { ...revisionOf(code, "", options), files, startTimeMs: 0, deployerJobId: "test", given: options };
}

function version(bundle: string, numReplicas = 1) {
  return versionWith(revision(bundle, { numReplicas }));
}

function versionWith(target: Revision) {
  return { endpoint: { route: "/", ingress: "Model" }, deployments: [{ name: "Model", target }] };
}

describe("an application's history", () => {
  /** A letter deploys that code, "<" rolls back and "+" scales. A step with "!" never runs. */
  function check(title: string, steps: string, expected: string) {
    it(title, () => {
      const [first = "", ...others] = steps.split(" ");
      let timeline: Timeline = { history: [], present: version(first[0]!), hasRun: !first.endsWith("!") };
      const bundleOf = ({ deployments }: Timeline["present"]) => deployments[0]!.target.replicaConfig.code.bundle;
      for (const step of others) {
        const cause = step.startsWith("<") ? "rollback" : step.startsWith("+") ? "scale" : "deploy";
        const present = {
          rollback: earlierVersions(timeline).at(-1)!,
          scale: version(bundleOf(timeline.present), 5),
          deploy: version(step[0]!),
        }[cause];
        timeline = { history: historyBefore(present, cause, timeline), present, hasRun: !step.endsWith("!") };
      }
      assert.equal(`${earlierVersions(timeline).map(bundleOf).join("")}[${bundleOf(timeline.present)}]`, expected);
    });
  }

  check("leaves out what has never run", "A! B C! D! E", "B[E]");
  check("leads from a failed deploy to the last good one", "A B C! <", "A[B]");
  check("is walked back by repeated rollbacks", "A B C < <", "[A]");
  check("does not return to a version that was rolled back", "A B < C <", "[A]");
  check("takes no step for a deploy that changes nothing", "A B B B", "A[B]");
  check("takes no step for a deploy that restores what a failed one replaced", "A B C! B", "A[B]");
  check("takes a step for a deploy of earlier code", "A B A", "AB[A]");
  check("takes no step for a scale", "A B +", "A[B]");
  check("takes no step for a scale after a rollback", "A B C < +", "A[B]");
  check("takes a step for a deploy that changes only the number of replicas", "A + A", "A[A]");
  check("lets a failed rollback be tried again", "A B C <! <", "A[B]");
  check("is bounded", "A B C D E F G H I J K L M", "CDEFGHIJKL[M]");

  it("takes no step for an edit of .env or of what files names, which a rollback cannot undo", () => {
    const before = revision("B", {}, "before");
    const touched = { ...before, replicaConfig: { ...before.replicaConfig, envFileSavedMs: 1 } };
    for (const edited of [touched, revision("B", {}, "after")]) {
      const timeline = { history: [version("A")], present: versionWith(before), hasRun: true };
      assert.deepEqual(historyBefore(versionWith(edited), "deploy", timeline), [version("A")]);
      assert.ok(isProven({ name: "Model", target: edited, lastGood: before }), "a failed deploy of the edit loses B");
    }
  });

  it("takes a placeholder in place of the text that it has replaced, once that version has run", () => {
    const earlier = revision("A", { env: { KEY: "old-secret", KEPT: "${env:TEXT}" }, userConfig: { size: 1 } });
    earlier.replicaConfig.args = encodeArguments([{ password: "old-secret" }, "kept"]);
    const placeholder = "${env:UNSET_IN_TESTS:new}";
    const later = { ...revision("B"), unresolved: { env: { KEY: placeholder }, args: [{ password: placeholder }] } };
    const history = [versionWith(earlier)];
    assert.deepEqual(withLaterPlaceholders(history, [{ name: "Model", target: later, lastGood: earlier }]), history);

    const [taken] = withLaterPlaceholders(history, [{ name: "Model", target: later, lastGood: later }]);
    const { target } = taken!.deployments[0]!;
    assert.deepEqual(target.replicaConfig.actorOptions.env, { KEY: "new", KEPT: "${env:TEXT}" });
    assert.equal(target.replicaConfig.args, encodeArguments([{ password: "new" }, "kept"]));
    assert.doesNotMatch(JSON.stringify(target), /old-secret/);
  });
});

describe("a revision's version", () => {
  it("is the bundle's hash, unless there are files", () => {
    assert.equal(versionOf(revision("0123456789abcdef")), "0123456789abcdef");
    const versions = ["a", "b"].map((digest) => versionOf(revision("0123456789abcdef", {}, digest)));
    assert.equal(new Set([...versions, "0123456789abcdef"]).size, 3);
  });

  it("holds edited files back while it is pinned", () => {
    const earlier = revision("a", { version: "1" }, "before");
    const successor = asSuccessorOf(earlier, revision("b", { version: "1" }, "after"));
    assert.ok(haveSameCode(earlier, successor));
    assert.equal(successor.files?.digest, "before");
  });

  it("takes new globs while it is pinned", () => {
    const files = { globs: ["templates"], digest: "after" };
    const earlier = revision("a", { version: "1" }, "before");
    assert.equal(asSuccessorOf(earlier, { ...earlier, files }).files, files);
  });

  it("does not make two bundles the same code", () => {
    assert.ok(!haveSameCode(revision("a", { version: "1" }), revision("b", { version: "1" })));
  });
});
