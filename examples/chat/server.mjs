// A plain Node program, which Troupe does not compile. Start it in this folder with: node server.mjs
//
//   curl 'localhost:3000/rooms/lobby/live'                     follow a room
//   curl 'localhost:3000/rooms/lobby?user=me' -d 'hello'       post to it; the sixth post in a minute is refused
//   curl 'localhost:3000/rooms/lobby'                          its history, which outlasts every process
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { connect, target, withOptions } from "troupe";

const troupe = await connect();
await troupe.actors.spawn(target("./rate-limiter.ts:RateLimiter", import.meta.url), {
  name: "limiter",
  getIfExists: true,
});
const rooms = troupe.actors.family(target("./room.ts:Room", import.meta.url));

async function handle(request, response) {
  const url = new URL(request.url, "http://localhost");
  const [, key, live] = /^\/rooms\/([\w-]{1,64})(\/live)?$/.exec(url.pathname) ?? [];
  if (!key) return response.writeHead(404).end("Try /rooms/lobby\n");
  const room = rooms.get(key);

  if (request.method === "POST") {
    const isAccepted = await room.post(
      url.searchParams.get("user") ?? "anonymous",
      (await text(request)).slice(0, 1000),
    );
    return response.writeHead(isAccepted ? 201 : 429).end();
  }
  if (!live) {
    const history = JSON.stringify(await room.history());
    return response.writeHead(200, { "content-type": "application/json" }).end(history);
  }

  const left = new AbortController();
  response.on("close", () => left.abort());
  const messages = await withOptions(room, { signal: left.signal }).listen();
  response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
  for await (const message of messages) response.write(`data: ${JSON.stringify(message)}\n\n`);
}

const server = createServer((request, response) => {
  handle(request, response).catch((error) => {
    if (response.headersSent) response.end();
    else response.writeHead(503, { "content-type": "text/plain" }).end(`${error.message}\n`);
  });
});
server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1", () =>
  console.log(`Chat is at http://127.0.0.1:${server.address().port}`),
);
