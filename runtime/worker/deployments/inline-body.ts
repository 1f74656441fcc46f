const UTF8 = new TextDecoder();
const FIRST_BYTE_OF_BOM = 0xef;

/** What Node's `fetch` keeps of a request. */
interface RequestState {
  body: unknown;
}

/**
 * A body that has arrived with its request, in the form in which Node's `fetch` keeps one.
 *
 * A `Request` normally wraps its body in a web stream, and making and reading that stream is over a third of what a
 * small POST costs a replica. Most handlers only call `text()` or `json()`, so here the stream is made when something
 * asks for it. Node's own code asks in the same way, so `clone()`, `bodyUsed` and `fetch(request)` work as usual.
 */
class InlineBody {
  readonly length: number;
  #stream: ReadableStream | undefined;
  #isTaken = false;

  constructor(readonly source: Uint8Array) {
    this.length = source.length;
  }

  get stream(): ReadableStream {
    if (this.#stream) return this.#stream;
    const ordinary = new Request("http://localhost/", { method: "POST", body: this.source });
    // Reading leaves the stream locked and disturbed, as that of a used body is.
    if (this.#isTaken) void ordinary.arrayBuffer();
    this.#stream = ordinary.body as ReadableStream;
    return this.#stream;
  }

  /** `clone()` splits the stream, and puts one half back. */
  set stream(stream: ReadableStream) {
    this.#stream = stream;
  }

  /** Uses the body up. Gives nothing if it has been used, or has a stream by now, or is better left to Node. */
  take(): Uint8Array | undefined {
    if (this.#isTaken || this.#stream) return undefined;
    // Versions of Node differ in how many byte order marks they strip.
    if (this.source[0] === FIRST_BYTE_OF_BOM) return undefined;
    this.#isTaken = true;
    return this.source;
  }
}

/**
 * Lets the requests of a subclass of `Request` have inline bodies, and gives the function that adds one to a request
 * that has no body. Gives nothing where Node keeps a request's state in a private field, as it does from version 24 on.
 */
export function allowInlineBodies(prototype: Request): ((request: Request, bytes: Uint8Array) => void) | undefined {
  const stateKey = findStateKey();
  if (!stateKey) return undefined;
  const stateOf = (request: Request): RequestState => Reflect.get(request, stateKey) as RequestState;
  const readers = {
    text: (bytes: Uint8Array): string => UTF8.decode(bytes),
    json: (bytes: Uint8Array): unknown => JSON.parse(UTF8.decode(bytes)),
    arrayBuffer: (bytes: Uint8Array): ArrayBuffer => new Uint8Array(bytes).buffer,
  };
  for (const [name, read] of Object.entries(readers)) {
    const readStream = Reflect.get(prototype, name) as (this: Request) => Promise<unknown>;
    async function readBody(this: Request): Promise<unknown> {
      const { body } = stateOf(this);
      const bytes = body instanceof InlineBody ? body.take() : undefined;
      return bytes ? read(bytes) : await readStream.call(this);
    }
    Object.defineProperty(prototype, name, { value: readBody, writable: true, configurable: true });
  }
  return (request, bytes) => {
    stateOf(request).body = new InlineBody(bytes);
  };
}

/** The key under which a request has its state, if that state holds a body in exactly the form of an `InlineBody`. */
function findStateKey(): symbol | undefined {
  const sample = new Request("http://localhost/", { method: "POST", body: new Uint8Array(1) });
  return Object.getOwnPropertySymbols(sample).find((key) => {
    const state = Reflect.get(sample, key) as Partial<RequestState> | undefined;
    const fields = Object.keys(state?.body ?? {});
    return fields.sort().join() === "length,source,stream";
  });
}
