import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { connect } from "node:net";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import type { Troupe } from "troupe";
import * as limits from "../../runtime/contracts/limits";
import { greetedControl } from "../support/control-client";
import { Project } from "../support/project";
import { range } from "../support/rows";
import { COUNTER, GATE } from "../support/sources";
import { failureOf, until, untilTolerant } from "../support/wait";

const WORK = `${GATE}
export class Upload {
  async fetch(request: Request) { return { bytes: (await request.arrayBuffer()).byteLength }; }
  wait() { return gate("wait"); }
  nothing() {}
  pollution() { return Object.keys(Object.prototype); }
}
export const echo = (value: unknown) => value;`;

const nested = (levels: number) => range(0, levels).reduce<unknown>((inner) => [inner], 0);

describe("guards", () => {
  let project: Project;
  let troupe: Troupe;
  let url: string;
  before(async () => {
    project = new Project({ "counter.ts": COUNTER, "work.ts": WORK, "troupe.json": '{ "http": { "maxBodyMb": 1 } }' });
    troupe = await project.connect();
    url = await troupe.deployments.url(await troupe.deployments.deploy("work.ts:Upload"));
  });
  after(() => project[Symbol.asyncDispose]());

  it("takes calls only on sockets in a folder that is the user's alone, and outlives nonsense there", async () => {
    const hits = await troupe.actors.spawn("counter.ts:Counter", { name: "hits" });
    using control = await greetedControl(project);
    const { id } = (await control.ask("actors.get", { name: "hits", namespace: "default" })).result;
    const { socket: path } = (await control.ask("actors.locate", { id, callerPid: process.pid })).result;
    assert.deepEqual([statSync(dirname(path)).mode & 0o777, statSync(dirname(path)).uid], [0o700, process.getuid!()]);

    await hits.add!(1);
    const socket = connect(path).resume();
    socket.write("\x04\0\0\0nonsense");
    await once(socket, "close");
    assert.equal(await hits.add!(1), 2);
    await troupe.actors.kill(hits);
  });

  it("binds the control port and the front door to 127.0.0.1 alone, unless asked otherwise", async () => {
    // Another loopback address reaches a listener that is bound to all addresses.
    const reach = async (address: string) => {
      const socket = connect(Number(new URL(address).port), "127.0.0.2");
      return once(socket, "connect").finally(() => socket.destroy());
    };
    for (const address of [url, project.runtime.url]) await assert.rejects(reach(address));

    await using other = new Project({
      "work.ts": WORK,
      "troupe.json": '{ "http": { "host": "127.0.0.2", "port": 0 } }',
    });
    await reach((await other.json("deploy", "work.ts:Upload")).applications[0].url);
  });

  it("lets no name act as a path or as a property of every object", async () => {
    const names = ["__proto__", "constructor", "../../outside", "..", "a/b\\c:\0"];
    const family = troupe.actors.family("counter.ts:Counter", { name: "../../family", durable: true });
    const applications = names.map((name, index) => ({ name, route: `/${index}` }));
    for (const options of applications) {
      const { name } = options;
      await using spaced = await project.connect({ namespace: name });
      await (
        await spaced.actors.spawn("counter.ts:Counter", { name, durable: true, shared: true })
      ).add!(1);
      await (await troupe.batchers.create(name, { batchSize: 1 })).add([name]);
      await family.get(name).echo!(name);
      await troupe.deployments.deploy("work.ts:Upload", options);
    }
    await project.json("stop");

    for (const name of names) {
      await using spaced = await project.connect({ namespace: name });
      assert.equal(await (await spaced.actors.get(name)).add!(1), 2);
      assert.deepEqual(await (await troupe.batchers.get(name)).next(), [name]);
      assert.deepEqual(await (await troupe.deployments.get(name)).pollution!(), []);
      for (const refused of [troupe.jobs.get(name), troupe.jobs.delete(name)])
        assert.match((await failureOf(refused)).code, /^(JOB_NOT_FOUND|INVALID_ARGUMENT)$/);
      await Promise.all([troupe.deployments.delete(name), troupe.batchers.delete(name)]);
    }
    assert.deepEqual((await family.keys()).sort(), names.toSorted());
    assert.deepEqual(readdirSync(dirname(project.root)), ["project"]);
    assert.deepEqual(readdirSync(project.root).sort(), [".troupe", "counter.ts", "troupe.json", "work.ts"]);
  });

  describe("refuses, and works on after", () => {
    const long = "n".repeat(limits.MAX_NAME_LENGTH + 1);
    const write = (content: string, name: string) => (project.write({ [name]: content }), project.path(name));
    const cases: Record<string, [act: () => unknown, expected: RegExp]> = {
      "a long name": [
        () => troupe.actors.spawn("counter.ts:Counter", { name: long }),
        /^INVALID_ARGUMENT .*at most 512/,
      ],
      "a long key": [() => troupe.actors.family("counter.ts:Counter").get(long), /^INVALID_ARGUMENT .*at most 512/],
      "a long route": [
        () => troupe.deployments.deploy("work.ts:Upload", { route: `/${long}` }),
        /^INVALID_ARGUMENT .*at most 512/,
      ],
      "a deep value": [() => troupe.executor().submit("work.ts:echo", nested(1e5)), /^NOT_SENDABLE .*1000 levels/],
      "a deep option": [
        () => troupe.deployments.deploy("work.ts:Upload", { userConfig: nested(1e5) }),
        /^INVALID_ARGUMENT .*100 levels/,
      ],
      "a deep row": [
        () =>
          troupe.data
            .read(write(`{"a":${"[".repeat(1e5)}${"]".repeat(1e5)}}\n`, "deep.jsonl"))
            .write(project.path("out.jsonl")),
        /deep\.jsonl.*1000 levels/s,
      ],
      "a long row": [
        () =>
          troupe.data
            .read(write(`{"a":1}\n"${"x".repeat(limits.MAX_RECORD_BYTES + 2 ** 23)}"\n`, "long.jsonl"))
            .count(),
        /^BAD_DATA .*long\.jsonl.*2.*128 MiB/,
      ],
      "a large request": [
        () => troupe.actors.spawn("counter.ts:Counter", { args: [Buffer.alloc(0.76 * limits.MAX_REQUEST_BYTES)] }),
        /^INVALID_ARGUMENT .*limit is 256 MiB/,
      ],
      "a long array of jobs": [
        () => troupe.executor().mapArray("work.ts:echo", range(0, limits.MAX_ARRAY_SIZE + 1)),
        /^SUBMISSION_FAILED .*50,000 jobs/,
      ],
    };
    for (const [title, [act, expected]] of Object.entries(cases)) {
      it(title, async () => {
        const { code, message } = await failureOf(Promise.resolve().then(act));
        assert.match(`${code} ${message}`, expected);
        assert.equal((await fetch(url)).status, 200);
      });
    }

    it("a deep message from a client that checks nothing", async () => {
      using control = await greetedControl(project);
      const deep = `${"[".repeat(1e5)}${"]".repeat(1e5)}`;
      control.socket.send(`{"id":9,"method":"deployments.deploy","params":{"options":{"userConfig":${deep}}}}`);
      assert.match((await until(() => control.messages.find(({ id }) => id === 9))).error.message, /100 levels/);
    });

    it("a large body, whether or not it says its length, and large headers", async () => {
      const post = async (size: number, isStreamed: boolean) => {
        const bytes = new Uint8Array(size);
        const body = isStreamed ? new Blob([bytes]).stream() : bytes;
        const response = await fetch(url, { method: "POST", body, duplex: "half" } as RequestInit);
        return `${response.status} ${await response.text()}`;
      };
      for (const isStreamed of [false, true]) {
        assert.match(await post(2 ** 20 + 1, isStreamed), /^413 .*1 MiB.*maxBodyMb/);
        assert.equal(await post(2 ** 20, isStreamed), '200 {"bytes":1048576}');
      }
      const withCookie = async (size: number) => (await fetch(url, { headers: { cookie: "x".repeat(size) } })).status;
      assert.deepEqual([await withCookie(limits.MAX_HEADER_BYTES), await withCookie(30_000)], [431, 200]);
    });

    it("a large body from a client that reads only once it has sent it all", async () => {
      const { port, pathname } = new URL(url);
      // The front door reads on for only two seconds, which a stall can use up.
      const answer = await untilTolerant(async () => {
        const socket = connect(Number(port), "127.0.0.1")
          .pause()
          .on("error", () => {});
        socket.write(`POST ${pathname} HTTP/1.1\r\nhost: a\r\nconnection: close\r\ncontent-length: ${2 ** 24}\r\n\r\n`);
        await promisify(socket.write.bind(socket))(Buffer.alloc(2 ** 24));
        return text(socket);
      });
      assert.match(answer, /^HTTP\/1.1 413 .*maxBodyMb/s);
    });

    it("one call more than a queue holds", async () => {
      const actor = await troupe.actors.spawn("work.ts:Upload");
      const accepted = [actor.wait!(), ...range(0, limits.MAX_QUEUED_CALLS).map(() => actor.nothing!())];
      await assert.rejects(actor.nothing!(), { code: "PENDING_CALLS_LIMIT", message: /500,000 calls are waiting/ });
      project.write({ "wait.open": "" });
      await Promise.all(accepted);
    });
  });
});
