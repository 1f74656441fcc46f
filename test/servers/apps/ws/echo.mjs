import { note } from "../common.cjs";

export const options = {
  perMessageDeflate: true,
  handleProtocols: (offered) => offered.has("chat.v2") && "chat.v2",
  verifyClient({ req }, done) {
    if (req.headers.authorization === "wrong") done(false, 401, "Who are you?", { "WWW-Authenticate": "Bearer" });
    else done(true);
  },
};

/** Greets a client, and sends back each message but for two commands. */
export function echo(socket, request) {
  socket.on("error", console.error);
  socket.on("close", (code, reason) => note(`socket closed: ${code} ${reason}`.trim()));
  socket.on("message", (data, isBinary) => {
    if (String(data) === "close") socket.close(4001, "As you wish");
    else if (String(data) === "terminate") socket.terminate();
    else socket.send(data, { binary: isBinary });
  });
  socket.send(JSON.stringify({ url: request.url, address: request.socket.remoteAddress }));
}
