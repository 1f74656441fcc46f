import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { readPage } from "../docs/tables";
import { Project, REPOSITORY } from "../support/project";
import { until } from "../support/wait";

const [manual] = readPage("docs/testing.md").split("## Tests with a real runtime");
const [firstExample, ...examples] = [...manual!.matchAll(/^```ts\n([^]*?)^```/gm)].map(([, text]) => text);

const FILES = {
  "package.json": '{ "type": "module" }',
  "troupe.json": "{}",
  "model.ts": "export const ask = async (text: string) => `real ${text}`;",
  "session.ts": `import { currentActor } from "troupe";
    export class Session {
      state = { isOpen: true };
      touch() { currentActor().setAlarm("expire", Date.now() + 60_000); }
      onAlarm() { this.state.isOpen = false; }
      isOpen() { return this.state.isOpen; }
    }`,
  "manual.ts": `${firstExample}
    import { ActorUnavailableError, connect, currentActor } from "troupe";
    import { upgrade } from "troupe/serve";
    import { vi } from "vitest";
    const askModel = vi.fn();
    class Agent {
      async ask(text) { currentActor().storage.set(["question", 0], text); await currentActor().save(); return askModel(); }
    }
    class Room { onSocketMessage(socket, text) { currentActor().broadcast(socket.data.user + ": " + text); } }
    class Bot {}
    class Stock { take(n) { return n; } }
    class Order { async place(item) { return (await connect()).actors.family(Stock).get(item).take(1); } }
    class Api { constructor(readonly room) {} fetch(request) { return upgrade(request, this.room); } }
    ${examples.map((text, index) => `test("example ${index}", async () => { ${text} });`).join("\n")}`,
  "agent.ts": `import { type ActorSocket, connect, currentActor } from "troupe";
    import { ask } from "./model";
    export class Agent {
      state = { isOpen: true };
      onStart() { setInterval(() => {}, 1000); }
      async onSocketMessage(socket: ActorSocket, text: string) { socket.send(await this.post(text)); }
      async post(text: string) {
        const { storage, save, setAlarm } = currentActor();
        storage.set(["question", text], new Date());
        setAlarm("expire", Date.now() + 60_000);
        await save();
        return ask(text);
      }
      onAlarm() { this.state.isOpen = false; }
      isOpen() { return this.state.isOpen; }
      async neighbours() { await using troupe = await connect(); return await troupe.actors.list(); }
    }`,
  "lookups.ts": `import { connect } from "troupe";
    import { testActor } from "troupe/testing";
    import { expect, test } from "vitest";
    class Stock { constructor(readonly given) {} read() { return this.given; } }
    class Shop {
      state = {};
      async ask(key) { await using troupe = await connect(); return await troupe.actors.family(Stock).get(key).read(); }
      async own() {
        await using troupe = await connect();
        this.state = { value: await troupe.put([1]), child: await troupe.actors.spawn("session.ts:Session") };
      }
      value() { return this.state.value.get(); }
      child() { return this.state.child.isOpen(); }
    }

    test("connect() finds test actors", async () => {
      const { actors } = await connect();
      const stock = testActor(Stock, { key: "a" });
      const { actor } = testActor(Shop, { name: "shop" });
      expect(await actors.get("shop")).toBe(actor);
      expect(await actors.spawn(Shop, { name: "shop", getIfExists: true })).toBe(actor);
      expect([await actor.ask("a"), await actors.family("Stock").get("a").read()]).toEqual(["a", "a"]);
      await expect(actors.kill("shop")).rejects.toThrow(/is a test actor/);
      await stock.close();
      await expect(actor.ask("a")).rejects.toThrow('first call testActor(Stock, { key: "a" })');
    });

    test("what a test actor owns ends with its run, and its arguments do not", async () => {
      const value = await (await connect()).put([2]);
      const stock = testActor(Stock, { args: [value] });
      await value.release();
      await stock.restart();
      expect(await stock.actor.read()).toEqual([2]);
      const holder = testActor(Stock, { args: [await (await connect()).put({ peer: stock.actor })] });
      expect(await (await holder.actor.read()).peer.read()).toEqual([2]);

      const { actor, crash } = testActor(Shop);
      await actor.own();
      expect([await actor.value(), await actor.child()]).toEqual([[1], true]);
      await crash();
      await expect(actor.value()).rejects.toMatchObject({ code: "VALUE_GONE" });
      await expect(actor.child()).rejects.toMatchObject({ code: "ACTOR_DIED" });
    });`,
  "agent.test.ts": `import { ActorUnavailableError } from "troupe";
    import { testActor } from "troupe/testing";
    import { afterEach, expect, test, vi } from "vitest";
    import { Agent } from "./agent";
    import { ask } from "./model";
    import "./manual";
    import "./lookups";
    vi.mock("./model", () => ({ ask: vi.fn(async () => "mocked") }));
    afterEach(() => void vi.useRealTimers());

    test("mocks, sockets and alarms", async () => {
      const { actor, clock, restart, openSocket } = testActor(Agent);
      const onAlarm = vi.spyOn(Agent.prototype, "onAlarm");
      const socket = openSocket();
      await restart();
      socket.send("hi");
      expect(await socket.next()).toBe("mocked");
      await clock.advance(60_000);
      expect(onAlarm).toHaveBeenCalledExactlyOnceWith("expire");
      expect(await actor.isOpen()).toBe(false);
    });

    test("a crash during a slow call", async () => {
      await using agent = await testActor(Agent, { key: "a" });
      vi.mocked(ask).mockReturnValueOnce(new Promise(() => {}));
      const posted = agent.actor.post("slow");
      await agent.crash();
      expect(agent.storage.get(["question", "slow"])).toEqual(expect.any(Date));
      await expect(posted).rejects.toThrow(ActorUnavailableError);
    });

    test.each([{}, { key: "a" }])("fake timers with %o", async (options) => {
      vi.useFakeTimers({ now: 1000 });
      const { actor, storage, clock, restart, instance } = await testActor(Agent, options);
      await clock.advance(500);
      await actor.post("hi");
      expect(storage.get(["question", "hi"])).toEqual(new Date(1500));
      await restart();
      vi.advanceTimersByTime(59_999);
      expect(await actor.isOpen()).toBe(true);
      await vi.advanceTimersByTimeAsync(1);
      expect(instance().state.isOpen).toBe(false);
    });

    test("connect() in an actor", async () => {
      vi.useFakeTimers();
      expect(await testActor(Agent).actor.neighbours()).toEqual([]);
    });`,
};

describe("troupe/testing under Vitest", () => {
  it("passes the manual's examples and other natural tests, and leaves nothing behind", async () => {
    await using project = new Project(FILES);
    const installed = project.path("node_modules", "troupe");
    for (const name of ["package.json", "dist"]) {
      cpSync(join(REPOSITORY, name), join(installed, name), { recursive: true });
    }
    for (const name of ["vitest", "esbuild"]) {
      symlinkSync(join(REPOSITORY, "node_modules", name), project.path("node_modules", name));
    }
    const temporary = project.path("tmp");
    mkdirSync(temporary);

    const args = ["node_modules/vitest/vitest.mjs", "run", "--testTimeout=0"];
    const { code, stdout, stderr } = await project.startNode(args, { env: { TMPDIR: temporary, NO_COLOR: "1" } }).ended;
    assert.equal(code, 0, stdout + stderr);
    assert.match(stdout, /Tests +12 passed/);
    assert.equal(project.has(".troupe"), false);
    await until(() => !readdirSync(temporary).some((name) => /^troupe-te/.test(name)));
  });
});
