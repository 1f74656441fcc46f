import assert from "node:assert/strict";
import { readPage } from "../docs/tables";
import { LISTING, publicApi } from "./public-api";

describe("the public API", () => {
  // A line that goes or changes breaks somebody's program. One that comes has to stay for good.
  it('is as listed; after an addition, run "npm run generate"', () => assert.equal(publicApi(), readPage(LISTING)));
});
