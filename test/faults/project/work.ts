import { randomUUID } from "node:crypto";
import { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { currentActor } from "troupe";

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
