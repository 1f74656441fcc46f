import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { systemClock } from "../../../runtime/base/clock";
import { deferred } from "../../../runtime/base/deferred";
import { encodeArguments } from "../../../runtime/contracts/values/encode-arguments";
import { encodeValue } from "../../../runtime/contracts/values/value-writer";
import { trackRuns } from "../../../runtime/rpc/run";
import { type ActorSocket, currentActor } from "../../../runtime/sdk";
import { SocketLink } from "../../../runtime/server/sockets/socket-link";
import { ActorHost } from "../../../runtime/worker/actors/actor-host";
import { scratchFolder } from "../../support/scratch-folder";

let gate = deferred();
let stored: string[] = [];
let closes: unknown[] = [];
let die = () => {};

class Room {
  state = { messages: [] as string[] };

  onStart() {
    stored = this.state.messages;
  }

  onSocketOpen(socket: ActorSocket<{ name: string }>) {
    if (socket.data.name === "banned") throw new Error("No entry");
    return socket.data.name === "late" ? gate.promise : undefined;
  }

  onSocketMessage(socket: ActorSocket<{ name: string }>, text: string) {
    const [command = "", argument = ""] = text.split(" ");
    const { broadcast, sockets } = currentActor();
    if (command === "say" || command === "slow") {
      this.state.messages.push(argument);
      broadcast(argument);
    }
    if (command === "token") broadcast(argument, { except: socket });
    if (command === "rename") socket.data.name = argument;
    if (command === "who")
      socket.send(
        sockets<{ name: string }>()
          .map(({ data }) => data.name)
          .join(),
      );
    if (command === "unstorable") {
      this.state.messages.push((() => {}) as never);
      broadcast("never");
    }
    if (command === "die") die();
    if (command === "throw") throw new Error("Bad message");
    if (command === "kick" || argument === "kick") socket.close(4000, "Bye");
    if (command === "later") return gate.promise.then(() => void this.state.messages.push(argument));
    return command === "slow" || command === "token" ? gate.promise : undefined;
  }

  onSocketClose(socket: ActorSocket<{ name: string }>, code: number) {
    closes.push([socket.data.name, code]);
  }
}

/** The real link and the real host, with a pipe between them that the test can cut. */
class Rig {
  readonly notes: string[] = [];
  retries = 0;
  readonly link = new SocketLink({
    rules: () => ({ maxTaskRetries: this.retries }),
    note: (text) => this.notes.push(text),
    changed() {},
  });
  readonly #folder = scratchFolder();
  #journal = join(this.#folder.path, "journal");
  #host: ActorHost | undefined;
  #pipe = { isCut: false };

  async start(rules = {}) {
    const pipe = { isCut: false };
    const spec = { role: "actor", address: "a", name: "room", namespace: "default", rules, sleepAfterS: 60 };
    const host = new ActorHost(
      { ...spec, code: { bundle: "b" }, args: encodeArguments([]), journal: this.#journal } as never,
      {
        start: { restarts: 0, isRestart: false, hasSockets: this.#host !== undefined },
        clock: systemClock,
        load: async () => Room,
        report: async () => {},
        socketKeeper: {
          resume: (outputs) => this.link.resume(outputs),
          carryOut: (output) => (pipe.isCut ? new Promise(() => {}) : this.link.carryOut(output)),
        },
      } as never,
    );
    this.#host = host;
    this.#pipe = pipe;
    await host.start();
    this.link.deliverTo((delivery) => host.deliver(delivery));
    return this;
  }

  /** The host goes on committing, as a process does that is killed before its output has left. */
  cutPipe() {
    this.#pipe.isCut = true;
  }

  /** The next run gets the journal as it is at this instant, whatever the host goes on to do. */
  die() {
    this.cutPipe();
    copyFileSync(this.#journal, `${this.#journal}-next`);
    this.#journal += "-next";
  }

  async crash() {
    this.cutPipe();
    this.link.deliverTo(undefined);
    this.#host?.abandon();
    await this.start();
  }

  async connect(name: string) {
    const client = { received: [] as unknown[], closedWith: undefined as unknown, isPaused: false };
    const receiver = this.link.open("", encodeValue({ name }, "data"), {
      send: ({ message }) => client.closedWith === undefined && client.received.push(message),
      close(code, reason) {
        if (client.closedWith === undefined) setImmediate(() => receiver.closed(code, reason));
        client.closedWith ??= code;
      },
      pause: () => (client.isPaused = true),
      resume: () => (client.isPaused = false),
    });
    await settle();
    return Object.assign(client, { send: receiver.message, leave: receiver.closed });
  }

  [Symbol.dispose]() {
    this.#host?.abandon();
    this.#folder[Symbol.dispose]();
  }
}

/** All of the rig's work is done in turns of the event loop, and none by timers. */
async function settle(turns = 20) {
  for (let turn = 0; turn < turns; turn++) await nextTurn();
}

describe("an actor's sockets", () => {
  const { error } = console;
  let logged: string[] = [];

  beforeEach(() => {
    trackRuns();
    gate = deferred();
    closes = [];
    logged = [];
    console.error = (...parts) => logged.push(parts.join(" "));
  });
  afterEach(() => {
    console.error = error;
  });

  it("get a message that follows a change only when the call has been committed", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    ann.send("slow hello");
    await settle();
    assert.deepEqual(ann.received, []);
    gate.resolve();
    await settle();
    assert.deepEqual(ann.received, ["hello"]);
  });

  it("get a message in the middle of a call that has changed nothing", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    const bob = await rig.connect("bob");
    ann.send("token word");
    await settle();
    assert.deepEqual([ann.received, bob.received], [[], ["word"]]);
  });

  it("never hear of a change that could not be stored, whose sender is closed", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    const bob = await rig.connect("bob");
    ann.send("unstorable");
    bob.send("say next");
    await settle();
    assert.equal(ann.closedWith, 1011);
    assert.deepEqual([bob.received, bob.closedWith], [["next"], undefined]);
    assert.match(logged.join("\n"), /1 socket message went unsent/);
  });

  it("do not get the actor's own close code with a change that could not be stored", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    ann.send("unstorable kick");
    await settle();
    assert.equal(ann.closedWith, 1011);
  });

