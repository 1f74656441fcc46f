import { createServer } from "node:http";
import { WebSocketServer } from "ws";
import { note } from "../common.cjs";
import { echo, options } from "./echo.mjs";

const server = createServer();
new WebSocketServer({ server, ...options }).on("connection", echo);
server.on("close", () => note("closed"));

export default server;
