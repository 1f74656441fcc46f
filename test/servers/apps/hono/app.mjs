import { Readable } from "node:stream";
import { getConnInfo } from "@hono/node-server/conninfo";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import { compress } from "hono/compress";
import { setCookie } from "hono/cookie";
import { etag } from "hono/etag";
import { streamSSE } from "hono/streaming";
import { digest, download, LONG_TEXT, news, note, PUBLIC } from "../common.cjs";

const app = new Hono();
app.use(async (c, next) => {
  const { pathname, search } = new URL(c.req.url);
  c.header("X-Middleware", `${c.req.method} ${pathname}${search}`);
  await next();
});
app.use("/static/*", etag(), serveStatic({ root: PUBLIC }));

app.get("/users/:name", (c) => c.json({ name: c.req.param("name"), tab: c.req.query("tab") }));
app.delete("/users/:name", (c) => c.body(null, 204));
app.post("/echo", async (c) => {
  if (c.req.header("content-type") !== "application/json") return c.json(await c.req.parseBody(), 201);
  return c.req.json().then(
    (body) => c.json(body, 201),
    () => c.text("Malformed JSON", 400),
  );
});
app.post("/upload", async (c) => {
  const { title, photo } = await c.req.parseBody();
  return c.json({ title, filename: photo.name, ...(await digest(photo.stream())) });
});
app.get("/text", compress(), (c) => c.text(LONG_TEXT));
app.get("/cookies", (c) => {
  setCookie(c, "session", "abc", { httpOnly: true });
  c.header("Set-Cookie", "theme=dark; Path=/; Expires=Fri, 01 Jan 2100 00:00:00 GMT", { append: true });
  return c.text(c.req.header("cookie"));
});
app.get("/moved", (c) => c.redirect("/users/ada"));
app.get("/fail", () => {
  throw new Error("The handler broke.");
});
app.get("/client", (c) => {
  const { protocol, host } = new URL(c.req.url);
  return c.json({ address: getConnInfo(c).remote.address, protocol: protocol.replace(":", ""), host });
});

app.get("/news", (c) =>
  streamSSE(c, async (stream) => {
    const send = (data) => stream.writeSSE({ data });
    news.on("item", send);
    await send("welcome");
    await new Promise((resolve) => stream.onAbort(resolve));
    news.off("item", send);
    note("the listener left");
  }),
);
app.post("/news", async (c) => {
  news.emit("item", (await c.req.json()).text);
  return c.body(null, 204);
});
app.get("/download", (c) => c.body(Readable.toWeb(download()), 200, { "Content-Type": "application/octet-stream" }));
app.put("/digest", async (c) => c.json(await digest(c.req.raw.body)));
app.get("/wait", async (c) => {
  const left = new Promise((resolve) => c.req.raw.signal.addEventListener("abort", resolve));
  note("waiting");
  await left;
  note("the client left");
  return c.body(null);
});

export default app;
