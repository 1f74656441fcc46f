import assert from "node:assert/strict";
import fc from "fast-check";
import { FrameBoundaries } from "../../../runtime/worker/deployments/servers/websocket-output";

function frameOf(length: number) {
  const header = Buffer.alloc(length < 126 ? 2 : length < 65_536 ? 4 : 10);
  header[0] = 0x82;
  header[1] = header.length === 2 ? length : header.length === 4 ? 126 : 127;
  if (header.length === 4) header.writeUInt16BE(length, 2);
  if (header.length === 10) header.writeBigUInt64BE(BigInt(length), 2);
  return Buffer.concat([header, Buffer.alloc(length, 0x7e)]);
}

describe("the boundaries of WebSocket frames", () => {
  it("are found however the bytes are split into writes", () => {
    const lengths = fc.array(fc.constantFrom(0, 1, 125, 126, 65_535, 65_536), { minLength: 1, maxLength: 5 });
    const writeSizes = fc.infiniteStream(fc.constantFrom(1, 2, 3, 9, 127, 40_000));
    const property = fc.property(lengths, writeSizes, (lengths, sizes) => {
      const frames = lengths.map(frameOf);
      const ends = frames.map((_, index) => Buffer.concat(frames.slice(0, index + 1)).length);
      const bytes = Buffer.concat(frames);
      const boundaries = new FrameBoundaries();
      for (let start = 0; start < bytes.length;) {
        const end = Math.min(bytes.length, start + sizes.next().value);
        boundaries.pass(bytes.subarray(start, end));
        assert.equal(boundaries.isBetweenFrames, ends.includes(end));
        start = end;
      }
    });
    fc.assert(property);
  });
});
