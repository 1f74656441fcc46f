import assert from "node:assert/strict";
import { planReplicas } from "../../../runtime/server/deployments/plan";

// Each letter is a replica, the oldest first: of the target, the fallback or an outdated version. A capital letter is a
// running replica, and a small letter a starting one. `stop` lists replicas by their positions.
const VERSIONS = { t: "target", f: "fallback", o: "outdated" };

describe("planning replicas", () => {
  function check(
    title: string,
    goal: object,
    letters: string,
    expected: { target?: number; fallback?: number; stop?: number[] },
  ) {
    it(title, () => {
      const replicas = [...letters].map((letter, index) => ({
        index,
        version: VERSIONS[letter.toLowerCase()],
        isRunning: letter === letter.toUpperCase(),
      }));
      const plan = planReplicas({ replicas: 0, fallbackReplicas: 0, hasGivenUp: false, ...goal }, replicas);
      assert.deepEqual(
        { target: plan.startTarget, fallback: plan.startFallback, stop: plan.stop.map(({ index }) => index).sort() },
        { target: 0, fallback: 0, stop: [], ...expected },
      );
    });
  }

  check("starts all replicas of a new deployment at once", { replicas: 3 }, "", { target: 3 });
  check("adds none while they start", { replicas: 3 }, "Ttt", {});
  check("scales down from those not yet running, then the newest", { replicas: 1 }, "tTT", { stop: [0, 2] });
  check("updates a fifth at a time", { replicas: 10, fallbackReplicas: 10 }, "FFFFFFFFFF", { target: 2 });
  check("keeps an old replica until its replacement runs", { replicas: 2, fallbackReplicas: 2 }, "FFt", {});
  check("then stops it and starts the next", { replicas: 2, fallbackReplicas: 2 }, "FFT", { target: 1, stop: [1] });
  check(
    "does not shrink the old version for a new one that has yet to run",
    { replicas: 1, fallbackReplicas: 3 },
    "FFFt",
    {},
  );
  check(
    "keeps the last good version at strength after giving up",
    { replicas: 2, fallbackReplicas: 2, hasGivenUp: true },
    "Ft",
    { fallback: 1, stop: [1] },
  );
  check("abandons a superseded version that is still starting", { replicas: 1, fallbackReplicas: 1 }, "Fo", {
    target: 1,
    stop: [1],
  });
});
