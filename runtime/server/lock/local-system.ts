import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { connect, createServer } from "node:net";
import { uptime } from "node:os";
import { codeOf } from "../../base/thrown";
import { type HostIdentity, thisHost } from "../../storage/lock/host-identity";

/** What the lock asks of the system that it runs on. Tests stand in for several systems. */
export interface LocalSystem {
  readonly pid: number;
  host(): HostIdentity;
  uptimeMs(): number;
  /** True only if there is surely no such process. */
  hasEnded(pid: number): boolean;
  /**
   * Listens on the socket of a claim until this process ends, if the disk can hold a socket. Returns false if the socket
   * is there already.
   */
  listen(claimNumber: number): Promise<boolean>;
  /** A socket connects only on the system that made it, so `refuses` says nothing about a holder elsewhere. */
  trySocket(claimNumber: number): Promise<"connects" | "refuses" | "absent">;
}

/** The state folder must be the working folder: relative paths keep clear of the length limit on socket paths. */
export const localSystem: LocalSystem = {
  pid: process.pid,
  host: thisHost,
  uptimeMs: () => uptime() * 1000,

  hasEnded(pid) {
    try {
      process.kill(pid, 0);
    } catch (error) {
      return codeOf(error) === "ESRCH";
    }
    return pid === process.pid || isZombie(pid);
  },

  async listen(claimNumber) {
    if (process.platform === "win32") return true;
    const path = `lock/${claimNumber}`;
    try {
      await listen(path);
      return true;
    } catch (error) {
      // Disks that hold no sockets fail in many ways. The lock then goes by the process id and the heartbeat.
      return codeOf(error) !== "EADDRINUSE" || !isSocket(path);
    }
  },

  async trySocket(claimNumber) {
    const path = `lock/${claimNumber}`;
    if (process.platform === "win32" || !isSocket(path)) return "absent";
    const socket = connect(path);
    try {
      await once(socket, "connect");
      return "connects";
    } catch (error) {
      // A full backlog is that of a holder that lives.
      if (codeOf(error) === "EAGAIN") return "connects";
      return codeOf(error) === "ECONNREFUSED" ? "refuses" : "absent";
    } finally {
      socket.destroy();
    }
  },
};

/**
 * Keeps out the other runtimes of this Windows machine, those of the first release included, or returns false if one of
 * them lives. Windows lets only one process listen on a pipe's name.
 */
export async function acquirePipe(stateFolder: string): Promise<boolean> {
  const name = createHash("sha256").update(stateFolder.toLowerCase()).digest("hex").slice(0, 32);
  try {
    await listen(`\\\\.\\pipe\\troupe-lock-${name}`);
    return true;
  } catch (error) {
    if (codeOf(error) === "EADDRINUSE") return false;
    throw error;
  }
}

async function listen(path: string): Promise<void> {
  const server = createServer((socket) => socket.destroy()).listen(path);
  await once(server, "listening");
  server.unref();
}

/** A failed `listen` may leave a plain file behind, which refuses connections just as a dead holder's socket does. */
function isSocket(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isSocket() ?? false;
}

/** In a container, there may be nobody to collect a runtime that has been killed. */
function isZombie(pid: number): boolean {
  try {
    return /^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return false;
  }
}
