import assert from "node:assert/strict";
import { MemberStarts } from "../../../runtime/worker/actors/member-starts";
import { TestClock } from "../../support/clock";

describe("the starts of members", () => {
  it("are stuck after 10 s each, until they end", async () => {
    const clock = new TestClock();
    const starts = new MemberStarts(clock, () => {});
    const message = () => starts.impairment?.message ?? "";
    starts.begin("a");
    await clock.advance(5000);
    starts.begin("b");
    await clock.advance(4000);
    assert.equal(message(), "");
    await clock.advance(1000);
    assert.match(message(), /member "a" .* finished\. If/);
    await clock.advance(5000);
    assert.match(message(), /member "a" .* 1 other member/);
    starts.end("a");
    assert.match(message(), /member "b"/);
    starts.end("b");
    starts.begin("a");
    assert.equal(message(), "");
  });
});
