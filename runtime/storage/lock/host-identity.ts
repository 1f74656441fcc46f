import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";

/**
 * Tells apart the hosts that may share a state folder. A name is not enough: containers may share one, and so do Windows
 * and the WSL inside it. Only Linux has the facts after `platform`, which are empty elsewhere.
 */
export interface HostIdentity {
  readonly name: string;
  readonly platform: string;
  /** Stays the same across reboots. */
  readonly machineId: string;
  readonly bootId: string;
  readonly networkNamespace: string;
  readonly pidNamespace: string;
}

let fixedFacts: Omit<HostIdentity, "name"> | undefined;

/** The name is read anew each time, because a laptop's may change whenever it joins a network. */
export function thisHost(): HostIdentity {
  fixedFacts ??= {
    platform: process.platform,
    machineId: linuxFact(readFileSync, "/etc/machine-id"),
    bootId: linuxFact(readFileSync, "/proc/sys/kernel/random/boot_id"),
    networkNamespace: linuxFact(readlinkSync, "/proc/self/ns/net"),
    pidNamespace: linuxFact(readlinkSync, "/proc/self/ns/pid"),
  };
  return { name: hostname(), ...fixedFacts };
}

/** Whether both have one name and run on one kernel, though perhaps in different containers. */
export function isSameSystem(one: HostIdentity, other: HostIdentity): boolean {
  return one.name === other.name && one.platform === other.platform && one.bootId === other.bootId;
}

/** Whether a port of 127.0.0.1 means the same to both, so that a client of one can reach a runtime of the other. */
export function isSameHost(one: HostIdentity, other: HostIdentity): boolean {
  return isSameSystem(one, other) && one.networkNamespace === other.networkNamespace;
}

/** Whether both seem to be one machine, before and after a reboot. Two clones of a machine seem so too. */
export function isOtherBoot(one: HostIdentity, other: HostIdentity): boolean {
  return one.name === other.name && one.machineId === other.machineId && one.bootId !== other.bootId;
}

function linuxFact(read: (path: string, encoding: "utf8") => string, path: string): string {
  try {
    return process.platform === "linux" ? read(path, "utf8").trim() : "";
  } catch {
    // A small container has no machine id, and a sandbox may hide /proc.
    return "";
  }
}
