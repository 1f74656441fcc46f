// What a state journal stores. `state/record-codec.ts` turns it into bytes.
//
// An "entry" is always a key and a value in an actor's `storage`. The field `key` is always the key of a family's
// member, and is empty for an actor and for what belongs to no member.
import type { AlarmOptions } from "../contracts/options/types";

/** The stored `state` of one durable actor, or of one member of a family. */
export interface Snapshot {
  /** The encoded `state` property. */
  readonly state: Uint8Array;
  /** The keys that the class's default state had, as JSON. See `withInitialState`. */
  readonly shape: string;
}

/** An alarm is never changed, only replaced, so its identity tells whether it is still the stored one. */
export interface StoredAlarm {
  /** The member's key, which is empty for an actor. */
  readonly key: string;
  readonly name: string;
  /** When the alarm rings next. */
  readonly atMs: number;
  readonly options?: AlarmOptions | undefined;
  /** Stored before the alarm rings, so that the next process knows what was cut short. */
  readonly isRinging?: true | undefined;
  /** The tries that failed through the alarm's own fault. */
  readonly attempts?: number | undefined;
  /** The tries during which the process ended for an unknown cause. */
  readonly interruptions?: number | undefined;
  readonly crashes?: AlarmCrashes | undefined;
  /** Why the alarm was set aside. With this, it rings no more. */
  readonly failure?: string | undefined;
}

/** The latest row of crashes that the alarms of one name have caused. */
export interface AlarmCrashes {
  readonly count: number;
  readonly lastAtMs: number;
  /** The code that crashed. */
  readonly bundle: string;
}

/** A message for a socket, stored in the commit that it waited for, so that a kill after the sync does not lose it. */
export interface StoredOutput {
  /** The run of the worker that made the output, within which `sequence` counts. */
  readonly run: string;
  readonly sequence: number;
  /** The outputs up to this sequence are known to have arrived, and are needed no more. */
  readonly deliveredThrough: number;
  readonly bytes: Uint8Array;
}

/** Where some bytes lie in a journal's file. */
export interface Position {
  readonly offset: number;
  readonly length: number;
}

/** Where the top node of the tree of entries lies, and about how much of the disk the entries take. */
export interface StoredRoot extends Position {
  readonly bytes: number;
}

/** One part of a commit. */
export type StateChange =
  | { readonly kind: "state"; readonly key: string; readonly snapshot: Snapshot }
  /** Each character of `entryKey` stands for one byte. */
  | { readonly kind: "entry"; readonly key: string; readonly entryKey: string; readonly value: Uint8Array }
  | PlainPart;

/** One part of a record. Of a snapshot or a value, it only says where in the record the bytes lie. */
export type RecordPart =
  | { readonly kind: "state"; readonly key: string; readonly start: number; readonly length: number }
  | {
      readonly kind: "entry";
      readonly key: string;
      readonly entryKey: string;
      readonly start: number;
      readonly length: number;
    }
  /** This tree holds the entries of all members, as they are after this record. Without entries, there is no root. */
  | { readonly kind: "tree"; readonly key: ""; readonly root: StoredRoot | undefined }
  /** Only format 1 has this. */
  | { readonly kind: "allAlarmsRemoval"; readonly key: string }
  | PlainPart;

type PlainPart =
  | { readonly kind: "alarm"; readonly key: string; readonly alarm: StoredAlarm }
  | { readonly kind: "alarmRemoval"; readonly key: string; readonly name: string }
  | { readonly kind: "entryRemoval"; readonly key: string; readonly entryKey: string }
  | { readonly kind: "output"; readonly key: ""; readonly output: StoredOutput }
  /** Comes before outputs that are stored again, so that a replay does not find them twice. */
  | { readonly kind: "allOutputsRemoval"; readonly key: "" }
  /** Removes all that is stored for the member. */
  | { readonly kind: "memberRemoval"; readonly key: string }
  /** The actor ran with this update of its code when it made this commit, and the commits after it. */
  | { readonly kind: "update"; readonly key: ""; readonly updateId: string }
  /** Changes nothing. It is written to find out whether the journal can be written. */
  | { readonly kind: "padding"; readonly key: ""; readonly length: number };
