import { troupeError } from "../../contracts/errors/errors";
import { type HostIdentity, isSameHost, thisHost } from "./host-identity";
import { type Holder, LockFolder } from "./lock-folder";

/** How long the heartbeat of a holder on another host must have been silent before the lock may be taken. */
export const TAKEOVER_MS = 30_000;
/** A starting runtime writes this line to its launcher now and then, for as long as it is busy taking the lock over. */
export const TAKING_OVER_LINE = "troupe: taking over\n";

/** A silence that is shorter than this is not worth a mention. */
const ORDINARY_SILENCE_MS = 5000;

/** Throws `WORKSPACE_IN_USE` if a runtime on another host holds the state folder. This takes and starts nothing. */
export function refuseIfHeldElsewhere(stateFolder: string): void {
  const folder = new LockFolder(stateFolder);
  const claim = folder.latest();
  const holder = claim?.holder;
  if (!holder || holder.isReleased || isSameHost(holder.host, thisHost()) || folder.isCopied(holder)) return;
  const silenceMs = folder.silenceMs(claim) ?? 0;
  if (silenceMs < TAKEOVER_MS) throw workspaceInUse(folder, holder, thisHost(), silenceMs);
}

export function workspaceInUse(folder: LockFolder, holder: Holder, here: HostIdentity, silenceMs: number): Error {
  const path = holder.stateFolder === folder.stateFolder ? "" : `, which knows it as ${holder.stateFolder}`;
  const fact = `${folder.stateFolder} is in use by the Troupe runtime on ${describeHolder(holder, here)}${path}.`;
  const silentS = Math.floor(silenceMs / 1000);
  const limitS = TAKEOVER_MS / 1000;
  const advice =
    silenceMs < ORDINARY_SILENCE_MS
      ? `Work there, or run "troupe stop" there first. If that runtime is gone, try again in ${limitS} s.`
      : `That runtime has been silent for ${silentS} s. Try again in ${limitS - silentS} s, which takes over if it stays silent.`;
  return troupeError("WORKSPACE_IN_USE", `${fact} ${advice}`);
}

/** As in `host "login-2" (process 4711)`. */
export function describeHolder({ host, pid }: Holder, here: HostIdentity): string {
  const isNamesake = host.name === here.name && !isSameHost(host, here);
  const note = isNamesake ? ", in another system or container of that name" : "";
  return `host "${host.name}" (process ${pid}${note})`;
}
