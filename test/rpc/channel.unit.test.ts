import assert from "node:assert/strict";
import { once } from "node:events";
import { Duplex } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ignore } from "../../runtime/base/deferred";
import { Channel, type TrackedFrame } from "../../runtime/rpc/channel";

/** Sends a byte in each of ten ticks, and gives the sizes of the writes. */
async function writesOfTenTicks(beforeEach: (channel: Channel) => void): Promise<number[]> {
  const sizes: number[] = [];
  const write = (bytes: Buffer, _: unknown, written: () => void) => {
    sizes.push(bytes.length);
    written();
  };
  const channel = new Channel({ stream: new Duplex({ read: ignore, write }) }, { frame: ignore, closed: ignore });
  for (let tick = 0; tick < 10; tick++) {
    beforeEach(channel);
    channel.send(new Uint8Array(1));
    await new Promise((resolve) => process.nextTick(resolve));
  }
  await nextTurn();
  return sizes;
}

describe("a channel", () => {
  it("writes at the end of each tick", async () => {
    assert.deepEqual(await writesOfTenTicks(ignore), Array(10).fill(1));
  });

  it("gathers up to eight frames of different ticks, and writes the rest at the end of the turn", async () => {
    assert.deepEqual(await writesOfTenTicks((channel) => channel.gather()), [8, 2]);
  });

  it("sends what is left of its backlog in order, when most of that has been withdrawn", async () => {
    const written: number[] = [];
    const write = (bytes: Buffer, _: unknown, done: () => void) => {
      written.push(...bytes);
      setImmediate(done);
    };
    const stream = new Duplex({ read: ignore, write, highWaterMark: 1 });
    const channel = new Channel({ stream }, { frame: ignore, closed: ignore });
    channel.send(Uint8Array.of(0));
    channel.flush();
    const frames = [1, 2, 3, 4, 5, 6].map((byte): TrackedFrame => ({ frame: Uint8Array.of(byte), batch: 0 }));
    for (const frame of frames) channel.sendTracked(frame);
    for (const index of [0, 2, 3, 5]) assert.ok(channel.withdraw(frames[index]!));
    await once(stream, "drain");
    await nextTurn();
    assert.deepEqual(written, [0, 2, 5]);
  });
});
