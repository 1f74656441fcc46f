import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "node:tls";
import { scratchFolder } from "../../../support/scratch-folder";
import { SocketClient } from "../../../support/socket-client";
import { until } from "../../../support/wait";
import { fetchHandler, TestDoor } from "./test-door";

const GET = "GET /app HTTP/1.1\r\nhost: a\r\n\r\n";
const UPGRADE = "GET /app HTTP/1.1\r\nhost: a\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n";

describe("a front door with tls", () => {
  const tls = { cert: "site.crt", key: "site.key" };
  let folder: ReturnType<typeof scratchFolder>;
  let door: TestDoor;

  before(() => {
    folder = scratchFolder();
    for (const name of ["old", "new"]) {
      const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout ${name}.key -out ${name}.crt`;
      execFileSync("openssl", request.split(" "), { cwd: folder.path, stdio: "ignore" });
    }
  });
  beforeEach(async () => {
    install("old");
    door = new TestDoor(folder.path);
    door.replica = fetchHandler(({ url }, { incoming }) => `<${url} ${incoming.socket.encrypted}>`);
    await door.open({ tls });
  });
  afterEach(() => door[Symbol.asyncDispose]());
  after(() => folder[Symbol.dispose]());

  function install(name: string) {
    for (const kind of ["crt", "key"])
      copyFileSync(join(folder.path, `${name}.${kind}`), join(folder.path, `site.${kind}`));
  }

  /** A client that trusts only the named certificate. */
  function client(name: string, text = GET) {
    const ca = readFileSync(join(folder.path, `${name}.crt`));
    return door.client(text, connect({ host: "127.0.0.1", port: door.port, servername: "localhost", ca }));
  }

  it("tells handlers and the status of HTTPS, and can be turned off on the same port", async () => {
    const { port } = door;
    await client("old").until(/<https:\/\/a\/ true>/);
    assert.equal(door.door.urlOf("/app"), `https://127.0.0.1:${port}/app`);
    assert.doesNotMatch(await door.client(GET).closed, /200/);
    await door.open();
    await door.client(GET).until(/<http:\/\/a\/ false>/);
    assert.equal(door.door.urlOf("/app"), `http://127.0.0.1:${port}/app`);
  });

  it("takes up a renewed certificate, and keeps its connections", async () => {
    const earlier = client("old");
    await earlier.until(/true>/);
    install("new");
    await door.open({ tls });
    await client("new").until(/true>/);
    earlier.socket.write(GET);
    await earlier.until(/true>.*true>/s);
  });

  it("carries tunnels, and cuts off a client that stops reading", async () => {
    door.replica = async function* (_, call) {
      yield [101, ["upgrade", "echo"], await call.read()];
      await call.read();
      for (;;) yield Buffer.alloc(65536);
    };
    const tunnel = client("old", `${UPGRADE}hello`);
    await tunnel.until(/^HTTP\/1.1 101 .*hello$/s);
    tunnel.socket.pause().write("flood");
    await door.idleUntil(() => door.calls[0]!.isSettled);
  });

  it("keeps an actor's socket", async () => {
    const ends = door.handOverSockets();
    const tlsOptions = { ca: readFileSync(join(folder.path, "old.crt")), servername: "localhost" };
    const client = await SocketClient.open(`https://127.0.0.1:${door.port}/app`, tlsOptions);
    client.socket.send("up");
    await until(() => ends[0]!.messages.includes("up"));
    ends[0]!.connection.send({ message: "down" });
    ends[0]!.connection.close(1000, "Done.");
    assert.deepEqual([await client.closed, client.messages], [[1000, "Done."], ["down"]]);
  });

  it("cancels the call of a client that has gone", async () => {
    door.replica = () => new Promise(() => {});
    const { socket } = client("old");
    await until(() => door.calls[0]);
    socket.destroy();
    await until(() => door.calls[0]!.isSettled);
  });

  it("refuses files that it cannot use, and goes on as it was", async () => {
    const cases = [
      [{ ...tls, cert: "none.crt" }, /none.crt, which "http.tls.cert" .* cannot be read/],
      [{ ...tls, cert: "site.key" }, /is not a PEM certificate/],
      [{ ...tls, key: "site.crt" }, /is not a PEM private key/],
      [{ ...tls, key: "new.key" }, /new.key.* is not the key of the certificate site.crt/],
    ] as const;
    for (const [files, message] of cases) await assert.rejects(door.open({ host: "localhost", tls: files }), message);
    await client("old").until(/true>/);
  });
});
