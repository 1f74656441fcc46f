import { createServer } from "node:http";
import express from "express";
import { Server } from "socket.io";
import { note } from "../common.cjs";

const app = express();
app.get("/", (req, res) => res.send("<h1>Chat</h1>"));

const server = createServer(app);
server.on("close", () => note("closed"));

export const io = new Server(server);
io.use((socket, next) => next(socket.handshake.auth.token === "wrong" ? new Error("Who are you?") : undefined));
io.on("connection", (socket) => {
  socket.on("echo", (value, acknowledge) => acknowledge(value));
  socket.on("whoami", (acknowledge) => {
    acknowledge({ address: socket.handshake.address, transport: socket.conn.transport.name });
  });
  socket.on("say", (text) => socket.broadcast.emit("said", text));
  socket.on("quiz", async (acknowledge) => acknowledge(`You said ${await socket.emitWithAck("question", "6 × 7")}`));
  socket.on("disconnect", (reason) => note(`disconnected: ${reason}`));
});

export default server;
