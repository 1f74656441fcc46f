import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sharedIdsIn } from "../../../runtime/contracts/values/find-shared";
import type { SharedRef } from "../../../runtime/contracts/values/shared-ref";
import { decodeArguments } from "../../../runtime/contracts/values/decode-arguments";
import { IncomingCall } from "../../../runtime/rpc/incoming-call";
import { DecodedValues } from "../../../runtime/sdk/values/decoded-values";
import { valuePath, writeValueFile } from "../../../runtime/storage/value-file";
import { describeFailure, snapshotArguments } from "../../../runtime/worker/deployments/failures";

describe("a process's copies of shared values", () => {
  let folder: string;
  let lastNumber = 0;
  before(() => {
    folder = mkdtempSync(join(tmpdir(), "troupe-copies-"));
  });
  after(() => rmSync(folder, { recursive: true }));

  function put(value: unknown): SharedRef {
    const id = `1-${String(++lastNumber).padStart(16, "0")}`;
    return { kind: "value", id, bytes: writeValueFile(valuePath(folder, id), value) };
  }
  const read = (copies: DecodedValues, ref: SharedRef, use = {}) => copies.read(ref, folder, use, (handle) => handle);

  it("are held up to a limit, or for one call, and serve again while something else keeps them", () => {
    const gigabyte = 1024 ** 3;
    const copies = new DecodedValues(folder, undefined, 2 * gigabyte);
    const refs = [1, 2, 3, 4].map((item) => ({ ...put([item]), bytes: gigabyte }));
    const values = refs.map((ref) => read(copies, ref));
    assert.equal(copies.residentBytes, 2 * gigabyte);

    const call = {};
    for (const [index, ref] of refs.entries()) assert.equal(read(copies, ref, call), values[index]);
    assert.equal(copies.residentBytes, 4 * gigabyte);
    read(copies, refs[0]!);
    assert.equal(copies.residentBytes, 2 * gigabyte);
  });

  it("are kept with a failed request if they are small, and as references otherwise", () => {
    const copies = new DecodedValues(folder, undefined);
    const argumentsKeptFor = (ref: SharedRef): string => {
      const call = new IncomingCall({ reply() {} }, 1, "", "", "run", undefined, [{ table: read(copies, ref) }]);
      return describeFailure(call, call.errorFrame(new Error("no")), { args: snapshotArguments(call) }).args!;
    };
    assert.deepEqual(decodeArguments(argumentsKeptFor(put([1])), undefined), [{ table: [1] }]);
    const large = put(new Uint8Array(2 * 1024 ** 2));
    assert.deepEqual(sharedIdsIn(argumentsKeptFor(large)), [large.id]);
  });
});
