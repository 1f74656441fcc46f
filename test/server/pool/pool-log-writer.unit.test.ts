import assert from "node:assert/strict";
import { runMark } from "../../../runtime/contracts/data/run-marks";
import { PoolLogWriter } from "../../../runtime/server/pool/pool-log-writer";

/** The text of each log, after a worker's output has arrived in these chunks. */
function logsAfter(...chunks: (string | Buffer)[]) {
  const logs: Record<string, Uint8Array[]> = {};
  const open = (name: string) => ({ write: (chunk: Uint8Array) => void (logs[name] ??= []).push(chunk), close() {} });
  const writer = new PoolLogWriter(open("pool"), open);
  for (const chunk of chunks) writer.write(Buffer.from(chunk));
  writer.close();
  return Object.fromEntries(Object.entries(logs).map(([name, parts]) => [name, Buffer.concat(parts).toString()]));
}

describe("a pool worker's output", () => {
  it("goes to the right run wherever the chunks are cut", () => {
    const output = Buffer.from(`0${runMark("", "a")}é\0${runMark("a", "b")}2${runMark("b", "")}3\0`);
    for (let cut = 0; cut <= output.length; cut++) {
      const logs = logsAfter(output.subarray(0, cut), output.subarray(cut));
      assert.deepEqual(logs, { pool: "0é\u000023\0", a: "é\0", b: "2" }, `Cut at ${cut}`);
    }
  });

  it("goes to the right run if one stream is read after the other has moved on", () => {
    const stream = (name: string) => `${name}1 ${runMark("a", "b")}${name}2 `;
    const { a, b } = logsAfter(runMark("", "a"), runMark("", "a"), stream("out"), stream("err"));
    assert.deepEqual([a, b], ["out1 err1 ", "out2 err2 "]);
  });
});
