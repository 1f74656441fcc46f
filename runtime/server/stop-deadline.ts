/** The time that one stage of the runtime's stop may take. */
export interface StopDeadline {
  readonly limitMs: number;
  /** Tells the user, in a sentence that names the thing and what it lost, that the time ran out. */
  cutShort(sentence: string, options?: { readonly isLogged: boolean }): void;
}
