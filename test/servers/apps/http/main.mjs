import { once } from "node:events";
import server from "./app.mjs";

server.listen({ port: process.env.PORT, host: "127.0.0.1" });
await once(server, "listening");
console.log(`Listening on port ${server.address().port}`);

process.once("SIGTERM", () => server.close());
