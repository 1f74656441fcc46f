import assert from "node:assert/strict";
import fc from "fast-check";
import { chooseOfTwo } from "../../runtime/rpc/router";

describe("choosing a replica", () => {
  const hasRoom = ({ inFlight }) => inFlight < 5;
  const draw = fc.double({ min: 0, max: 1, maxExcluded: true, noNaN: true });

  it("finds one with room whenever there is one, and never the busiest while all have room", () => {
    fc.assert(
      fc.property(fc.uniqueArray(fc.nat(8)), draw, draw, (loads, ...draws) => {
        const chosen = chooseOfTwo(
          loads.map((inFlight) => ({ inFlight })),
          hasRoom,
          () => draws.shift()!,
        )?.inFlight;
        assert.equal(
          chosen !== undefined && chosen < 5,
          loads.some((load) => load < 5),
        );
        if (loads.length > 1 && loads.every((load) => load < 5)) assert.notEqual(chosen, Math.max(...loads));
      }),
    );
  });
});
