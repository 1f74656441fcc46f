import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../base/thrown";
import { programPath } from "../../contracts/programs";
import type { EmitReply, EmitRequest, Emitted } from "./messages";

// Decorator metadata depends on types: an imported name may be a class, an interface, or an enum or alias that stands for
// String. A compiler that sees one file at a time, as swc and oxc do, has to guess, and then TypeORM cannot tell a
// column's type. So TypeScript itself compiles the files that need metadata. It is also plain JavaScript, where the others
// would add a large binary for each platform. It is Troupe's own copy, since the project's would be the project's code.
// It is slow and large, so it runs in a thread, which starts on first use and ends together with esbuild's helper.

let thread: CompilerThread | undefined;

/** Compiles a file with its decorator metadata. Gives `undefined` for a file that is better left to esbuild. */
export function emitWithMetadata(request: Omit<EmitRequest, "id">): Promise<Emitted | undefined> {
  if (!thread || thread.hasEnded) thread = new CompilerThread();
  return thread.emit(request);
}

/** Ends the thread. The next file that needs it starts it again. */
export async function stopTypeScript(): Promise<void> {
  const stopping = thread;
  thread = undefined;
  await stopping?.stop();
}

class CompilerThread {
  hasEnded = false;
  readonly #worker = new Worker(join(dirname(programPath("worker")), "vendor", "typescript.js"), { execArgv: [] });
  readonly #waiting = new Map<number, (reply: EmitReply) => void>();
  #lastId = 0;

  constructor() {
    this.#worker.on("message", (reply: EmitReply) => this.#waiting.get(reply.id)?.(reply));
    this.#worker.on("error", (error) => this.#onEnded(messageOf(error)));
    this.#worker.on("exit", () => this.#onEnded("its thread was ended"));
  }

  async emit(request: Omit<EmitRequest, "id">): Promise<Emitted | undefined> {
    const id = ++this.#lastId;
    this.#worker.ref();
    this.#worker.postMessage({ ...request, id });
    const { emitted, failure } = await new Promise<EmitReply>((resolve) => this.#waiting.set(id, resolve));
    this.#waiting.delete(id);
    if (this.#waiting.size === 0) this.#worker.unref();
    if (failure !== undefined) throw new Error(failure);
    return emitted;
  }

  async stop(): Promise<void> {
    await this.#worker.terminate();
  }

  #onEnded(failure: string): void {
    this.hasEnded = true;
    for (const [id, settle] of this.#waiting) settle({ id, failure });
  }
}
