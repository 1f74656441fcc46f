// The thread that compiles files with TypeScript. The build makes it, with TypeScript inside, into vendor/typescript.js.
import { parentPort } from "node:worker_threads";
import { messageOf } from "../../base/thrown";
import type { EmitReply, EmitRequest } from "./messages";
import { MetadataEmitter } from "./metadata-emitter";

/** The declarations of JavaScript's own globals, which the build puts here. */
declare const STANDARD_LIBRARY: string;

const emitter = new MetadataEmitter(STANDARD_LIBRARY);

parentPort?.on("message", (request: EmitRequest) => parentPort?.postMessage(replyTo(request)));

function replyTo(request: EmitRequest): EmitReply {
  try {
    return { id: request.id, emitted: emitter.emit(request) };
  } catch (error) {
    return { id: request.id, failure: messageOf(error) };
  }
}
