import type { StateChange, RecordPart, StoredAlarm, StoredOutput } from "../state-records";
import { OVERHEAD_BYTES } from "./limits";

/** About what an alarm's options, or its crashes, add to its size. */
const ALARM_DETAIL_BYTES = 80;

/**
 * What a state journal keeps wholly in memory: the alarms, the outputs that are still needed, and the latest update.
 * None of this points into a file, so a compaction leaves it as it is.
 */
export class InMemoryState {
  /** By the member's key, and then by name. */
  readonly alarms = new Map<string, Map<string, StoredAlarm>>();
  readonly failedAlarms = new Set<StoredAlarm>();
  outputs: readonly StoredOutput[] = [];
  updateId: string | undefined;
  /** About how much all this would take in a compacted journal. */
  bytes = 0;

  /** The iteration may be paused while alarms change. It never gives an alarm that is no longer the stored one. */
  *allAlarms(): Generator<StoredAlarm> {
    for (const alarms of this.alarms.values()) yield* alarms.values();
  }

  /** The changes that store the outputs and the update again. They must go into one record. */
  restatedOutputsAndUpdate(): StateChange[] {
    const { outputs, updateId } = this;
    const changes: StateChange[] = [{ kind: "allOutputsRemoval", key: "" }];
    for (const output of outputs) changes.push({ kind: "output", key: "", output });
    if (updateId !== undefined) changes.push({ kind: "update", key: "", updateId });
    return changes;
  }

  apply(part: RecordPart): void {
    switch (part.kind) {
      case "alarm":
        return this.#setAlarm(part.alarm);
      case "alarmRemoval":
        return this.#removeAlarm(part.key, part.name);
      case "allAlarmsRemoval":
      case "memberRemoval":
        for (const name of this.alarms.get(part.key)?.keys() ?? []) this.#removeAlarm(part.key, name);
        return;
      case "output":
        return this.#addOutput(part.output);
      case "allOutputsRemoval":
        return this.forgetAllOutputs();
      case "update":
        this.updateId = part.updateId;
        return;
      case "state":
      case "entry":
      case "entryRemoval":
      case "tree":
      case "padding":
        return;
    }
  }

  /** Keeps only the outputs that `run` has made after the one with this sequence. */
  forgetOutputsThrough(run: string, sequence: number): void {
    this.#setOutputs(this.outputs.filter((output) => output.run === run && output.sequence > sequence));
  }

  forgetAllOutputs(): void {
    this.#setOutputs([]);
  }

  #setAlarm(alarm: StoredAlarm): void {
    const alarms = this.alarms.get(alarm.key) ?? new Map<string, StoredAlarm>();
    this.#uncount(alarms.get(alarm.name));
    this.alarms.set(alarm.key, alarms.set(alarm.name, alarm));
    this.bytes += bytesOfAlarm(alarm);
    if (alarm.failure !== undefined) this.failedAlarms.add(alarm);
  }

  #removeAlarm(memberKey: string, name: string): void {
    const alarms = this.alarms.get(memberKey);
    this.#uncount(alarms?.get(name));
    alarms?.delete(name);
    if (alarms?.size === 0) this.alarms.delete(memberKey);
  }

  #uncount(alarm: StoredAlarm | undefined): void {
    if (!alarm) return;
    this.bytes -= bytesOfAlarm(alarm);
    this.failedAlarms.delete(alarm);
  }

  #addOutput(output: StoredOutput): void {
    this.forgetOutputsThrough(output.run, output.deliveredThrough);
    this.#setOutputs([...this.outputs, output]);
  }

  #setOutputs(outputs: readonly StoredOutput[]): void {
    for (const output of this.outputs) this.bytes -= bytesOfOutput(output);
    for (const output of outputs) this.bytes += bytesOfOutput(output);
    this.outputs = outputs;
  }
}

/** About what the alarm takes in a compacted journal. */
export function bytesOfAlarm({ key, name, options, crashes, failure }: StoredAlarm): number {
  const details = (options ? ALARM_DETAIL_BYTES : 0) + (crashes ? ALARM_DETAIL_BYTES : 0) + (failure?.length ?? 0);
  return key.length + name.length + details + OVERHEAD_BYTES;
}

function bytesOfOutput({ run, bytes }: StoredOutput): number {
  return run.length + bytes.length + OVERHEAD_BYTES;
}
