import { HTTPParser } from "http-parser-js";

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
  /** Whether the server will take another request on the connection. */
  readonly keepsAlive: boolean;
}

/** Reads the bytes of one response. After the status 101, all that follows counts as its body. */
export class ResponseReader {
  /** Set once the head of the final response has been read. Interim responses, such as 103, are passed over. */
  head: ResponseHead | undefined;
  trailers: string[] | undefined;
  isComplete = false;
  readonly #parser = new HTTPParser(HTTPParser.RESPONSE);

  constructor(
    method: string,
    private readonly onBody: (chunk: Buffer) => void,
  ) {
    const parser = this.#parser;
    parser[HTTPParser.kOnHeadersComplete] = ({ statusCode: status, statusMessage, headers, shouldKeepAlive }) => {
      if (this.head) return STOP;
      if (status < 200 && status !== 101) return SKIP_BODY;
      const hasNoBody = method === "HEAD" || status === 204 || status === 304;
      this.head = { status, statusText: statusMessage, headers, keepsAlive: shouldKeepAlive };
      if (status === 101) return STOP;
      return hasNoBody ? SKIP_BODY : READ_BODY;
    };
    parser[HTTPParser.kOnBody] = onBody;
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
    if (this.isComplete) return true;
    const parsedBytes = this.isUpgraded ? 0 : this.#parser.execute(bytes);
    // The parser also complains of what follows a response, and of the size of a write that has ended one.
    if (typeof parsedBytes !== "number") return this.isComplete;
    if (this.isUpgraded) this.onBody(bytes.subarray(parsedBytes));
    return true;
  }

  /** The connection has closed. That completes a response which has neither a length nor chunks, and an upgraded one. */
  end(): void {
    if (this.isUpgraded) this.isComplete = true;
    else if (!this.isComplete) this.#parser.finish();
  }
}
