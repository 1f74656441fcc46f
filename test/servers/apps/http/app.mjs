import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createGzip } from "node:zlib";
import { digest, download, LONG_TEXT, news, note } from "../common.cjs";

const routes = {
  "GET /users": (req, res, url) => {
    const name = decodeURIComponent(url.pathname.split("/")[2]);
    sendJson(res, 200, { name, tab: url.searchParams.get("tab") });
  },
  "DELETE /users": (req, res) => res.writeHead(204).end(),
  "POST /echo": async (req, res) => {
    const body = await text(req);
    const isJson = req.headers["content-type"] === "application/json";
    sendJson(res, 201, isJson ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body)));
  },
  "GET /text": (req, res) => {
    if (!req.headers["accept-encoding"]?.includes("gzip")) return res.end(LONG_TEXT);
    res.setHeader("Content-Encoding", "gzip");
    createGzip().end(LONG_TEXT).pipe(res);
  },
  "GET /cookies": (req, res) => {
    res.setHeader("Set-Cookie", ["session=abc; HttpOnly", "theme=dark; Expires=Fri, 01 Jan 2100 00:00:00 GMT"]);
    res.end(req.headers.cookie);
  },
  "GET /moved": (req, res) => res.writeHead(302, { Location: "/users/ada" }).end(),
  "GET /fail": () => {
    throw new Error("The handler broke.");
  },
  "GET /teapot": (req, res) => res.writeHead(418, "Short And Stout").end("tea"),
  "GET /client": (req, res) => {
    const { remoteAddress, encrypted } = req.socket;
    sendJson(res, 200, { address: remoteAddress, protocol: encrypted ? "https" : "http", host: req.headers.host });
  },
  "GET /news": (req, res) => {
    const send = (item) => res.write(`data: ${item}\n\n`);
    res.writeHead(200, { "Content-Type": "text/event-stream" });
    send("welcome");
    news.on("item", send);
    res.on("close", () => {
      news.off("item", send);
      note("the listener left");
    });
  },
  "POST /news": async (req, res) => {
    news.emit("item", JSON.parse(await text(req)).text);
    res.writeHead(204).end();
  },
  "GET /download": (req, res) => download().pipe(res),
  "PUT /digest": async (req, res) => sendJson(res, 200, await digest(req)),
  "GET /wait": (req) => {
    req.socket.on("close", () => note("the client left"));
    note("waiting");
  },

  "POST /mirror": (req, res) => req.pipe(res),
  "GET /headers": (req, res) => {
    res.setHeader("X-Latin", "café");
    sendJson(res, 200, { repeated: req.headersDistinct["x-repeated"], latin: req.headers["x-latin"] });
  },
  "GET /head-first": (req, res) => {
    res.flushHeaders();
    news.once("item", (item) => res.end(item));
  },
  "GET /trailers": (req, res) => {
    res.writeHead(200, { Trailer: "X-Checksum" });
    res.write("checked");
    res.addTrailers({ "X-Checksum": "1234" });
    res.end();
  },
  "GET /cut": (req, res) => {
    res.write("the first half");
    news.once("item", () => res.destroy());
  },
  "PUT /abandoned": async (req) => {
    note("receiving");
    await digest(req).catch((error) => note(`the upload failed with ${error.code}`));
  },
};

function sendJson(res, status, value) {
  res.writeHead(status, { "Content-Type": "application/json" });
  res.end(JSON.stringify(value));
}

const server = createServer(async (req, res) => {
  const url = new URL(req.url, "http://localhost");
  const route = routes[`${req.method} /${url.pathname.split("/")[1]}`];
  res.setHeader("X-Middleware", `${req.method} ${req.url}`);
  try {
    if (route) await route(req, res, url);
    else res.writeHead(404).end("No such page");
  } catch (error) {
    res.writeHead(error instanceof SyntaxError ? 400 : 500).end(error.message);
  }
});
server.on("close", () => note("closed"));

export default server;
