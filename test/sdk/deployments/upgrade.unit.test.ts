import assert from "node:assert/strict";
import type { ActorSocket } from "../../../runtime/contracts/actors/sockets";
import { redeemTicket, TICKET_HEADER } from "../../../runtime/contracts/deployments/hand-over";
import { HANDLE_REF } from "../../../runtime/contracts/values/handle-ref";
import { decodeValue } from "../../../runtime/contracts/values/value-reader";
import { upgrade } from "../../../runtime/sdk/deployments/upgrade";
import type { Handle } from "../../../runtime/sdk/handle-types";

interface Room {
  onSocketMessage(socket: ActorSocket<{ user: string }>, text: string): void;
}

const room = { [HANDLE_REF]: { kind: "actor", id: "1", label: "Room" } } as unknown as Handle<Room>;

function request(headers: Record<string, string> = {}, url = "http://app.example/ws") {
  return new Request(url, { headers: { upgrade: "WebSocket", ...headers } });
}

describe("upgrade", () => {
  it("gives a ticket that is good once, for the data as it was", () => {
    const data = { user: "ada" };
    const { headers } = upgrade(request(), room, { data, headers: { "set-cookie": "a=1" } });
    data.user = "changed";
    assert.equal(headers.get("set-cookie"), "a=1");
    assert.deepEqual(decodeValue(redeemTicket(headers.get(TICKET_HEADER)!)!.data), { user: "ada" });
    assert.equal(redeemTicket(headers.get(TICKET_HEADER)!), undefined);
  });

  it("needs no options and no origin, but a WebSocket's request", () => {
    assert.equal(upgrade(request(), room).status, 204);
    assert.equal(upgrade(request({ upgrade: "h2c" }), room).status, 426);
  });

  it("lets in the request's own origin and those that are listed", () => {
    const proxied = { "x-forwarded-host": "shop.example:443, inner", "x-forwarded-proto": "wss, http" };
    const cases: [origin: string, isLetIn: boolean, allowed?: string[], headers?: Record<string, string>][] = [
      ["http://app.example", true],
      ["http://APP.example:80", true],
      ["https://app.example", false],
      ["http://app.example:8080", false],
      ["http://app.example.evil.example", false],
      ["http://app.example, http://evil.example", false],
      ["null", false],
      ["", false],
      ["https://shop.example", true, [], proxied],
      ["http://shop.example", false, [], proxied],
      ["https://friend.example", true, ["https://Friend.example:443/"]],
      ["http://app.example", true, ["https://friend.example"]],
      ["null", true, ["null"]],
      ["null", false, ["capacitor://localhost"]],
      ["capacitor://localhost", true, ["capacitor://localhost"]],
      ["https://any.example", true, ["*"]],
    ];
    for (const [origin, isLetIn, allowedOrigins, headers] of cases) {
      const { status } = upgrade(request({ origin, ...headers }), room, { allowedOrigins });
      assert.equal(status, isLetIn ? 204 : 403, origin);
    }
  });

  it("speaks a subprotocol only if the client has offered it", () => {
    const offering = request({ "sec-websocket-protocol": "v1, v2" });
    assert.equal(upgrade(offering, room, { protocol: "v2" }).headers.get("sec-websocket-protocol"), "v2");
    assert.equal(upgrade(offering, room, { protocol: "v3" }).status, 400);
  });

  it("names what is wrong with its arguments", () => {
    const deployment = { [HANDLE_REF]: { kind: "deployment" } };
    const cases: [args: unknown[], message: RegExp][] = [
      [[{ raw: request() }, room], /c\.req\.raw/],
      [[request(), {}], /family\.get\(key\)/],
      [[request(), Promise.resolve(room)], /await/],
      [[request(), Promise.reject(new Error("This must not go unhandled."))], /await/],
      [[request(), deployment], /A deployment cannot/],
      [[request(), room, { allowedOrigin: [] }], /allowedOrigins/],
      [[request(), room, { allowedOrigins: "*" }], /must be a list/],
      [[request(), room, { allowedOrigins: ["example.com"] }], /must be an origin/],
      [[request(), room, { allowedOrigins: ["localhost:3000"] }], /must be an origin/],
      [[request(), room, { allowedOrigins: ["https://*.example.com"] }], /must be an origin/],
      [[request(), room, { allowedOrigins: ["https://example.com/chat"] }], /must be an origin/],
      [[request(), room, { maxMessageMb: 0 }], /maxMessageMb/],
      [[request(), room, { data: { onDone() {} } }], /data\.onDone/],
    ];
    for (const [args, message] of cases) assert.throws(() => Reflect.apply(upgrade, undefined, args), message);
    // @ts-expect-error -- The room's hooks expect the name of a user.
    upgrade(request(), room, { data: { user: 7 } });
  });
});
