import server, { io } from "./app.mjs";

server.listen(process.env.PORT, "127.0.0.1", () => console.log(`Listening on port ${server.address().port}`));

process.once("SIGTERM", () => io.close());
