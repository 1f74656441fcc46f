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
    import { ActorUnavailableError, currentActor } from "troupe";
    import { upgrade } from "troupe/serve";
    import { vi } from "vitest";
    const askModel = vi.fn();
    class Agent {
      async ask(text) { currentActor().storage.set(["question", 0], text); await currentActor().save(); return askModel(); }
    }
    class Room { onSocketMessage(socket, text) { currentActor().broadcast(socket.data.user + ": " + text); } }
    class Bot {}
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
  "agent.test.ts": `import { ActorUnavailableError } from "troupe";
    import { testActor } from "troupe/testing";
    import { afterEach, expect, test, vi } from "vitest";
    import { Agent } from "./agent";
    import { ask } from "./model";
    import "./manual";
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
    assert.match(stdout, /Tests +9 passed/);
    assert.equal(project.has(".troupe"), false);
    await until(() => !readdirSync(temporary).some((name) => /^troupe-te/.test(name)));
  });
});