  it("stay open when a message's hook throws, and close when the hook of their opening does", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    const banned = await rig.connect("banned");
    ann.send("throw");
    ann.send("who");
    await settle();
    assert.deepEqual([ann.received, banned.closedWith], [["ann"], 1011]);
    assert.match(logged.join("\n"), /room\.onSocketMessage threw Error: Bad message/);
  });

  it("deliver nothing more from a client that the actor has closed, apart from its close", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    ann.send("kick");
    ann.send("say late");
    await settle();
    assert.deepEqual([stored, closes, rig.link.size], [[], [["ann", 4000]], 0]);
  });

  it("keep their changed data through a crash", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    ann.send("rename anna");
    await settle();
    await rig.crash();
    ann.send("who");
    await settle();
    assert.deepEqual(ann.received, ["anna"]);
  });

  for (const [retries, expected] of [
    [0, ["second"]],
    [1, ["first", "second"]],
  ] as const) {
    it(`deliver the waiting message after a crash, and the running one ${retries} more times`, async () => {
      using rig = await new Rig().start();
      rig.retries = retries;
      const ann = await rig.connect("ann");
      ann.send("slow first");
      ann.send("say second");
      await settle();
      gate = deferred();
      gate.resolve();
      await rig.crash();
      await settle();
      assert.deepEqual([ann.received, stored], [expected, expected]);
      assert.equal(rig.notes.filter((note) => note.startsWith("An onSocketMessage was cut off")).length, 1 - retries);
    });
  }

  it("lose only the message whose hook was running when the process died", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    die = () => rig.die();
    for (const text of ["say returned", "die", "say waiting"]) ann.send(text);
    await settle();
    await rig.crash();
    await settle();
    assert.deepEqual(
      [ann.received, stored],
      [
        ["returned", "waiting"],
        ["returned", "waiting"],
      ],
    );
    assert.deepEqual([rig.notes.length, ann.closedWith], [1, undefined]);
  });

  it("deliver again a message whose hook had returned, also if the commit before it was made while it ran", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    for (const text of ["say first", "later second"]) ann.send(text);
    await settle();
    // This comes after the hook's return, and before its commit.
    setImmediate(() => rig.die());
    gate.resolve();
    await settle();
    await rig.crash();
    await settle();
    assert.deepEqual([stored, rig.notes], [["first", "second"], []]);
  });

  it("get no message before their opening has finished, however many calls run at once", async () => {
    using rig = await new Rig().start({ maxConcurrency: 8 });
    const late = await rig.connect("late");
    late.send("who");
    await settle();
    assert.deepEqual(late.received, []);
    gate.resolve();
    await settle();
    assert.deepEqual(late.received, ["late"]);
  });

  it("are not read while their actor is far behind", async () => {
    using rig = await new Rig().start();
    const ann = await rig.connect("ann");
    for (let index = 0; index < 600; index++) ann.send(index === 0 ? "slow 0" : `say ${index}`);
    await settle();
    assert.equal(ann.isPaused, true);
    gate.resolve();
    await settle(100);
    assert.deepEqual([ann.isPaused, ann.received.length], [false, 600]);
  });

  it("get every stored message once and in order, wherever crashes fall", async () => {
    const steps = fc.array(fc.constantFrom("say", "say", "turn", "turn", "cut", "die", "crash"), {
      maxLength: 40,
      size: "max",
    });
    const check = async (script: string[]) => {
      using rig = await new Rig().start();
      rig.retries = -1;
      const ann = await rig.connect("ann");
      const bob = await rig.connect("bob");
      const sent: string[] = [];
      for (const step of [...script, "crash"]) {
        if (step === "say") ann.send(`say ${sent.push(String(sent.length + 1))}`);
        if (step === "turn") await nextTurn();
        if (step === "cut") rig.cutPipe();
        if (step === "die") rig.die();
        if (step === "crash") await rig.crash();
      }
      await settle(100);
      assert.deepEqual([stored, ann.received, bob.received], [sent, sent, sent]);
    };
    await fc.assert(fc.asyncProperty(steps, check), { numRuns: 40 });
  });
});
