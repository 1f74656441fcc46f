import assert from "node:assert/strict";
import { EMPTY, nextState } from "../../webview/state";
import { scaleOf } from "../../webview/sweep/scale";

describe("the scale of a sweep's plot", () => {
  const cases: [values: any[], kind: string, labels: string][] = [
    [[0.001, 0.01, 0.1, 1], "log", "0.001 0.01 0.1 1"],
    [[1e-300, 1, 1e300], "log", "1e-240 1e-120 1 1e120 1e240"],
    [[1, 25, 50, 75, 100], "linear", "20 40 60 80 100"],
    [[0, 0.001, 0.3], "linear", "0 0.05 0.1 0.15 0.2 0.25 0.3"],
    [[2, 4], "linear", "2 3 4"],
    [[-1.7e308, 1.7e308], "linear", "-1e308 0 1e308"],
    [[5, "NaN", "Infinity", undefined], "linear", "5"],
    [["sgd", "adam", 3, null, undefined], "category", "3 adam null sgd"],
    [[true, false], "category", "false true"],
  ];
  for (const [values, kind, labels] of cases) {
    it(`is ${kind} for ${values.join()}`, () => {
      const scale = scaleOf(values);
      assert.deepEqual([scale.kind, scale.ticks.map(({ label }) => label).join(" ")], [kind, labels]);
      const places = values.flatMap((value) => scale.placeOf(value) ?? []);
      assert.ok(places.length > 0 && places.every((place) => place >= 0 && place <= 1), places.join());
      assert.equal(scale.placeOf(undefined), null);
    });
  }
});

describe("the page's sweep", () => {
  const told = (isFirst: boolean, ...rows: object[]): any => ({ kind: "sweep", isFirst, sweep: { id: "a", rows } });

  it("lays changed rows over the old ones, and forgets the curves of another sweep", () => {
    const curves: any = { kind: "curves", curves: { metric: "loss", curves: [] } };
    const messages = [told(true, { id: "a_1", index: 1, attempt: 1 }), curves];
    messages.push(told(false, { id: "a_1", index: 1, attempt: 2 }, { id: "a_0", index: 0, attempt: 1 }));
    const state = messages.reduce(nextState, EMPTY);
    assert.deepEqual(
      state.sweep.rows.map(({ id, attempt }: any) => `${id} ${attempt}`),
      ["a_0 1", "a_1 2"],
    );
    assert.equal(state.curves, curves.curves);
    assert.equal(nextState(state, told(true)).curves, undefined);
  });
});
