import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Duplex } from "node:stream";
import fc from "fast-check";
import { deferred, ignore } from "../../runtime/base/deferred";
import { MAX_WAITING_BYTES } from "../../runtime/contracts/limits";
import { HANDLE_REF } from "../../runtime/contracts/values/handle-ref";
import type { Call, Route } from "../../runtime/rpc/call";
import type { IncomingCall } from "../../runtime/rpc/incoming-call";
import { invocationOf, invoke } from "../../runtime/rpc/invoke";
import { Peer } from "../../runtime/rpc/peer";
import { SpilledBytes, SpillFile } from "../../runtime/rpc/spill-file";
import { type KeptBytes, WaitingBytes, waitingBytes } from "../../runtime/rpc/waiting-bytes";
import { scratchFolder } from "../support/scratch-folder";

const KIB = 1024;
const HANDLE = Object.create({ [HANDLE_REF]: { kind: "actor", id: "a" } });
const isSpilled = (kept: KeptBytes) => kept instanceof SpilledBytes;
const bytesOf = (kept: KeptBytes) => (kept instanceof SpilledBytes ? kept.read() : Buffer.from(kept));

describe("the bytes of waiting calls", () => {
  it("come back as they were, in any order of keeping and releasing", () => {
    const common = randomBytes(800 * KIB);
    const step = fc.record({
      size: fc.integer({ min: 1, max: common.length }),
      changed: fc.nat(),
      released: fc.nat(5),
    });
    const property = fc.property(fc.array(step, { maxLength: 20 }), (steps) => {
      const waiting = new WaitingBytes(100 * KIB);
      const live: { kept: KeptBytes; expected: Buffer }[] = [];
      for (const { size, changed, released } of steps) {
        const expected = Buffer.from(common.subarray(0, size));
        expected[changed % size]! ^= 1;
        live.push({ kept: waiting.keep(new Uint8Array(expected), "work"), expected });
        for (const { kept } of live.splice(released, 1)) waiting.release(kept);
        for (const each of live) assert.ok(bytesOf(each.kept).equals(each.expected));
      }
      for (const { kept } of live) waiting.release(kept);
    });
    fc.assert(property, { numRuns: 20 });
  });

  it("go to a file without a name past the bound, and to memory again once there is room", () => {
    using folder = scratchFolder();
    const waiting = new WaitingBytes(400 * KIB, Infinity, () => folder.path);
    const kept = [500, 100, 2].map((size) => waiting.keep(new Uint8Array(size * KIB), "work"));
    assert.deepEqual(kept.map(isSpilled), [false, true, false]);
    assert.deepEqual(readdirSync(folder.path), []);
    for (const each of kept) waiting.release(each);
    assert.equal(isSpilled(waiting.keep(new Uint8Array(500 * KIB), "work")), false);
  });

  it("take the room of a repeated value once, and use freed room again", () => {
    const file = new SpillFile();
    const value = randomBytes(1024 * KIB);
    const first = file.write(value);
    const second = file.write(value);
    assert.deepEqual(second.pieces, first.pieces);
    const positions = (spilled: SpilledBytes) => new Set(spilled.pieces.map(({ position }) => position));
    file.release([...first.pieces, ...second.pieces]);
    assert.deepEqual(positions(file.write(randomBytes(1024 * KIB))), positions(first));
    file.close();
  });

  it("stay in memory if the disk takes none, and are refused only past a second limit", () => {
    using folder = scratchFolder();
    const waiting = new WaitingBytes(100 * KIB, 500 * KIB, () => join(folder.path, "missing"));
    const keep = () => waiting.keep(new Uint8Array(200 * KIB), "work");
    const first = keep();
    keep();
    assert.throws(keep, { code: "PENDING_CALLS_LIMIT", message: /^work\(\) was refused.*ENOENT.*troupe\.put/ });
    waiting.release(first);
    keep();
  });
});

describe("calls past the bound", () => {
  // The memory is never touched, so it costs nothing.
  const ballast = new Uint8Array(MAX_WAITING_BYTES);
  before(() => void waitingBytes.spillIfFull(ballast, "ballast"));
  after(() => waitingBytes.uncount(ballast.length));

  /** A route to a callee that reads nothing until `startReading` is called. */
  function stalledCallee(onCall?: (call: IncomingCall) => void) {
    const reading = deferred();
    const pipeTo = (other: () => Duplex) =>
      new Duplex({
        read: ignore,
        write: (chunk, _, written) => void reading.promise.then(() => other().push(chunk)).then(() => written()),
      });
    const near: Duplex = pipeTo(() => far);
    const far: Duplex = pipeTo(() => near);
    const received: unknown[][] = [];
    new Peer(
      { stream: far },
      { onCall: onCall ?? ((call) => call.resolve(received.push(call.args))), revive: () => HANDLE },
    );
    const peer = new Peer({ stream: near }, {});
    const calls: Call[] = [];
    const route: Route = {
      address: "",
      delayedCalls: new Map(),
      submit: (call) => call.sendTo({ peer, done: ignore }),
    };
    const call = (args: unknown[], signal?: AbortSignal) =>
      invoke(
        invocationOf(route, "", { signal }, (made) => calls.push(made)),
        "work",
        args,
      );
    return { call, calls, received, near, startReading: reading.resolve };
  }

  it("arrive in order and as they were made, and take no room in the socket meanwhile", async () => {
    const { call, calls, received, near, startReading } = stalledCallee();
    const table = new Uint8Array(1024 * KIB);
    const answers = [0, 1, 2, 3, 4, 5].map((n) => {
      table.fill(n);
      return call([n === 4 ? Promise.resolve(n) : n, n === 2 ? table.slice(0, 1) : table]);
    });
    assert.deepEqual(
      calls.map(({ frame }) => isSpilled(frame)),
      [true, true, false, true, true, true],
    );
    assert.ok(near.writableLength < table.length);
    const { file } = calls[0]!.frame as SpilledBytes;
    startReading();
    assert.deepEqual(await Promise.all(answers), [1, 2, 3, 4, 5, 6]);
    for (const [n, bytes] of received) assert.ok((bytes as Uint8Array).every((byte) => byte === n));
    assert.ok(file.isEmpty);
  });

  it("wait on disk in a callee's queue too, until they start or are answered", async () => {
    const queue: IncomingCall[] = [];
    const arrived = deferred();
    const { call, calls, startReading } = stalledCallee((each) => queue.push(each) === 2 && arrived.resolve());
    const table = new Uint8Array(randomBytes(300 * KIB));
    const answers = [call([table, HANDLE]), call([table])];
    const { file } = calls[0]!.frame as SpilledBytes;
    startReading();
    await arrived.promise;
    queue[1]!.resolve(undefined);
    await answers[1];
    const [bytes, handle] = queue[0]!.args;
    assert.deepEqual(bytes, table);
    assert.equal(handle, HANDLE);
    queue[0]!.resolve(undefined);
    await answers[0];
    assert.ok(file.isEmpty);
  });

  it("can be cancelled while they wait for a promise or in the socket, and leave nothing behind", async () => {
    const { call, calls, startReading } = stalledCallee();
    const abort = new AbortController();
    const table = new Uint8Array(1024 * KIB);
    const cancelled = [call([table], abort.signal), call([new Promise(ignore), table], abort.signal)];
    const { file } = calls[0]!.frame as SpilledBytes;
    abort.abort(new Error("Enough."));
    for (const each of cancelled) await assert.rejects(each, /Enough/);
    startReading();
    assert.equal(await call([table]), 2);
    assert.ok(file.isEmpty);
  });
});
