import { note } from "../common.cjs";
import app from "./app.mjs";

const server = app.listen(process.env.PORT, "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Listening on port ${server.address().port}`);
});

process.on("SIGTERM", () => {
  note("SIGTERM");
  server.close(() => {
    note("closed");
    process.exit(0);
  });
});
