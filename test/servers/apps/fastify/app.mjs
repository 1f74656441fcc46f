import { join } from "node:path";
import { PassThrough } from "node:stream";
import multipart from "@fastify/multipart";
import fastifyStatic from "@fastify/static";
import websocket from "@fastify/websocket";
import Fastify from "fastify";
import { digest, download, news, note, PUBLIC } from "../common.cjs";
import { echo, options } from "../ws/echo.mjs";

const fastify = Fastify();
fastify.register(multipart, { limits: { fileSize: 10_000_000 } });
fastify.register(fastifyStatic, { root: join(PUBLIC, "static"), prefix: "/static/" });
fastify.register(websocket, { options });

fastify.addHook("onRequest", async (request, reply) => {
  reply.header("X-Middleware", `${request.method} ${request.url}`);
});
fastify.addHook("onClose", async () => note("onClose"));
fastify.addContentTypeParser("application/x-www-form-urlencoded", { parseAs: "string" }, async (request, text) =>
  Object.fromEntries(new URLSearchParams(text)),
);
fastify.addContentTypeParser("application/octet-stream", (request, payload) => digest(payload));

fastify.get("/users/:name", async (request) => ({ name: request.params.name, tab: request.query.tab }));
fastify.delete("/users/:name", (request, reply) => reply.code(204).send());
fastify.post("/echo", (request, reply) => reply.code(201).send(request.body));
fastify.post("/upload", async (request) => {
  const { fields, filename, file } = await request.file();
  return { title: fields.title.value, filename, ...(await digest(file)) };
});
fastify.get("/cookies", async (request, reply) => {
  reply.header("set-cookie", "session=abc; Path=/; HttpOnly");
  reply.header("set-cookie", "theme=dark; Path=/; Expires=Fri, 01 Jan 2100 00:00:00 GMT");
  return request.headers.cookie;
});
fastify.get("/moved", (request, reply) => reply.redirect("/users/ada"));
fastify.get("/fail", async () => {
  throw new Error("The handler broke.");
});
fastify.get("/teapot", (request, reply) => {
  reply.raw.statusMessage = "Short And Stout";
  reply.code(418).send("tea");
});
fastify.get("/client", async (request) => ({ address: request.ip, protocol: request.protocol, host: request.host }));

fastify.get("/news", (request, reply) => {
  const events = new PassThrough();
  const send = (text) => events.write(`data: ${text}\n\n`);
  send("welcome");
  news.on("item", send);
  request.raw.on("close", () => {
    news.off("item", send);
    note("the listener left");
  });
  reply.type("text/event-stream").send(events);
});
fastify.post("/news", (request, reply) => {
  news.emit("item", request.body.text);
  reply.code(204).send();
});
fastify.get("/download", (request, reply) => reply.type("application/octet-stream").send(download()));
fastify.put("/digest", async (request) => request.body);
fastify.get("/wait", { onRequestAbort: async (request) => note(request.raw.aborted && "the client left") }, () => {
  note("waiting");
});

// This route is in a plugin of its own, so that it is added once the WebSocket plugin has loaded.
fastify.register(async (scope) => scope.get("/socket", { websocket: true }, echo));

export default fastify;
