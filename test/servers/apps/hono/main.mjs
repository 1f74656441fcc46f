import { serve } from "@hono/node-server";
import { note } from "../common.cjs";
import app from "./app.mjs";

const server = serve({ fetch: app.fetch, port: Number(process.env.PORT), hostname: "127.0.0.1" }, (info) => {
  console.log(`Listening on port ${info.port}`);
});

process.once("SIGTERM", () => {
  server.close((error) => {
    note(error ? error.message : "closed");
    process.exit(error ? 1 : 0);
  });
});
