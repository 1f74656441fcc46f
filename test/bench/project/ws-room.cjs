const { WebSocketServer } = require("ws");

const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }, () =>
  console.log(`http://127.0.0.1:${server.address().port}/`),
);
server.on("connection", (socket) =>
  socket.on("message", (message) => {
    for (const client of server.clients) client.send(message, { binary: false });
  }),
);
