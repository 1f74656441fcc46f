import assert from "node:assert/strict";
import { type Troupe } from "troupe";
import { Project } from "../../support/project";
import { GATE } from "../../support/sources";
import { failureOf, until } from "../../support/wait";

const room = (version: string) => `import { currentActor, exitActor } from "troupe";
${GATE}
export class Room {
  state = { posts: [] as string[], naps: 0 };
  constructor(readonly key: string) { if (key === "bad") throw new Error("no such room"); }
  post(text: string) { return this.state.posts.push(text); }
  read() { return { key: this.key, version: "${version}", ...this.state }; }
  hang() { return new Promise(() => {}); }
  async forward(other: any, text: string) { return await other.post(text); }
  async forwardLater(other: any) { await gate("forward"); return await other.post("late"); }
  close() { this.post("closed"); exitActor(); }
  remind(inMs: number) { currentActor().setAlarm("ping", Date.now() + inMs); }
  onAlarm() { this.post("ping from " + currentActor().key); }
  async onStop() { if (this.key === "drowsy") await gate("nap"); await new Promise(setImmediate); this.state.naps++; }
}
export class Other {}`;

describe("a family", () => {
  let project: Project;
  let troupe: Troupe;
  beforeEach(async () => {
    project = new Project({ "room.ts": room("v1") });
    troupe = await project.connect();
  });
  afterEach(() => project[Symbol.asyncDispose]());

  const family = (options = {}) => troupe.actors.family("room.ts:Room", { durable: true, ...options });
  const members = async () => (await troupe.status()).actors[0]!.members!;

  it("has 10,000 durable members under one record, and has them again after a crash", async () => {
    const rooms = family();
    const keys = Array.from({ length: 10_000 }, (_, index) => `room-${index}`);
    await Promise.all(keys.map((key) => rooms.get(key).post(key)));
    await until(async () => (await members()).awake === 10_000);
    assert.equal(JSON.parse(project.read(".troupe/state.json")).actors.length, 1);
    await project.killRuntime();
    assert.deepEqual(await rooms.keys(), keys);
    assert.deepEqual(await members(), { awake: 0, total: 10_000 });
    assert.deepEqual(await rooms.get("room-9999").read(), {
      key: "room-9999",
      version: "v1",
      posts: ["room-9999"],
      naps: 0,
    });
  });

  it("gives each member a mailbox of its own, and members can be passed and call each other", async () => {
    const rooms = family({ durable: false });
    const stuck = failureOf(rooms.get("stuck").hang());
    assert.equal(await rooms.get("a").forward(rooms.get("b"), "hi"), 1);
    await assert.rejects(rooms.get("a").forward(rooms.get("a"), "hi"), /Room\(a\)\.forward → Room\(a\)\.post/);
    await troupe.actors.kill(rooms.get("stuck"));
    assert.match((await stuck).message, /Member "stuck" of "Room" is dead: it was killed/);
    assert.equal(await project.json("actor", "call", "Room", "post", "again", "--key", "b"), 2);
    assert.match((await project.error("actor", "call", "Room", "post")).message, /Say which member/);
  });

  it("puts idle members to sleep, and wakes them for a call or an alarm", async () => {
    const rooms = family({ sleepAfterS: 0.05 });
    await rooms.get("a").post("before");
    await until(
      async () => (await troupe.actors.inspect(rooms.get("a"))).state?.naps === 1 && (await members()).awake === 0,
    );
    await rooms.get("a").remind(400);
    await until(async () => (await troupe.actors.inspect(rooms.get("a"))).state?.posts.length === 2);
    assert.deepEqual((await rooms.get("a").read()).posts, ["before", "ping from a"]);
  });

  it("loses no call that arrives as a member falls asleep", async () => {
    const rooms = family({ sleepAfterS: 0.002 });
    const member = rooms.get("drowsy");
    await member.post("x");
    await until(() => project.has("nap.reached"));
    const duringOnStop = Promise.all([member.post("x"), member.read()]);
    // Calls to a family travel in order, so an answer from another member shows that those two have arrived.
    await rooms.get("other").read();
    project.write({ "nap.open": "" });
    const [posts, { naps }] = await duringOnStop;
    assert.deepEqual([posts, naps], [2, 1]);

    // Pauses of various lengths reach the moments before and after onStop.
    for (let count = 3; count <= 150; count++) {
      assert.equal(await member.post("x"), count);
      await new Promise((resolve) => setTimeout(resolve, count % 10));
    }
  });

  it("moves all members to new code on a reload, and only then", async () => {
    const rooms = family();
    await rooms.get("a").post("kept");
    project.write({ "room.ts": room("v2") });
    assert.equal((await family().get("b").read()).version, "v1");
    await troupe.actors.reload(rooms);
    assert.deepEqual(await rooms.get("a").read(), { key: "a", version: "v2", posts: ["kept"], naps: 1 });
  });

  it("lets a member finish a call to another during a reload", async () => {
    const rooms = family();
    const forwarded = rooms.get("a").forwardLater(rooms.get("b"));
    await until(() => project.has("forward.reached"));
    const reloaded = troupe.actors.reload(rooms);
    await until(async () => (await troupe.status()).actors[0]!.state === "RESTARTING");
    project.write({ "forward.open": "" });
    assert.deepEqual(await Promise.all([forwarded, reloaded]), [1, undefined]);
  });

  it("ends, resets or fails one member without touching the others", async () => {
    const rooms = family();
    await Promise.all(["a", "b"].map((key) => rooms.get(key).post(key)));
    const error = await failureOf(rooms.get("bad").read());
    assert.deepEqual([error.code, error.cause.message], ["ACTOR_DIED", "no such room"]);
    await assert.rejects(rooms.get("a").close(), /it called exitActor/);
    await troupe.actors.reset(rooms.get("b"));
    assert.deepEqual(
      [await rooms.keys(), (await rooms.get("a").read()).posts, (await rooms.get("b").read()).posts],
      [["a"], ["a", "closed"], []],
    );
  });

  it("refuses a name that something else holds, and a key that is not a name", async () => {
    await family().get("a").read();
    await assert.rejects(troupe.actors.family("room.ts:Other", { name: "Room" }).get("a").read(), {
      code: "ACTOR_ALREADY_EXISTS",
    });
    await assert.rejects(troupe.actors.get("Room"), /is a family/);
    assert.throws(() => family().get(7 as any), /must be a string/);
  });
});
