import { HTTPParser } from "http-parser-js";
import { headerIn } from "../../../contracts/deployments/http";

// Node writes headers as Latin-1. This setting is that of Troupe's own copy of the parser.
HTTPParser.encoding = "latin1";

/** What the parser is to do after a head. */
const READ_BODY = 0;
const SKIP_BODY = 1;
const STOP = 2;

export interface ResponseHead {
  readonly status: number;
  readonly statusText: string;
  readonly headers: string[];
}

interface ResponseListener {
  onHead(head: ResponseHead): void;
  onBody(chunk: Buffer): void;
  /** The server has written more than its `content-length`. */
  onOverrun(): void;
}

/** Reads the bytes of one response. After the status 101, all that follows counts as its body. */
export class ResponseReader {
  /** Set once the head of the final response has been read. Interim responses, such as 103, are passed over. */
  head: ResponseHead | undefined;
  trailers: string[] | undefined;
  isComplete = false;
  #lastChunk: Buffer | undefined;
  readonly #parser = new HTTPParser(HTTPParser.RESPONSE);

  constructor(
    method: string,
    private readonly listener: ResponseListener,
  ) {
    const parser = this.#parser;
    parser[HTTPParser.kOnHeadersComplete] = ({ statusCode: status, statusMessage, headers }) => {
      if (this.head) return STOP;
      if (status < 200 && status !== 101) return SKIP_BODY;
      const hasNoBody = method === "HEAD" || status === 204 || status === 304;
      this.head = { status, statusText: statusMessage, headers };
      listener.onHead(this.head);
      if (status === 101) return STOP;
      return hasNoBody ? SKIP_BODY : READ_BODY;
    };
    parser[HTTPParser.kOnBody] = (chunk) => {
      this.#lastChunk = chunk;
      listener.onBody(chunk);
    };
    parser[HTTPParser.kOnHeaders] = (trailers) => {
      this.trailers = trailers;
    };
    parser[HTTPParser.kOnMessageComplete] = () => {
      this.isComplete = this.head !== undefined && !this.isUpgraded;
    };
  }

  get isUpgraded(): boolean {
    return this.head?.status === 101;
  }

  /** Returns false if the bytes are not HTTP. */
  read(bytes: Buffer): boolean {
    if (this.isComplete) {
      if (bytes.length > 0) this.listener.onOverrun();
      return true;
    }
    this.#lastChunk = undefined;
    const parsedBytes = this.isUpgraded ? 0 : this.#parser.execute(bytes);
    if (this.#hasOverrunIn(bytes)) this.listener.onOverrun();
    // The parser also complains of what follows a response, and of the size of a write that has ended one.
    if (typeof parsedBytes !== "number") return this.isComplete;
    if (this.isUpgraded) this.listener.onBody(bytes.subarray(parsedBytes));
    return true;
  }

  /** Whether the bytes that have just been read go on after a body whose length was declared. */
  #hasOverrunIn(bytes: Buffer): boolean {
    const chunk = this.#lastChunk;
    if (!this.isComplete || !chunk) return false;
    const goesOn = chunk.byteOffset + chunk.length < bytes.byteOffset + bytes.length;
    return goesOn && headerIn(this.head?.headers ?? [], "transfer-encoding") === undefined;
  }

  /** The connection has closed. That completes a response which has neither a length nor chunks, and an upgraded one. */
  end(): void {
    if (this.isUpgraded) this.isComplete = true;
    else if (!this.isComplete) this.#parser.finish();
  }
}
