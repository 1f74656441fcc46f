import { note } from "../common.cjs";
import app from "./app.mjs";

const server = app.listen(process.env.PORT, "127.0.0.1", () => {
  console.log(`Listening on port ${server.address().port}`);
});

process.once("SIGTERM", () => server.close(() => note("closed")));
