import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { currentActor } from "troupe";

const KEPT_ENTRIES = 50;

class Probe {
  pid() {
    return process.pid;
  }

  /** Cuts the connections of this worker's callers. Its pipes to the runtime have the lowest descriptors. */
  dropCallers() {
    for (const handle of (process as any)._getActiveHandles())
      if (handle instanceof Socket && (handle as any)._handle?.fd > 3) handle.destroy();
  }
}

export class Ledger extends Probe {
  state = { id: randomUUID(), total: 0 };

  async add() {
    await sleep(1);
    return ++this.state.total;
  }

  /** Keeps an entry for each of the latest additions. The entries are large, so that their files are written and merged. */
  async addWithEntry() {
    const { storage } = currentActor();
    const expected = Math.min(this.state.total, KEPT_ENTRIES);
    const [oldest] = storage.list({ limit: 1 });
    const [newest] = storage.list({ reverse: true, limit: 1 });
    const found = newest ? Number(newest.key) - Number(oldest!.key) + 1 : 0;
    if (found !== expected || (newest?.key ?? 0) !== this.state.total) {
      throw new Error(`With a total of ${this.state.total}, the entries go from ${oldest?.key} to ${newest?.key}.`);
    }
    storage.set(this.state.total + 1, new Uint8Array(40_000));
    storage.delete(this.state.total + 1 - KEPT_ENTRIES);
    return this.add();
  }

  addAndShow() {
    this.state.total++;
    return this.state;
  }
}

export class Bell {
  state = { rung: [] as number[] };

  ringSoon(number: number) {
    currentActor().setAlarm(String(number), Date.now() + 100);
  }

  onAlarm(name: string) {
    this.state.rung.push(Number(name));
  }

  rung() {
    return this.state.rung;
  }
}

export class Service extends Probe {
  #version = 0;

  reconfigure({ version }: { version: number }) {
    this.#version = version;
  }

  async fetch(request: Request) {
    return this.echo(await request.text());
  }

  async echo(text: string) {
    await sleep(2);
    return { text, version: this.#version };
  }
}

export async function square(n: number) {
  await sleep(30);
  return n * n;
}

export async function withSquares(rows: { n: number }[]) {
  await sleep(5);
  return rows.map(({ n }) => ({ n, square: n * n }));
}
