import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { IncomingCall } from "../../runtime/rpc/incoming-call";
import { toRequest } from "../../runtime/worker/deployments/fetch-request";

const TYPE = "application/x-www-form-urlencoded";

/** Does the same with the request that a handler gets and with an ordinary one, and compares what comes of it. */
async function check(body: string, use: (request: Request) => Promise<unknown>, url = "http://localhost/") {
  const bytes = new TextEncoder().encode(body);
  const call = { args: ["POST", url, ["content-type", TYPE], bytes], signal: new AbortController().signal };
  const ordinary = new Request(url, { method: "POST", headers: { "content-type": TYPE }, body: bytes });
  const outcomeOf = async (request: Request) => [
    await use(request).catch(String),
    request.bodyUsed,
    request.body?.locked,
    await request.text().catch(String),
  ];
  assert.deepEqual(await outcomeOf(toRequest(call as IncomingCall)), await outcomeOf(ordinary));
}

describe("a body that has come with its request", () => {
  const uses: Record<string, (request: Request) => Promise<unknown>> = {
    nothing: async () => {},
    text: (request) => request.text(),
    json: (request) => request.json(),
    arrayBuffer: (request) => request.arrayBuffer(),
    formData: async (request) => [...((await request.formData()) as any)],
    "its stream": (request) => text(request.body as any),
    "text after a look at its stream": (request) => (request.body ? request.text() : assert.fail()),
    "a clone": (request) => request.clone().text(),
    "a clone after text": (request) => request.text().then(() => request.clone()),
    "a new request": (request) => new Request(request).text(),
    "a new request after text": (request) => request.text().then(() => new Request(request)),
  };
  for (const [title, use] of Object.entries(uses)) {
    it(`is like any other for ${title}`, async () => {
      for (const body of ['{"é":1}', "\ufeff1", "\ufeff\ufeff1", "a=1&b=2"]) await check(body, use);
    });
  }

  it("is sent on by fetch", async () => {
    await using server = createServer((request, response) => request.pipe(response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
    await check("hello", async (request) => (await fetch(request)).text(), url);
  });
});
