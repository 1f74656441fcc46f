import { connect, type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";
import type { Duplex } from "node:stream";

/** Where a channel gets its socket: a path to connect to, a file descriptor, or a socket that is already open. */
export type Endpoint = { path: string } | { fd: number } | { accepted: Socket } | { stream: Duplex };

/** The members of a socket are optional, because the pipe to a worker on a cluster is a plain stream. */
export type ChannelSocket = Duplex & Partial<Pick<Socket, "connecting" | "ref" | "unref" | "destroySoon">>;

export function openSocket(endpoint: Endpoint, onread: OnReadOpts): ChannelSocket {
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
