/** Asks the TypeScript thread to compile one file. */
export interface EmitRequest {
  readonly id: number;
  /** The requests of one build share what has been read from the disk. */
  readonly build: number;
  /** The file that the build began with. It leads to most of the others, so one program usually serves for all. */
  readonly entry: string;
  readonly file: string;
  readonly text: string;
  readonly tsconfig: string;
}

export interface Emitted {
  /** JavaScript, with JSX if the source has any. */
  readonly code: string;
  readonly sourceMap: string;
  /** The text of the project's files that were newly read for their types, by path. */
  readonly typeSources: ReadonlyMap<string, string>;
}

/** `emitted` is missing for a file that needs no metadata. */
export interface EmitReply {
  readonly id: number;
  readonly emitted?: Emitted | undefined;
  readonly failure?: string;
}
