export interface LogWriter {
  write(chunk: Uint8Array): void;
  close(): void;
}
