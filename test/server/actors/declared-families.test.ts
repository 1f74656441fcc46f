import assert from "node:assert/strict";
import { Project } from "../../support/project";

const room = (version: number, name = "Room") => `
  export class ${name} {
    state = { posts: 0 };
    post() { return [${version}, ++this.state.posts, process.env.TOPIC ?? null]; }
  }`;

describe("a family that troupe.json declares", () => {
  let project: Project;
  let actors: Awaited<ReturnType<Project["connect"]>>["actors"];
  before(async () => {
    project = new Project({ "room.ts": room(1) });
    ({ actors } = await project.connect());
  });
  after(() => project[Symbol.asyncDispose]());

  const deploy = (config: object) => {
    project.write({ "troupe.json": JSON.stringify(config, null, 2) });
    return project.cli("deploy");
  };
  const declared = { target: "hall.ts:Hall", durable: true, env: { TOPIC: "${env:UNSET_TOPIC:news}" } };

  it("is taken over from the code that made it, and runs what the file says, even after a kill", async () => {
    const lobby = actors.family("room.ts:Room", { name: "rooms", durable: true }).get("lobby");
    assert.deepEqual(await lobby.post(), [1, 1, null]);
    project.write({ "hall.ts": room(2, "Hall") });
    assert.match((await deploy({ families: { rooms: declared } })).stderr, /1 family is in place/);
    assert.deepEqual(await lobby.post(), [2, 2, "news"]);

    project.write({ "hall.ts": room(3, "Hall") });
    assert.match(
      (await project.cli("actor", "kill", "rooms")).stdout,
      /^Killed family "rooms".*its next call starts it/,
    );
    assert.deepEqual(await lobby.post(), [2, 3, "news"]);
    await deploy({ families: { rooms: declared } });
    assert.deepEqual(await actors.family("rooms").get("lobby").post(), [3, 4, "news"]);
  });

  it("is found by its name, which never creates a family", async () => {
    await assert.rejects(actors.family("roms").keys(), { code: "ACTOR_NOT_FOUND", message: /Did you mean "rooms"/ });
    await actors.family("hall.ts:Hall").keys();
    const twin = (await project.json("status")).actors.find(({ name }) => name === "Hall");
    assert.match(twin.warning, /not the declared family "rooms"/);
  });

  it("is refused, with its line, under the name of a declared actor", async () => {
    const { stderr } = await deploy({ actors: { rooms: { target: "room.ts:Room" } }, families: { rooms: declared } });
    assert.match(stderr, /troupe.json:8:5: "rooms" is declared both as an actor and as a family/);
  });

  it("ends when the file drops it, and keeps its state", async () => {
    assert.match((await deploy({})).stderr, /Removed family "rooms"/);
    const lobby = actors.family("rooms").get("lobby");
    await assert.rejects(lobby.post(), { code: "ACTOR_DIED", message: /a deploy removed it.*Declare it again/ });
    await deploy({ families: { rooms: declared } });
    assert.deepEqual(await lobby.post(), [3, 5, "news"]);
  });

  it("has one member killed, which keeps its state", async () => {
    const kill = async (key: string) => (await project.cli("actor", "kill", "rooms", "--key", key)).stdout;
    const lobby = actors.family("rooms").get("lobby");
    const [, posts] = await lobby.post();
    assert.equal(await kill("loby"), 'There is no member "loby" of "rooms", so nothing was killed.\n');
    assert.match(await kill("lobby"), /^Killed member "lobby" of "rooms"/);
    assert.equal((await lobby.post())[1], posts + 1);
  });

  it("says whose state a reset has discarded", async () => {
    const reset = async (...flags: string[]) => (await project.cli("actor", "reset", "rooms", ...flags)).stdout;
    const noSuchMember = 'There is no member "loby" of "rooms", so nothing was discarded.\n';
    assert.equal(await reset("--key", "loby"), noSuchMember);
    assert.equal(await reset("--key", "lobby"), 'Discarded the state of member "lobby" of "rooms".\n');
    await actors.kill("rooms");
    assert.equal(await reset("--key", "loby"), noSuchMember);
    assert.equal(await reset(), 'Discarded the state of all members of "rooms".\n');
  });
});
