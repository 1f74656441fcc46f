import { PassThrough } from "node:stream";
import { bodyParser } from "@koa/bodyparser";
import Router from "@koa/router";
import Koa from "koa";
import serve from "koa-static";
import { digest, download, news, note, PUBLIC } from "../common.cjs";

const router = new Router();
router.get("/users/:name", (ctx) => {
  ctx.body = { name: ctx.params.name, tab: ctx.query.tab };
});
router.delete("/users/:name", (ctx) => {
  ctx.status = 204;
});
router.post("/echo", (ctx) => {
  ctx.status = 201;
  ctx.body = ctx.request.body;
});
router.get("/cookies", (ctx) => {
  ctx.cookies.set("session", "abc");
  ctx.cookies.set("theme", "dark", { expires: new Date("2100-01-01"), httpOnly: false });
  ctx.body = ctx.get("cookie");
});
router.get("/moved", (ctx) => ctx.redirect("/users/ada"));
router.get("/fail", () => {
  throw new Error("The handler broke.");
});
router.get("/teapot", (ctx) => {
  ctx.status = 418;
  ctx.message = "Short And Stout";
  ctx.body = "tea";
});
router.get("/client", (ctx) => {
  ctx.body = { address: ctx.ip, protocol: ctx.protocol, host: ctx.host };
});

router.get("/news", (ctx) => {
  const events = new PassThrough();
  const send = (text) => events.write(`data: ${text}\n\n`);
  send("welcome");
  news.on("item", send);
  ctx.req.on("close", () => {
    news.off("item", send);
    note("the listener left");
  });
  ctx.type = "text/event-stream";
  ctx.body = events;
});
router.post("/news", (ctx) => {
  news.emit("item", ctx.request.body.text);
  ctx.status = 204;
});
router.get("/download", (ctx) => {
  ctx.body = download();
});
router.put("/digest", async (ctx) => {
  ctx.body = await digest(ctx.req);
});
router.get("/wait", async (ctx) => {
  note("waiting");
  await new Promise((resolve) => ctx.res.on("close", resolve));
  note("the client left");
});

const app = new Koa();
app.use(async (ctx, next) => {
  await next();
  ctx.set("X-Middleware", `${ctx.method} ${ctx.url}`);
});
app.use(bodyParser());
app.use(router.routes());
app.use(serve(PUBLIC));

export default app;
