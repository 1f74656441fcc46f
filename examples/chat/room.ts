import { type ActorSocket, currentActor } from "troupe";
import { notify } from "./notify";
import { type Message, parseRequest, type RoomEvent } from "./protocol";

/** `data` is what site.ts has passed to `upgrade`. */
type Visitor = ActorSocket<{ user: string }>;

export const PAGE_SIZE = 50;
/** How long somebody who is mentioned has to turn up, before they are notified. */
export const REMINDER_MS = 60_000;

/**
 * One chat room. Its socket hooks await nothing, so they run one at a time and need no locks. What it sends leaves only once
 * its changes are on disk, so nobody ever sees a message that a crash could take back.
 */
export class Room {
  /** A room's alarms ring one at a time. The second slot lets the chat go on while one waits for a slow mail server. */
  static options = { maxConcurrency: 2 };

  /** All of `state` is written at each change, so whatever grows is in `storage`. */
  state = { lastId: 0 };

  constructor(private readonly name: string) {}

  onSocketOpen(socket: Visitor) {
    const { storage, cancelAlarm } = currentActor();
    cancelAlarm(socket.data.user);
    storage.delete(["mention", socket.data.user]);
    socket.send(encode({ type: "welcome", messages: this.history() }));
    this.#announcePresent();
  }

  onSocketMessage(socket: Visitor, data: string | Uint8Array) {
    const request = parseRequest(data);
    if (!request) socket.close(1008, "That is no request of this chat.");
    else if (request.type === "post") this.#post(socket, request.token, request.text);
    else socket.send(encode({ type: "messages", messages: this.history(request.beforeId) }));
  }

  onSocketClose() {
    this.#announcePresent();
  }

  /** Each alarm is named after a user who was mentioned while away. */
  async onAlarm(user: string) {
    const { storage } = currentActor();
    const key = ["mention", user];
    const message = storage.get<Message>(key);
    if (!message) return;
    await notify(user, this.name, message);
    // The user may have been mentioned again in the meantime.
    if (storage.get<Message>(key)?.id === message.id) storage.delete(key);
  }

  /** One page of messages, the oldest first. Try: troupe actor call rooms history --key lobby */
  history(beforeId = this.state.lastId + 1) {
    const range = { prefix: ["message"], end: ["message", beforeId], reverse: true, limit: PAGE_SIZE };
    const entries = currentActor().storage.list<Message>(range);
    return entries.map(({ value }) => value).reverse();
  }

  #post(socket: Visitor, token: string, text: string) {
    const { storage, broadcast } = currentActor();
    const knownId = storage.get<number>(["token", token]);
    if (knownId !== undefined) {
      // The sender has missed the message, and so has posted it again.
      socket.send(encode({ type: "messages", messages: [storage.get(["message", knownId]) as Message] }));
      return;
    }
    const message = { id: ++this.state.lastId, token, user: socket.data.user, text, atMs: Date.now() };
    storage.set(["message", message.id], message);
    storage.set(["token", token], message.id);
    broadcast(encode({ type: "messages", messages: [message] }));
    this.#remindMentioned(message);
  }

  #remindMentioned(message: Message) {
    const user = /(?<!\S)@([\p{L}\p{N}_-]{1,32})/u.exec(message.text)?.[1];
    if (user === undefined || this.#present().includes(user)) return;
    const { storage, getAlarm, setAlarm } = currentActor();
    // Further mentions must not put the reminder off.
    if (getAlarm(user)) return;
    storage.set(["mention", user], message);
    setAlarm(user, Date.now() + REMINDER_MS, { retries: 5 });
  }

  #announcePresent() {
    currentActor().broadcast(encode({ type: "present", users: this.#present() }));
  }

  /** The sockets outlast this object, through its sleep, a reload or a crash, so the room keeps no list of its own. */
  #present() {
    const sockets = currentActor().sockets<Visitor["data"]>();
    return [...new Set(sockets.map(({ data }) => data.user))].sort();
  }
}

function encode(event: RoomEvent) {
  return JSON.stringify(event);
}
