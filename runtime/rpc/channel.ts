import { ignore } from "../base/deferred";
import { recycle, STANDING_BYTES } from "../base/large-buffers";
import { Queue } from "../base/queue";
import { MAX_UNREAD_BYTES } from "../contracts/limits";
import { type ChannelSocket, type Endpoint, openSocket } from "./endpoint";
import { FrameSplitter } from "./frame-splitter";
import { SpilledBytes } from "./spill-file";

export interface ChannelListener {
  frame(buffer: Buffer, start: number, end: number): void;
  closed(): void;
}

/** A frame whose sender may ask what has become of it, or take it back. The bytes must stay as they are until then. */
export interface TrackedFrame {
  readonly frame: Uint8Array | SpilledBytes;
  /** For the channel alone: the number of the write that carries the frame's start, or why there is no such write. */
  batch: number | "in backlog" | "withdrawn";
}

/** A batch of this size is written before the tick ends, so that the other side can start on it. */
const EARLY_FLUSH_BYTES = 8 * 1024;
/** For the same reason, `gather` lets no more frames than this share a write. */
const MAX_GATHERED_FRAMES = 8;

/**
 * A socket that carries frames, in the order in which they are sent. All the frames of one tick form a batch and share
 * one write. The channel owns the socket.
 *
 * What the socket has been given cannot be taken back or overtaken. So while the socket is congested, tracked frames wait
 * in a backlog, and so does whatever is sent after them. A frame that lies on disk is read only as the socket takes it.
 */
export class Channel {
  static readonly #unflushed: Channel[] = [];

  /** Writes the batches of all channels. This happens at the end of each tick, and is worth doing before long work. */
  static readonly flushAll = (): void => {
    while (Channel.#unflushed.length > 0) {
      const channel = Channel.#unflushed.pop() as Channel;
      channel.#flushScheduled = false;
      channel.flush();
    }
  };

  readonly #socket: ChannelSocket;
  /**
   * Whether this end stops reading while the other end is behind with its own reading. Only the end that answers calls
   * does so. If both did, each could wait for the other for ever.
   */
  readonly #mayPause: boolean;
  #batch: Uint8Array[] = [];
  #batchBytes = 0;
  #flushScheduled = false;
  /** How many batches have been handed to the system. A frame of a later batch has surely not arrived. */
  #batchesWritten = 0;
  /** Set while the socket connects, and from when its buffer is full until it has drained. */
  #isCongested: boolean;
  /** The frames that wait behind the batch. */
  readonly #backlog = new Queue<TrackedFrame>();
  /** How many frames have been withdrawn from the backlog since it was last swept. */
  #withdrawals = 0;
  /** The rest of a frame from disk whose start has been written. It goes before the batch. */
  #unwrittenPieces: Iterator<Uint8Array, void> | undefined;

