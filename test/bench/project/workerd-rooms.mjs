/* global WebSocketPair */
import { DurableObject } from "cloudflare:workers";

export class Room extends DurableObject {
  constructor(ctx, env) {
    super(ctx, env);
    this.sql = ctx.storage.sql;
    this.sql.exec("create table if not exists messages (id integer primary key, text text)");
  }

  append(text) {
    return this.sql.exec("insert into messages (text) values (?) returning id", text).one().id;
  }

  countStored(text, from) {
    return this.sql.exec("select count(*) as stored from messages where id > ? and text = ?", from, text).one().stored;
  }

  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(_, text) {
    for (const socket of this.ctx.getWebSockets()) socket.send(text);
  }
}

export default {
  async fetch(request, { rooms }) {
    const room = rooms.getByName("lobby");
    if (request.method === "GET") return room.fetch(request);
    const text = await request.text();
    if (request.method === "POST") return new Response(String(await room.append(text)));
    return new Response(String(await room.countStored(text, Number(request.headers.get("from")))));
  },
};
