import { type ActorSocket, connect, currentActor, type Family } from "troupe";
import { upgrade } from "troupe/serve";

export class Room {
  static options = { durable: true };
  state = { count: 0 };

  append(text: string, times = 1) {
    const { storage } = currentActor();
    for (let time = 0; time < times; time++) storage.set(["message", this.state.count++], text);
    return this.state.count;
  }

  /** Writes over the messages with these numbers. */
  replace(numbers: number[], text: string) {
    const { storage } = currentActor();
    for (const number of numbers) storage.set(["message", number], text);
  }

  read(number: number) {
    return currentActor().storage.get(["message", number]);
  }

  /** Reads the messages from number `from` on, and counts those that have this text. */
  countStored(text: string, from: number) {
    const entries = currentActor().storage.list({ prefix: ["message"], start: ["message", from] });
    return entries.filter(({ value }) => value === text).length;
  }

  onSocketMessage(_: ActorSocket, text: string) {
    currentActor().broadcast(text);
  }
}

/** `workerd-rooms.mjs` does the same, route for route. */
export class Rooms {
  #rooms!: Family<Room>;

  async onStart() {
    this.#rooms = (await connect()).actors.family(Room);
  }

  async fetch(request: Request) {
    const room = this.#rooms.get("lobby");
    if (request.method === "GET") return upgrade(request, room);
    const text = await request.text();
    if (request.method === "POST") return String(await room.append(text));
    return String(await room.countStored(text, Number(request.headers.get("from"))));
  }
}
