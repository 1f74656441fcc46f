const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 5000;

/**
 * Keeps a copy of a room's recent history, with no gap and no duplicate, and sees every post through to the room.
 *
 * The socket stays open while the room is reloaded or crashes. It does close when the runtime restarts or the network
 * fails, and this class then connects again, fetches what it has missed, and repeats the posts that it has not seen stored.
 */
export class Connection {
  /** By id. */
  messages = new Map();
  /** The text of each post that is not known to be stored, by token. */
  unsent = new Map();
  users = [];
  isConnected = false;

  #url;
  #onChange;
  #socket;
  #retryMs = FIRST_RETRY_MS;
  /** Set while a page of history is on its way: the id before which that page ends. */
  #awaitedBeforeId;

  constructor(url, onChange) {
    this.#url = url;
    this.#onChange = onChange;
    this.#connect();
  }

  /** The ids of the messages, in order. */
  get ids() {
    return [...this.messages.keys()].sort((a, b) => a - b);
  }

  post(text) {
    // Unlike randomUUID(), this also works on a page that is not served over HTTPS.
    const token = crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.unsent.set(token, text);
    this.#send({ type: "post", token, text });
    this.#onChange();
  }

  loadOlder() {
    this.#requestHistory(this.ids[0]);
  }

  #connect() {
    this.#socket = new WebSocket(this.#url);
    this.#socket.addEventListener("message", ({ data }) => this.#receive(JSON.parse(data)));
    this.#socket.addEventListener("close", () => {
      this.isConnected = false;
      this.users = [];
      this.#awaitedBeforeId = undefined;
      this.#onChange();
      // The random part keeps all clients from coming back at the same moment.
      setTimeout(() => this.#connect(), this.#retryMs * (0.5 + Math.random()));
      this.#retryMs = Math.min(2 * this.#retryMs, MAX_RETRY_MS);
    });
  }

  #receive(event) {
    if (event.type === "present") this.users = event.users;
    else if (event.type === "welcome") this.#resume(event.messages);
    else this.#add(event.messages);
    this.#onChange();
  }

  #resume(latest) {
    this.isConnected = true;
    this.#retryMs = FIRST_RETRY_MS;
    // Ids go back only when the room has been reset.
    if ((latest.at(-1)?.id ?? 0) < this.ids.at(-1)) this.messages.clear();
    this.#add(latest);
    for (const [token, text] of this.unsent) this.#send({ type: "post", token, text });
  }

  #add(messages) {
    for (const message of messages) {
      this.messages.set(message.id, message);
      this.unsent.delete(message.token);
    }
    if (this.messages.has(this.#awaitedBeforeId - 1)) this.#awaitedBeforeId = undefined;
    const idAfterGap = this.ids.findLast((id, index) => index > 0 && !this.messages.has(id - 1));
    if (idAfterGap !== undefined) this.#requestHistory(idAfterGap);
  }

  #requestHistory(beforeId) {
    if (!this.isConnected || this.#awaitedBeforeId !== undefined) return;
    this.#awaitedBeforeId = beforeId;
    this.#send({ type: "history", beforeId });
  }

  #send(request) {
    if (this.isConnected) this.#socket.send(JSON.stringify(request));
  }
}
