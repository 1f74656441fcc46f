import assert from "node:assert/strict";
import { controlMethods, type Method } from "../../../runtime/contracts/control";

describe("the control methods", () => {
  const isIdempotent = (name: Method) => controlMethods[name].idempotent;

  it("may be sent again if they only read, wait or cancel", () => {
    const reading = (Object.keys(controlMethods) as Method[]).filter((name) =>
      /\.(get|list|find|locate|fate|status|settled|routes|wait|poll|subscribe|cancel)$/.test(name),
    );
    assert.ok(reading.length >= 23);
    assert.deepEqual(
      reading.filter((name) => !isIdempotent(name)),
      [],
    );
  });

  it("may be sent again if a second request finds what the first has made", () => {
    for (const name of ["actors.family", "pool.freeze", "pool.lease", "pipelines.report"] as const) {
      assert.equal(isIdempotent(name), true, name);
    }
  });

  it("are not sent again if they would create, replace or remove a second time", () => {
    const changing = (Object.keys(controlMethods) as Method[]).filter((name) =>
      /\.(spawn|kill|reload|reset|deploy|redeploy|delete|remove|submit|rerun|debug|apply)$/.test(name),
    );
    assert.ok(changing.length >= 14);
    assert.deepEqual(changing.filter(isIdempotent), []);
  });
});
