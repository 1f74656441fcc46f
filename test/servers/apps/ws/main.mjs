import { WebSocketServer } from "ws";
import { note } from "../common.cjs";
import { echo, options } from "./echo.mjs";

const wss = new WebSocketServer({ port: process.env.PORT, host: "127.0.0.1", ...options });
wss.on("listening", () => console.log(`Listening on port ${wss.address().port}`));
wss.on("connection", echo);
wss.on("close", () => note("closed"));

process.once("SIGTERM", () => wss.close());
