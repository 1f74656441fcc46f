// An app with every kind of long connection. It tells which replica and version answered, and what is open.
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { Server } from "socket.io";
import { WebSocketServer } from "ws";
import { digest } from "../common.cjs";
import version from "./version.mjs";

const BLOCK = Buffer.alloc(65_536);
const who = { version, pid: process.pid };
const counts = { events: 0, downloads: 0, uploads: 0, blocksSent: 0, blocksReceived: 0 };

const counted = (kind) => (req, res, next) => {
  counts[kind]++;
  res.on("close", () => counts[kind]--);
  next();
};

function* endless() {
  for (;;) yield BLOCK;
}

const app = express();
app.get("/who", (req, res) => res.json(who));
app.all("/order", express.json(), async (req, res) => {
  await sleep(20);
  res.json({ ...who, order: req.body });
});
app.get("/events", counted("events"), (req, res) => {
  res.type("text/event-stream").write(`data: ${JSON.stringify(who)}\n\n`);
});
app.get("/endless", counted("downloads"), (req, res) => Readable.from(endless(), { objectMode: false }).pipe(res));
app.put("/digest", counted("uploads"), async (req, res) => res.json(await digest(req)));
app.get("/counts", (req, res) => res.json({ ...counts, sockets: wss.clients.size, chats: io.engine.clientsCount }));
app.post("/resume", (req, res) => {
  for (const socket of wss.clients) socket.resume();
  res.end();
});

const server = app.listen(3000, "127.0.0.1");

const io = new Server(server);
io.on("connection", (socket) => socket.on("who", (acknowledge) => acknowledge(who)));

const wss = new WebSocketServer({ noServer: true });
server.on("upgrade", (request, socket, head) => {
  if (request.url !== "/socket") return;
  wss.handleUpgrade(request, socket, head, (webSocket) => wss.emit("connection", webSocket));
});
wss.on("connection", (socket) => {
  socket.on("error", console.error);
  socket.on("message", async (data, isBinary) => {
    if (isBinary) {
      counts.blocksReceived++;
      return;
    }
    const { pause, blocks = 0 } = JSON.parse(data);
    if (pause) socket.pause();
    for (let sent = 0; sent < blocks; sent++) {
      await new Promise((resolve) => socket.send(BLOCK, resolve));
      counts.blocksSent++;
    }
    socket.send(JSON.stringify(who));
  });
});
