import { existsSync } from "node:fs";
import { join } from "node:path";
import { installCopyIn, relocatePrograms } from "../contracts/programs";

/** The runtime looks at its install more often than this. */
const WAIT_MS = 5000;
const POLL_MS = 50;

/**
 * Has this worker or job runner load Troupe's late files from the runtime's copy of them, once there is one. The runtime
 * makes that copy when its install has been removed or replaced; see `server/install.ts`.
 */
export function followInstall(stateFolder: string): void {
  relocatePrograms((name) => {
    const places = [join(installCopyIn(stateFolder), name), join(__dirname, name)];
    // The runtime may not have noticed the loss yet. These files are loaded synchronously, so the wait cannot yield.
    for (let waitedMs = 0; waitedMs < WAIT_MS; waitedMs += POLL_MS) {
      const path = places.find((place) => existsSync(place));
      if (path) return path;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
    }
    return undefined;
  });
}
