export type { LocalQueue as JobQueue } from "./local/local-queue";
