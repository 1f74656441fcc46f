import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { deferred, ignore } from "../../runtime/base/deferred";
import { CallMemory, type KeptMessage } from "../../runtime/rpc/call-memory";
import type { IncomingCall } from "../../runtime/rpc/incoming-call";
import { SpilledBytes, SpillFile, spillFolder } from "../../runtime/rpc/spill-file";
import { scratchFolder } from "../support/scratch-folder";
import { fillCallMemory, HANDLE, stalledCallee } from "./stalled-callee";

const KIB = 1024;
const isSpilled = ({ bytes }: KeptMessage) => bytes instanceof SpilledBytes;

describe("the bytes of unfinished calls", () => {
  it("come back as they were, in any order of keeping and releasing", () => {
    const common = randomBytes(800 * KIB);
    const step = fc.record({
      size: fc.integer({ min: 1, max: common.length }),
      changed: fc.nat(),
      released: fc.nat(5),
    });
    const property = fc.property(fc.array(step, { maxLength: 20 }), (steps) => {
      const memory = new CallMemory(100 * KIB);
      const live: { kept: KeptMessage; expected: Buffer }[] = [];
      for (const { size, changed, released } of steps) {
        const expected = Buffer.from(common.subarray(0, size));
        expected[changed % size]! ^= 1;
        live.push({ kept: memory.keep(new Uint8Array(expected), "work"), expected });
        for (const { kept } of live.splice(released, 1)) kept.release();
        for (const each of live) assert.ok(each.kept.read().equals(each.expected));
      }
      for (const { kept } of live) kept.release();
    });
    fc.assert(property, { numRuns: 20 });
  });

  it("go to a file without a name past the bound, which leaves out one huge call, and to memory again once there is room", () => {
    using folder = scratchFolder();
    const memory = new CallMemory(400 * KIB, Infinity, () => folder.path);
    const kept = [500, 100, 150, 100, 2, 500].map((size) => memory.keep(new Uint8Array(size * KIB), "work"));
    assert.deepEqual(kept.map(isSpilled), [false, false, false, true, false, true]);
    assert.deepEqual(readdirSync(folder.path), []);
    for (const each of kept) each.release();
    assert.equal(isSpilled(memory.keep(new Uint8Array(500 * KIB), "work")), false);
  });

  it("avoid a temporary folder that lies in memory, unless the user has chosen it", function () {
    if (process.platform !== "linux") this.skip();
    using disk = scratchFolder();
    const { env } = process;
    try {
      process.env = {};
      assert.equal(spillFolder("/dev/shm", disk.path), disk.path);
      assert.equal(spillFolder("/dev/shm", join(disk.path, "missing")), "/dev/shm");
      process.env = { TMPDIR: "/dev/shm" };
      assert.equal(spillFolder("/dev/shm", disk.path), "/dev/shm");
    } finally {
      process.env = env;
    }
  });

  it("take the room of a repeated value once, and use freed room again", () => {
    const file = new SpillFile(tmpdir());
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
    const memory = new CallMemory(100 * KIB, 500 * KIB, () => join(folder.path, "missing"));
    const keep = () => memory.keep(new Uint8Array(200 * KIB), "work");
    const first = keep();
    keep();
    assert.throws(keep, { code: "PENDING_CALLS_LIMIT", message: /^work\(\) was refused.*ENOENT.*troupe\.put/ });
    first.release();
    keep();
  });
});

describe("calls past the bound", () => {
  fillCallMemory();

  it("arrive in order and as they were made, and take no room in the socket meanwhile", async () => {
    const { call, calls, received, near, startReading } = stalledCallee();
    const table = new Uint8Array(1024 * KIB);
    const answers = [0, 1, 2, 3, 4, 5].map((n) => {
      table.fill(n);
      return call([n === 4 ? Promise.resolve(n) : n, n === 2 ? table.slice(0, 1) : table]);
    });
    assert.deepEqual(
      calls.map(({ kept }) => isSpilled(kept)),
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
