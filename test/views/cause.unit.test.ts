import assert from "node:assert/strict";
import { withLogTail } from "../../runtime/contracts/errors/explanation";
import { causeOf } from "../../runtime/views/cause";

const HANDLED = "Error: retrying\n    at poll (/app/a.ts:1:1)";
const UNCAUGHT = "/app/a.ts:9\n  throw late;\n  ^\n\nTypeError: late\n    at run (/app/a.ts:9:3)\n\nNode.js v20.1.0";

describe("the cause of a failure, in a few words", () => {
  const cases: [string, { message: string }, string][] = [
    ["a plain error", { message: "the constructor threw Error: no database (a.ts:3:1)" }, "no database (a.ts:3:1)"],
    [
      "a named error",
      { message: "A replica could not start: onStart threw RangeError: -1\nGave up." },
      "RangeError: -1",
    ],
    [
      "an error that quotes another",
      { message: "it threw TypeError: bad: Error: worse" },
      "TypeError: bad: Error: worse",
    ],
    [
      "an error of several lines",
      { message: 'it threw ZodError: [\n  { "path": "n" }\n]' },
      'ZodError: [ { "path": "n" } ]',
    ],
    ["a signal", { message: "its process was killed by SIGKILL." }, "SIGKILL"],
    ["an uncaught error", withLogTail("its process exited with code 1.", `${HANDLED}\n${UNCAUGHT}`), "TypeError: late"],
    ["a kill after a handled error", withLogTail("its process was killed by SIGTERM.", HANDLED), "SIGTERM"],
    ["an exit after a handled error", withLogTail("it exited with code 3.", HANDLED), "it exited with code 3."],
  ];
  for (const [title, explanation, expected] of cases) {
    it(`is right for ${title}`, () => assert.equal(causeOf(explanation), expected));
  }
});
