import { readFileSync } from "node:fs";
import { currentActor } from "troupe";

export class Reminders {
  state = { rung: 0 };

  set(alarms: number) {
    for (let index = 0; index < alarms; index++) currentActor().setAlarm(`order-${index}`, Date.now());
  }

  onAlarm() {
    this.state.rung++;
  }

  rung() {
    return this.state.rung;
  }

  writtenBytes() {
    return Number(/wchar: (\d+)/.exec(readFileSync("/proc/self/io", "utf8"))?.[1]);
  }
}
