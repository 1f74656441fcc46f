import { connect, type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";
import type { Duplex } from "node:stream";
import { ignore } from "../base/deferred";
import { recycle, STANDING_BYTES } from "../base/large-buffers";
import { Queue } from "../base/queue";
import { MAX_UNREAD_BYTES } from "../contracts/limits";
import { FrameSplitter } from "./frame-splitter";
import { SpilledBytes } from "./spill-file";
import { type KeptBytes, UNCOUNTED_BYTES } from "./waiting-bytes";

/** Where a channel gets its socket: a path to connect to, a file descriptor, or a socket that is already open. */
export type Endpoint = { path: string } | { fd: number } | { accepted: Socket } | { stream: Duplex };

/** The members of a socket are optional, because the pipe to a worker on a cluster is a plain stream. */
type ChannelSocket = Duplex & Partial<Pick<Socket, "connecting" | "ref" | "unref" | "destroySoon">>;

export interface ChannelListener {
  frame(buffer: Buffer, start: number, end: number): void;
  closed(): void;
}

/** A batch of this size is written before the tick ends, so that the other side can start on it. */
const EARLY_FLUSH_BYTES = 8 * 1024;
/** For the same reason, `gather` lets no more frames than this share a write. */
const MAX_GATHERED_FRAMES = 8;

/**
 * A socket that carries frames, in the order in which they are sent. All the frames of one tick form a batch and share
 * one write. The channel owns the socket.
 *
 * A frame that lies on disk is read only as fast as the socket takes it, and the frames behind it wait in a backlog.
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

  /** How many batches have been handed to the system. A frame of a later batch has surely not arrived. */
  batchesWritten = 0;

  readonly #socket: ChannelSocket;
  /**
   * Whether this end stops reading while the other end is behind with its own reading. Only the end that answers calls
   * does so. If both did, each could wait for the other for ever.
   */
  readonly #mayPause: boolean;
  #batch: Uint8Array[] = [];
  #batchBytes = 0;
  #flushScheduled = false;
  /** The pieces of each frame that waits behind the batch. Absent when none does. */
  #backlog: Queue<Iterator<Uint8Array, void>> | undefined;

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
    this.#socket = open(endpoint, onread)
      .on("data", (chunk: Buffer) => guarded(() => splitter.push(chunk)))
      .on("connect", () => {
        this.flush();
        this.#writeBacklog();
      })
      .on("drain", () => {
        if (this.#socket.isPaused()) this.#socket.resume();
        this.#writeBacklog();
      })
      .on("error", ignore)
      .on("close", () => listener.closed());
  }

  /** `isSpent` says that the frame will not be sent again, so that its memory can be reused once it is written. */
  send(frame: KeptBytes, isSpent = false): void {
    if (this.#backlog || frame instanceof SpilledBytes) return this.#addToBacklog(frame);
    // A large frame gets a write of its own, since joining it to a batch would copy it.
    if (frame.length > STANDING_BYTES && this.#socket.writable) {
      if (this.#socket.connecting) return this.#addToBacklog(frame);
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
    const socket = this.#socket;
    if (this.#batchBytes === 0 || socket.connecting) return;
    const batch = this.#batch;
    this.#batch = [];
    this.#batchBytes = 0;
    if (socket.writable) this.#write(joined(batch));
  }

  /** Sets whether the socket keeps the process alive. */
  hold(isHeld: boolean): void {
    if (isHeld) this.#socket.ref?.();
    else this.#socket.unref?.();
  }

  /** Closes once everything that was sent has been written. */
  end(): void {
    this.flush();
    this.#socket.destroySoon?.();
  }

  destroy(): void {
    this.#socket.destroy();
  }

  #addToBacklog(frame: KeptBytes): void {
    this.flush();
    this.#backlog ??= new Queue();
    this.#backlog.push(piecesOf(frame));
    this.#writeBacklog();
  }

  /** Writes until the socket's buffer is full. The socket's `drain` event then calls this again. */
  #writeBacklog(): void {
    const socket = this.#socket;
    const backlog = this.#backlog;
    if (!backlog || socket.connecting) return;
    socket.cork();
    try {
      while (backlog.length > 0 && socket.writable && !socket.writableNeedDrain) {
        const piece = backlog.peek()?.next().value;
        if (piece) this.#write(piece);
        else backlog.shift();
      }
    } catch (error) {
      // The disk has failed in the middle of a frame, so no other frame can follow.
      socket.destroy(error as Error);
    }
    socket.uncork();
    if (backlog.length === 0) this.#backlog = undefined;
  }

  #write(bytes: Uint8Array, written?: () => void): void {
    this.#socket.write(bytes, written);
    if (!this.#socket.errored) this.batchesWritten++;
    if (this.#mayPause && this.#socket.writableLength > MAX_UNREAD_BYTES) this.#socket.pause();
  }
}

function open(endpoint: Endpoint, onread: OnReadOpts): ChannelSocket {
  if ("path" in endpoint) return connect({ path: endpoint.path, onread });
  if ("fd" in endpoint) return new Socket({ fd: endpoint.fd, onread } as SocketConstructorOpts);
  if ("stream" in endpoint) return endpoint.stream;

  // `onread` lets a socket read straight into the splitter's buffer.
  // A server cannot ask for `onread` on the sockets that it accepts, so the system handle moves to a socket that can.
  // Should a later Node keep its handle elsewhere, ordinary data events do the same work more slowly.
  const accepted = endpoint.accepted as Socket & { _handle?: object | null };
  const handle = accepted._handle;
  if (!handle) return accepted.resume();
  accepted._handle = null;
  accepted.destroy();
  return new Socket({ handle, onread, readable: true, writable: true } as SocketConstructorOpts);
}

function piecesOf(frame: KeptBytes): Iterator<Uint8Array, void> {
  if (frame instanceof SpilledBytes) return frame.readInPieces();
  // The smallest frames are copied, so that they do not keep their slabs in memory.
  return [frame.length <= UNCOUNTED_BYTES ? Buffer.from(frame) : frame].values();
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
