import type { UnsettledCall } from "../contracts/values/shared-ref";
import { CALL_LIMIT } from "../contracts/values/size-limits";
import { ValueReader } from "../contracts/values/value-reader";
import { ValueWriter } from "../contracts/values/value-writer";
import type { CallContext } from "./call-context";

/**
 * The kinds of frame. A frame is its length (4 bytes), its kind (1 byte), the id of the call that it concerns, and a
 * body. Frames go from callee to caller unless noted. The two may be of different releases, so the numbers are fixed.
 */
export const Frame = {
  /** Caller to callee. Body: address, key, method, headers and arguments. */
  call: 1,
  /** Caller to callee: nobody waits for the call any more. With the body `true`, the call still runs. */
  cancel: 2,
  result: 3,
  error: 4,
  /** The callee has not started the call and never will, so the call is safe to send elsewhere. */
  returned: 5,
  /** The actor went away while it had the call, which may have run. */
  lost: 6,
  /**
   * The process is leaving in good order: every call that it has not answered counts as returned. From a caller, and
   * with the id from a call's `instance` header, it says that this instance has ended or fallen asleep.
   */
  goodbye: 7,
  /** The method streams. Items follow, and then a result or an error. */
  stream: 8,
  item: 9,
  /** Caller to callee: the stream may send this many more items. */
  credit: 10,
  /** Caller to callee: a `Probe` that follows the call in search of a deadlock. */
  probe: 11,
  /** The replica is at its limit, and hands the call back unstarted. */
  busy: 12,
  /** A replica has a free slot. With the id of a call, that call goes on but has given up its slot. */
  free: 13,
  /** The callee asks for the next chunk of the call's input. */
  read: 14,
  /** Caller to callee: the answer to `read`, which is a chunk, or `null` at the end, or the error that broke the input. */
  input: 15,
  /** A `CallNote`. The callee sends these only if the caller has asked for them. */
  note: 16,
  /** Caller to callee: the answer to the note `ready`. Body: the milliseconds after which to send the note `underWay`. */
  turn: 17,
} as const;

export type FrameKind = (typeof Frame)[keyof typeof Frame];

/** The body of a `cancel` frame that only aborts the call's signal. The call still runs if it has not begun. */
export const ABORT_ONLY = true;

export const LENGTH_BYTES = 4;

/** How many items a stream may be ahead of its consumer. */
export const STREAM_WINDOW = 16;

/** Whom a call is for. */
export interface Callee extends Partial<UnsettledCall> {
  readonly address: string;
  /** Which member of a family, or which function of a pool; otherwise empty. */
  readonly key: string;
  readonly context?: CallContext;
}

/** Encodes the arguments at once, so that later changes to them do not reach the callee. */
export function callFrame(id: number, callee: Callee, method: string, args: readonly unknown[]): Uint8Array {
  const { address, key, context } = callee;
  const writer = begin(Frame.call, id);
  writer.text(address);
  writer.text(key);
  writer.text(method);
  writer.root(context?.headers, "options");
  writer.root(args, "args", callee.whenSettled && (callee as UnsettledCall));
  return end(writer);
}

export function valueFrame(kind: FrameKind, id: number, value?: unknown): Uint8Array {
  const writer = begin(kind, id);
  writer.root(value, "result");
  return end(writer);
}

/** Whether a frame of this kind goes from a caller to a call that it has made earlier. */
export function isSignal(kind: FrameKind): boolean {
  return (
    kind === Frame.cancel ||
    kind === Frame.credit ||
    kind === Frame.input ||
    kind === Frame.probe ||
    kind === Frame.turn
  );
}

export function kindOf(frame: Uint8Array): number | undefined {
  return frame[LENGTH_BYTES];
}

/** The value that `valueFrame` was given. */
export function valueIn(frame: Uint8Array): unknown {
  const reader = new ValueReader(Buffer.from(frame.buffer, frame.byteOffset, frame.length), LENGTH_BYTES + 1);
  reader.varint();
  return reader.root(undefined);
}

function begin(kind: FrameKind, id: number): ValueWriter {
  const writer = ValueWriter.borrow(CALL_LIMIT, LENGTH_BYTES);
  // `end` fills in the length.
  writer.uint32(0);
  writer.byte(kind);
  writer.varint(id);
  return writer;
}

function end(writer: ValueWriter): Uint8Array {
  writer.patchUint32(0, writer.length - LENGTH_BYTES);
  return writer.release();
}
