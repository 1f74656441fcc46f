import { existsSync } from "node:fs";
import { Checkpointable, connect, currentActor } from "troupe";

export class Keeper {
  state = { value: undefined as unknown, alarms: [] as string[] };
  constructor(readonly label: string) {}
  keep(value: unknown) {
    this.state.value = value;
  }
  remind(name: string, atMs: number) {
    currentActor().setAlarm(name, atMs);
  }
  onAlarm(name: string) {
    this.state.alarms.push(name);
  }
  show() {
    return { label: this.label, ...this.state };
  }
}

export class Greeter {
  word = "";
  constructor(readonly mark: string) {}
  reconfigure({ word }: { word: string }) {
    this.word = word;
  }
  async fetch() {
    const declared = await (await connect()).actors.get<Keeper>("declared");
    return `${this.word} ${(await declared.show()).label}${this.mark}`;
  }
}

export function invert({ n }: { n: number }) {
  const numerator = 1;
  console.log(`inverting ${n}`);
  if (n === 0) throw new RangeError("cannot invert zero");
  return numerator / n;
}

export class Waiter extends Checkpointable {
  state = { starts: 0 };
  async run() {
    this.state.starts++;
    console.log("waiting");
    while (!existsSync("go")) await new Promise((resolve) => setTimeout(resolve, 10));
    return this.state.starts;
  }
}
