import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { PassThrough } from "node:stream";
import { mock } from "node:test";
import fc from "fast-check";
import { readConfig } from "../../runtime/code/config-file";
import { parseTarget } from "../../runtime/contracts/target";
import { decodeValue } from "../../runtime/contracts/values/value-reader";
import { encodeValue } from "../../runtime/contracts/values/value-writer";
import { callFrame, Frame, valueFrame } from "../../runtime/rpc/frames";
import { Peer } from "../../runtime/rpc/peer";
import { Journal } from "../../runtime/storage/journal";
import { anyValue } from "../support/arbitraries";
import { scratchFolder } from "../support/scratch-folder";

const SETTINGS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 1000) };

/** Cuts, insertions and overwrites, which keep most of the input sound and so reach far into a reader. */
function damage(insertion: fc.Arbitrary<Uint8Array>) {
  const edit = fc.tuple(fc.nat(), fc.oneof(fc.nat(2), fc.nat(100)), insertion);
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map(
    (edits) => (sound: Uint8Array) =>
      edits.reduce((bytes, [place, cut, inserted]) => {
        const start = place % (bytes.length + 1);
        return Buffer.concat([bytes.subarray(0, start), inserted, bytes.subarray(start + cut)]);
      }, Buffer.from(sound)),
  );
}

const byteDamage = damage(fc.oneof(fc.uint8Array({ maxLength: 3 }), fc.uint8Array({ maxLength: 9, max: 24 })));

/** The value, or the error, which must be a real one. */
function attempt<T>(read: () => T): { value?: T; error?: any } {
  try {
    return { value: read() };
  } catch (error) {
    assert.ok(error instanceof Error);
    assert.doesNotMatch(error.message, /call stack/);
    return { error };
  }
}

describe("our readers, given damaged input", () => {
  let folder: ReturnType<typeof scratchFolder>;
  before(() => void (folder = scratchFolder()));
  after(() => folder[Symbol.dispose]());
  afterEach(() => assert.deepEqual([Object.keys(Object.prototype), Object.keys(Array.prototype)], [[], []]));

  it("values: throw, or give something that can be sent on", () => {
    const special = fc.constantFrom(new TypeError("x", { cause: [1] }), new URL("http://localhost/"), /a+/g);
    const property = fc.property(fc.tuple(anyValue, special), byteDamage, (value, spoil) => {
      const read = attempt(() => decodeValue(spoil(encodeValue(value, "value"))));
      if (!read.error) decodeValue(encodeValue(read.value, "value"));
    });
    fc.assert(property, SETTINGS);
  });

  it("frames: deliver all before the damage, and leave no call without an answer", async () => {
    const property = fc.asyncProperty(fc.array(anyValue, { maxLength: 3 }), byteDamage, async (values, spoil) => {
      const calls = values.map((value, id) => callFrame(id, { address: "a", key: "" }, "m", [value]));
      const stream = new PassThrough().pause();
      const received: unknown[] = [];
      const peer = new Peer({ stream }, { onCall: ({ args }) => void received.push(args) });
      const waiting = peer.request("wait").catch(() => {});
      stream.emit(
        "data",
        Buffer.concat([...calls, spoil(Buffer.concat([...calls, valueFrame(Frame.item, 1, values)]))]),
      );
      stream.destroy();
      await Promise.all([waiting, peer.whenClosed]);
      assert.deepEqual(
        received.slice(0, values.length).map((args) => encodeValue(args, "args")),
        values.map((value) => encodeValue([value], "args")),
      );
    });
    await fc.assert(property, SETTINGS);
  });

  it("journals: give only records that were written, or refuse and change nothing", () => {
    const path = join(folder.path, "journal");
    const warn = mock.method(console, "warn", () => {});
    using _ = { [Symbol.dispose]: () => warn.mock.restore() };
    const records = fc.array(fc.uint8Array({ minLength: 1, maxLength: 30 }), { minLength: 1, maxLength: 4 });
    const property = fc.property(records, byteDamage, (written, spoil) => {
      rmSync(path, { force: true });
      const journal = Journal.open(path, () => {});
      journal.rewrite((append) => written.forEach((record) => append(record)));
      journal.close();
      const damaged = spoil(readFileSync(path));
      writeFileSync(path, damaged);

      const read: string[] = [];
      const { error } = attempt(() => Journal.open(path, (record) => read.push(record.toString("hex"))).close());
      if (error) assert.deepEqual([error.code, readFileSync(path)], ["STATE_DAMAGED", damaged]);
      // A cut that takes out exactly one whole record leaves nothing to notice.
      const left = written.map((record) => Buffer.from(record).toString("hex"));
      for (const record of read) assert.ok(left.splice(0, left.indexOf(record) + 1).length > 0);
    });
    fc.assert(property, { ...SETTINGS, numRuns: SETTINGS.numRuns / 4 });
  });

  it("targets: refuse with their own error, or give a path and an export that read back the same", () => {
    const piece = fc.oneof(fc.constantFrom(":", "/", "\\", "..", "a.ts", "C:", "Name", "\0", "\n", "é"), fc.string());
    const property = fc.property(fc.array(piece, { maxLength: 6 }), (pieces) => {
      const { value, error } = attempt(() => parseTarget(pieces.join(""), folder.path));
      if (!value) return assert.equal(error.code, "INVALID_TARGET");
      assert.ok(isAbsolute(value.file) && !value.file.includes("\0"));
      assert.deepEqual(parseTarget(`${value.file}/:${value.exportName}`, "/"), value);
    });
    fc.assert(property, SETTINGS);
  });

  it("troupe.json: refuse with a line, or accept", () => {
    const sound = {
      applications: { shop: { route: "/shop", deployments: { Api: { target: "a.ts", userConfig: { a: [1] } } } } },
      actors: { hits: { target: "a.ts:A", durable: true, methods: { get: { readOnly: true } }, env: { A: "b" } } },
      batchers: { rows: { batchSize: 2 } },
      clusters: { lab: { type: "ray", address: "http://127.0.0.1:1", workers: { shapes: [{ cpus: 1 }] } } },
      http: { port: 0 },
    };
    const text = JSON.stringify(sound, undefined, 1);
    const tokens = fc.constantFrom('"', "{", "}", "[".repeat(1e5), ",", "/*", "//", '"__proto__":{},', "\0", "\uFEFF");
    const brokenText = damage(fc.oneof(tokens, fc.string()).map((token) => Buffer.from(token))).map((spoil) =>
      spoil(Buffer.from(text)),
    );
    const wrongValue = fc.tuple(fc.nat(30), fc.jsonValue({ maxDepth: 2 })).map(([place, wrong]) => {
      let index = 0;
      return JSON.stringify(sound, (_key, value) => (index++ === place ? wrong : value));
    });
    const property = fc.property(fc.oneof(brokenText, wrongValue, fc.uint8Array()), (content) => {
      writeFileSync(join(folder.path, "troupe.json"), content);
      const { error } = attempt(() => readConfig(folder.path));
      if (error) assert.match(`${error.code} ${error.message}`, /^INVALID_CONFIG troupe\.json:\d+:\d+: /);
    });
    fc.assert(property, { ...SETTINGS, examples: [[text]] });
  });
});