  constructor(endpoint: Endpoint, listener: ChannelListener) {
    const splitter = new FrameSplitter((buffer, start, end) => listener.frame(buffer, start, end));
    const guarded = (read: () => void): true => {
      try {
        read();
      } catch (error) {
        // After a frame that cannot be read, nothing that follows can be trusted.
        this.#socket.destroy(error as Error);
      }
      return true;
    };
    const onread = { buffer: () => splitter.space(), callback: (size: number) => guarded(() => splitter.filled(size)) };
    this.#mayPause = "accepted" in endpoint;
    this.#socket = openSocket(endpoint, onread)
      .on("data", (chunk: Buffer) => guarded(() => splitter.push(chunk)))
      .on("connect", () => this.#resumeWriting())
      .on("drain", () => {
        if (this.#socket.isPaused()) this.#socket.resume();
        this.#resumeWriting();
      })
      .on("error", ignore)
      .on("close", () => listener.closed());
    this.#isCongested = this.#socket.connecting === true;
  }

  /** `isSpent` says that the frame will not be sent again, so that its memory can be reused once it is written. */
  send(frame: Uint8Array, isSpent = false): void {
    if (this.#backlog.length > 0) this.#backlog.push({ frame, batch: "in backlog" });
    else this.sendAhead(frame, isSpent);
  }

  sendTracked(tracked: TrackedFrame): void {
    if (!this.#isCongested && !(tracked.frame instanceof SpilledBytes)) return this.#start(tracked);
    tracked.batch = "in backlog";
    this.#backlog.push(tracked);
    this.#writeBacklog();
  }

  /** Sends a frame that may overtake the backlog. */
  sendAhead(frame: Uint8Array, isSpent = false): void {
    // A large frame gets a write of its own, since joining it to a batch would copy it.
    if (frame.length > STANDING_BYTES && this.#socket.writable && this.#mayWriteBatch()) {
      this.flush();
      return this.#write(frame, isSpent ? () => recycle(frame) : undefined);
    }
    this.#batch.push(frame);
    this.#batchBytes += frame.length;
    if (this.#batchBytes >= EARLY_FLUSH_BYTES) return this.flush();
    if (this.#flushScheduled) return;
    this.#flushScheduled = true;
    Channel.#unflushed.push(this);
    if (Channel.#unflushed.length === 1) process.nextTick(Channel.flushAll);
  }

  /** Takes a frame back for good if none of it has been written, and says whether it has done so. */
  withdraw(tracked: TrackedFrame): boolean {
    if (this.isInBacklog(tracked)) {
      // Finding the frame in a long backlog would be slow, so it stays there until its turn or the next sweep.
      tracked.batch = "withdrawn";
      if (++this.#withdrawals * 2 > this.#backlog.length) this.#sweepBacklog();
      return true;
    }
    const index = this.#batch.indexOf(tracked.frame as Uint8Array);
    if (index < 0) return false;
    this.#batch.splice(index, 1);
    this.#batchBytes -= tracked.frame.length;
    tracked.batch = "withdrawn";
    return true;
  }

  isInBacklog({ batch }: TrackedFrame): boolean {
    return batch === "in backlog";
  }

  mayHaveArrived({ batch }: TrackedFrame): boolean {
    return typeof batch === "number" && batch < this.#batchesWritten;
  }

  /**
   * Lets the next frame share its write with those of later ticks, up to the end of this turn of the event loop. This is
   * for frames that each come from an event of their own, in a process that does no long work between events.
   */
  gather(): void {
    if (this.#batch.length >= MAX_GATHERED_FRAMES) this.flush();
    if (this.#flushScheduled) return;
    this.#flushScheduled = true;
    setImmediate(() => {
      this.#flushScheduled = false;
      this.flush();
    });
  }

  flush(): void {
    if (this.#batchBytes === 0 || !this.#mayWriteBatch()) return;
    const batch = this.#batch;
    this.#batch = [];
    this.#batchBytes = 0;
    if (this.#socket.writable) this.#write(joined(batch));
  }

  /** Sets whether the socket keeps the process alive. */
  hold(isHeld: boolean): void {
    if (isHeld) this.#socket.ref?.();
    else this.#socket.unref?.();
  }

  /** Closes once the batch has been written. This is for an end that only answers calls, and so has no backlog. */
  end(): void {
    this.flush();
    this.#socket.destroySoon?.();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  #mayWriteBatch(): boolean {
    return !this.#socket.connecting && !this.#unwrittenPieces;
  }

  /** Lets go of the withdrawn frames, which would otherwise pile up behind a callee that has stopped reading. */
  #sweepBacklog(): void {
    this.#withdrawals = 0;
    for (const tracked of this.#backlog.drain()) if (tracked.batch !== "withdrawn") this.#backlog.push(tracked);
  }

  #resumeWriting(): void {
    this.#isCongested = false;
    this.flush();
    this.#writeBacklog();
  }

  /** Writes until the socket is congested. */
  #writeBacklog(): void {
    while (!this.#isCongested && this.#socket.writable) {
      if (this.#unwrittenPieces) {
        this.#writePiece(this.#unwrittenPieces);
      } else {
        const next = this.#backlog.shift();
        if (!next) return;
        if (next.batch !== "withdrawn") this.#start(next);
      }
    }
  }

  #start(tracked: TrackedFrame): void {
    const { frame } = tracked;
    if (frame instanceof SpilledBytes) {
      this.flush();
      tracked.batch = this.#batchesWritten;
      this.#unwrittenPieces = frame.readInPieces();
    } else {
      tracked.batch = this.#batchesWritten;
      this.sendAhead(frame);
    }
  }

  #writePiece(pieces: Iterator<Uint8Array, void>): void {
    try {
      const piece = pieces.next().value;
      if (piece) return this.#write(piece);
      this.#unwrittenPieces = undefined;
      this.flush();
    } catch (error) {
      // The disk has failed in the middle of a frame, so no other frame can follow.
      this.#socket.destroy(error as Error);
    }
  }

  #write(bytes: Uint8Array, written?: () => void): void {
    const socket = this.#socket;
    const hasRoom = socket.write(bytes, written);
    if (!socket.errored) this.#batchesWritten++;
    // `write` may ask for a pause even though the system has taken all of the bytes at once.
    if (hasRoom || socket.writableLength === 0) return;
    this.#isCongested = true;
    if (this.#mayPause && socket.writableLength > MAX_UNREAD_BYTES) socket.pause();
  }
}

/** Frames made one after another lie side by side in the writer's slab, and can then be joined without a copy. */
function joined(frames: Uint8Array[]): Uint8Array {
  const first = frames[0] as Uint8Array;
  if (frames.length === 1) return first;
  const memory = first.buffer;
  let end = first.byteOffset;
  for (const frame of frames) {
    if (frame.byteOffset !== end || frame.buffer !== memory) return Buffer.concat(frames);
    end += frame.length;
  }
  return new Uint8Array(memory, first.byteOffset, end - first.byteOffset);
}
