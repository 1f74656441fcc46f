import { readFile } from "node:fs/promises";
import { connect } from "troupe";
import { upgrade } from "troupe/serve";
import type { Room } from "./room";

const FILES = new Map([
  ["/", { name: "index.html", type: "text/html" }],
  ["/page.js", { name: "page.js", type: "text/javascript" }],
  ["/connection.js", { name: "connection.js", type: "text/javascript" }],
  ["/style.css", { name: "style.css", type: "text/css" }],
]);
const PUBLIC_FOLDER = new URL("./public/", import.meta.url);
const NAME = /^[\p{L}\p{N}_-]{1,32}$/u;

/** Serves the page, and hands each WebSocket to its room. Sockets do not end with a replica, so a deploy drops nobody. */
export class Site {
  async fetch(request: Request) {
    const url = new URL(request.url);
    if (url.pathname === "/socket") return join(request, url.searchParams);
    const file = FILES.get(url.pathname);
    if (!file) return new Response("There is no such page.\n", { status: 404 });
    const headers = { "content-type": `${file.type}; charset=utf-8`, "content-security-policy": "default-src 'self'" };
    return new Response(await readFile(new URL(file.name, PUBLIC_FOLDER)), { headers });
  }
}

/** This decides who may connect. It takes the visitor's word for their name, where a real site would check a login. */
async function join(request: Request, query: URLSearchParams) {
  const room = query.get("room") ?? "";
  const user = query.get("user") ?? "";
  if (!NAME.test(room) || !NAME.test(user)) {
    return new Response("A room and a user are each named by 1 to 32 letters, digits, _ or -.\n", { status: 400 });
  }
  const rooms = (await connect()).actors.family<Room>("rooms");
  return upgrade(request, rooms.get(room), { data: { user } });
}
