import assert from "node:assert/strict";
import { Duplex } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { ignore } from "../../runtime/base/deferred";
import { Channel } from "../../runtime/rpc/channel";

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
});
