const http = require("node:http");
const { note } = require("../common.cjs");
const app = require("./app4.cjs");

const server = http.createServer(app);
server.listen(process.env.PORT, "127.0.0.1");
server.on("listening", () => console.log(`Listening on port ${server.address().port}`));
server.on("close", () => note("closed"));

process.once("SIGTERM", () => server.close());
