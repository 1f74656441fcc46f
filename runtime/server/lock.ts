import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { linkSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer, type Server } from "node:net";
import { codeOf } from "../base/thrown";

/**
 * Takes the workspace's lock for the rest of this process's life, or returns false if a live runtime has it. The lock is a
 * listening socket, so the system releases it however the process ends. The state folder must be the working folder:
 * relative paths keep clear of the length limit on socket paths.
 *
 * Schemes that remove a dead holder's lock in order to take it let two racers both win. Here each new holder instead
 * links its socket to the next higher number, and only one link to a name can succeed.
 */
export async function acquireLock(stateFolder: string): Promise<boolean> {
  if (process.platform === "win32") return acquirePipe(stateFolder);
  mkdirSync("lock", { recursive: true, mode: 0o700 });
  const own = `lock/new-${randomBytes(6).toString("hex")}`;
  const server = await listen(own);
  try {
    for (;;) {
      const highest = Math.max(0, ...lockNumbers());
      if (highest > 0 && (await isHeld(`lock/${highest}`))) {
        server.close();
        return false;
      }
      if (!tryLink(own, `lock/${highest + 1}`)) continue;
      // A slow racer can link to a low number that a later holder has removed meanwhile. The highest number is never
      // removed, so the racer sees here that it has lost.
      const numbers = lockNumbers();
      if (Math.max(...numbers) !== highest + 1) continue;
      for (const number of numbers) if (number <= highest) rmSync(`lock/${number}`, { force: true });
      return true;
    }
  } finally {
    rmSync(own, { force: true });
  }
}

/** Windows lets only one process listen on a pipe's name. */
async function acquirePipe(stateFolder: string): Promise<boolean> {
  const name = createHash("sha256").update(stateFolder.toLowerCase()).digest("hex").slice(0, 32);
  try {
    await listen(`\\\\.\\pipe\\troupe-lock-${name}`);
    return true;
  } catch (error) {
    if (codeOf(error) === "EADDRINUSE") return false;
    throw error;
  }
}

async function listen(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen(path);
  await once(server, "listening");
  return server.unref();
}

function lockNumbers(): number[] {
  return readdirSync("lock").map(Number).filter(Number.isInteger);
}

async function isHeld(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    // Any other failure, such as a full backlog, comes from a holder that lives.
    return !["ECONNREFUSED", "ENOENT", "ENOTSOCK"].includes(codeOf(error) ?? "");
  } finally {
    socket.destroy();
  }
}

function tryLink(existing: string, name: string): boolean {
  try {
    linkSync(existing, name);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    throw error;
  }
}
