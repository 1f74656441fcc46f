import assert from "node:assert/strict";
import fc from "fast-check";
import { FrameSplitter } from "../../runtime/rpc/frame-splitter";

function framed(body: Buffer) {
  const length = Buffer.alloc(4);
  length.writeUInt32LE(body.length);
  return Buffer.concat([length, body]);
}

describe("the frame splitter", () => {
  it("finds the same frames however the stream is cut", () => {
    const size = fc.oneof(fc.nat(40), fc.integer({ min: 65_520, max: 65_545 }), fc.nat(200_000));
    const cuts = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 100_000 })));
    fc.assert(
      fc.property(fc.array(size, { maxLength: 8 }), cuts, (sizes, chunkSizes) => {
        const bodies = sizes.map((length, index) => Buffer.alloc(length, `frame ${index}`));
        const found: Buffer[] = [];
        const splitter = new FrameSplitter((buffer, start, end) =>
          found.push(Buffer.from(buffer.subarray(start, end))),
        );
        let rest = Buffer.concat(bodies.map(framed));
        for (const length of [...chunkSizes, rest.length]) {
          splitter.push(rest.subarray(0, length));
          rest = rest.subarray(length);
        }
        assert.deepEqual(found, bodies);
      }),
    );
  });

  it("refuses a length past the limit before allocating for it", () => {
    assert.throws(() => new FrameSplitter(() => {}).push(Buffer.from([255, 255, 255, 255])), /longer than the limit/);
  });
});
