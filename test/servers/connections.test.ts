import assert from "node:assert/strict";
import { on, once } from "node:events";
import type { DeploymentOptions, Troupe } from "troupe";
import type { Project } from "../support/project";
import { range } from "../support/rows";
import { until } from "../support/wait";
import { appsProject } from "./apps-project";
import { BusyApp, whoIsBehind } from "./busy-app";

/** More than the 100 requests that a replica takes at once by default. */
const CROWD = 120;
const BLOCK = Buffer.alloc(65_536);
/** 96 MiB, of which the kernel's buffers and Troupe's together hold far less than half. */
const FLOOD_BLOCKS = 1536;

const times = <T>(amount: number, task: () => Promise<T>) => Promise.all(range(0, amount).map(task));

describe("a server's long connections", () => {
  let project: Project;
  let troupe: Troupe;
  const deploy = (options?: DeploymentOptions) => new BusyApp(troupe, options).deploy();
  before(async () => {
    // No client is cut off for being idle, so only a replica that has room beside them can answer.
    project = appsProject({ idleTimeoutS: 3600 });
    troupe = await project.connect();
  });
  after(() => project[Symbol.asyncDispose]());

  describe("with the default options", () => {
    let app: BusyApp;
    before(async () => (app = await deploy()));
    afterEach(() => app.hangUp());
    after(() => app[Symbol.asyncDispose]());

    const crowds = [
      ["idle event streams", "events", () => app.open("/events")],
      ["idle WebSockets", "sockets", () => app.webSocket()],
      ["socket.io clients that poll", "chats", () => app.chat(["polling"])],
      ["clients that have stopped reading", "downloads", () => app.open("/endless")],
      ["clients that have stopped sending", "uploads", async () => app.begin("PUT", "/digest").write("a beginning")],
    ] as const;
    for (const [title, kind, connect] of crowds) {
      it(`leave a replica answering beside ${CROWD} ${title}, which the app sees go`, async () => {
        await times<unknown>(CROWD, connect);
        await app.untilOpen(kind, CROWD);
        await times(CROWD, () => app.post("/order"));
        assert.equal((await app.get("/counts"))[kind], CROWD);
        app.hangUp();
        await app.untilOpen(kind, 0);
      });
    }

    /** Gives the figure once it has stayed the same over many round trips to the replica. */
    async function settled(figure: () => Promise<number> | number) {
      const seen: number[] = [];
      await until(async () => {
        await app.get("/who");
        seen.push(await figure());
        return seen.at(-1) === seen.at(-15);
      });
      return seen.at(-1)!;
    }

    it("hold the server back while a WebSocket's client does not read", async () => {
      const socket = await app.webSocket();
      const messages = on(socket, "message");
      socket.pause();
      socket.send(JSON.stringify({ blocks: FLOOD_BLOCKS }));
      const blocksSent = async () => (await app.get("/counts")).blocksSent;
      await until(blocksSent);
      assert.ok((await settled(blocksSent)) < FLOOD_BLOCKS / 2);
      socket.resume();
      for (let index = 0; index < FLOOD_BLOCKS; index++) assert.ok(BLOCK.equals((await messages.next()).value[0]));
    });

    it("hold a WebSocket's client back while the server does not read", async () => {
      const socket = await app.webSocket();
      socket.send('{ "pause": true }');
      await once(socket, "message");
      let blocksSent = 0;
      const flood = async () => {
        for (; blocksSent < FLOOD_BLOCKS; blocksSent++) await new Promise((resolve) => socket.send(BLOCK, resolve));
      };
      const flooding = flood();
      assert.ok((await settled(() => blocksSent)) < FLOOD_BLOCKS / 2);
      await app.post("/resume");
      await flooding;
      await whoIsBehind(socket);
      assert.equal((await app.get("/counts")).blocksReceived, FLOOD_BLOCKS);
    });
  });

  it("count against maxConcurrentQueries where only that is set, unless they are WebSockets", async () => {
    await using app = await deploy({ maxConcurrentQueries: 2 });
    await times(3, () => app.webSocket());
    const stream = await app.open("/events");
    await app.open("/events");
    const waiting = app.get("/who");
    await until(async () => (await app.status()).metrics.queued === 1);
    stream.destroy();
    assert.equal((await waiting).version, 1);
  });

  it("are bounded by maxConnections, which leaves room for requests", async () => {
    await using app = await deploy({ maxConcurrentQueries: 1, maxConnections: 2 });
    const stream = await app.open("/events");
    await app.webSocket();
    assert.equal((await app.get("/counts")).sockets, 1);
    await assert.rejects(app.webSocket(), /503/);
    assert.equal((await app.open("/events")).statusCode, 503);
    stream.destroy();
    await app.untilOpen("events", 0);
    await app.webSocket();
  });

  it("count as load, so that the deployment scales up and later down", async () => {
    const brisk = { upscaleDelayS: 0, downscaleDelayS: 0, metricsIntervalS: 0.5, lookBackPeriodS: 0.5 };
    await using app = await deploy({ autoscaling: { maxReplicas: 2, targetOngoingRequests: 3, ...brisk } });
    const hasReplicas = (amount: number) => until(async () => (await app.status()).replicas.length === amount);
    // Neither kind is enough by itself.
    await times(2, () => app.open("/events"));
    await times(2, () => app.webSocket());
    await hasReplicas(2);
    app.hangUp();
    await hasReplicas(1);
  });

  it("go to one replica for each client address under sticky, as its requests do", async () => {
    await using app = await deploy({ numReplicas: 2, sticky: true });
    const replicaOf = async (address: string) => {
      const answers = await times(10, () => app.get("/order", address));
      answers.push(await whoIsBehind(await app.webSocket(address)));
      assert.equal(new Set(answers.map(({ pid }) => pid)).size, 1);
      return answers[0].pid;
    };
    const first = await replicaOf("127.0.0.1");
    // A new address goes to the replica with the fewest connections, and the first has a WebSocket open.
    assert.notEqual(await replicaOf("127.0.0.2"), first);
    assert.equal(await replicaOf("127.0.0.1"), first);
  });
});
