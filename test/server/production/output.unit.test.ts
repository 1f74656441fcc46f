import assert from "node:assert/strict";
import { appendFileSync, mkdirSync } from "node:fs";
import { PassThrough } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { JobState } from "../../../runtime/contracts/jobs/status";
import { JobOutput } from "../../../runtime/server/production/job-output";
import { type LogFormat, LogStream } from "../../../runtime/server/production/log-stream";
import { StandardOutput } from "../../../runtime/server/production/standard-output";
import { jobPaths } from "../../../runtime/storage/job-folder";
import { TestClock } from "../../support/clock";
import { scratchFolder } from "../../support/scratch-folder";

function streamOf(format: LogFormat) {
  const written: Buffer[] = [];
  const stream = new LogStream(format, (lines) => written.push(lines));
  return { stream, lines: () => Buffer.concat(written).toString().split("\n").slice(0, -1) };
}

describe("the logs of troupe serve", () => {
  const OBJECTS = [' { "a": 1.0, "b": 12345678901234567890 }\r', "{}"];
  const OTHERS = ["42", "[ 1, 2 ]", "{ a: 1 }", '{"cut":', "", "plain"];

  it("pass a JSON object as it is, and give any other line its source", () => {
    const [text, json] = (["text", "json"] as const).map((format) => {
      const { stream, lines } = streamOf(format);
      stream.open("app").write(Buffer.from(`${[...OBJECTS, ...OTHERS].join("\n")}\n`));
      stream.say("two\nlines");
      return lines();
    });
    assert.deepEqual(text, [...OBJECTS, ...OTHERS.map((line) => `[app] ${line}`), "[runtime] two", "[runtime] lines"]);
    assert.deepEqual(json!.splice(0, OBJECTS.length), OBJECTS);
    assert.deepEqual(
      json!.map((line) => JSON.parse(line)).map(({ source, message }) => [source, message]),
      [...OTHERS.map((line) => ["app", line]), ["runtime", "two\nlines"]],
    );
  });

  it("keep the lines of two sources apart, wherever their chunks end", () => {
    const { stream, lines } = streamOf("text");
    const writers = [stream.open("a"), stream.open("b")];
    for (const byte of Buffer.from("blå 🙂\nno end")) for (const writer of writers) writer.write(Buffer.of(byte));
    for (const writer of writers) writer.close();
    assert.deepEqual(lines(), ["[a] blå 🙂", "[b] blå 🙂", "[a] no end", "[b] no end"]);
  });

  it("count the lines that a slow reader has missed, and outlive a reader that has gone", async () => {
    const pipe = new PassThrough({ highWaterMark: 1 });
    const leftOut: number[] = [];
    const output = new StandardOutput(pipe, (lines) => leftOut.push(lines), 5);
    for (const lines of ["first\n", "second\n", "third\nfourth\n"]) output.write(Buffer.from(lines));
    assert.equal(String(pipe.read()), "first\n");
    await nextTurn();
    assert.deepEqual(leftOut, [3]);

    pipe.destroy(new Error("EPIPE"));
    await nextTurn();
    output.write(Buffer.from("unread\n"));
    assert.equal(await output.flush(60_000), true);
  });

  it("have what a job prints from this start on, up to its last words", async () => {
    using folder = scratchFolder();
    const clock = new TestClock();
    const { stream, lines } = streamOf("text");
    const jobFolder = (id: string) => `${folder.path}/${id}`;
    const print = (id: string, text: string) => {
      mkdirSync(jobFolder(id), { recursive: true });
      appendFileSync(jobPaths(jobFolder(id)).stdout, text);
    };
    let update!: (job: { id: string; state: JobState }) => void;
    print("old", "under an earlier runtime\n");
    new JobOutput(stream, { jobFolder }, clock).follow({
      watchUnfinished(listener) {
        update = listener;
        update({ id: "old", state: "RUNNING" });
      },
    });
    print("old", "again\nunfinished");
    await clock.advance(1000);
    print("new", "quick\n");
    update({ id: "new", state: "DONE" });
    update({ id: "old", state: "FAILED" });
    assert.deepEqual(lines(), ["[old] again", "[new] quick", "[old] unfinished"]);
  });
});
