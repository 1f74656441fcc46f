// What the tracer knows of a program's values. A promise is not told apart from what it resolves to.

/** A value of which nothing is known is `undefined`. */
export type Traced = Value | undefined;

/** `self` is what `this` stands for in the call. A `new` is a call too. */
export type Call = (args: readonly Traced[], self?: Traced) => Traced;

/** An object or, with `call`, a function or a class. */
export class Value {
  readonly members = new Map<string, Traced>();

  constructor(readonly call?: Call) {}

  member(name: string): Traced {
    return this.members.get(name);
  }

  /** The value itself, unless it only stands in for another. */
  actual(): Traced {
    return this;
  }
}

/** Stands in for what another file exports, so that the file is read only if the value is put to use. */
export class ImportedValue extends Value {
  #isLoading = false;

  constructor(private readonly load: () => Traced) {
    super((args, self) => this.actual()?.call?.(args, self?.actual()));
  }

  override member(name: string): Traced {
    return new ImportedValue(() => this.actual()?.member(name));
  }

  override actual(): Traced {
    // Files can re-export each other in a circle.
    if (this.#isLoading) return undefined;
    this.#isLoading = true;
    const value = this.load()?.actual();
    this.#isLoading = false;
    return value;
  }
}

/** The variables of a file or of one call of a function. A block has no scope of its own. */
export class Scope {
  readonly #variables = new Map<string, Traced>();

  constructor(private readonly outer?: Scope) {}

  get(name: string): Traced {
    return this.#variables.has(name) ? this.#variables.get(name) : this.outer?.get(name);
  }

  declare(name: string, value: Traced): void {
    this.#variables.set(name, value);
  }

  /** Every branch of the code is followed, so a value that is known is not given up for one that is not. */
  assign(name: string, value: Traced): void {
    if (this.outer && !this.#variables.has(name)) this.outer.assign(name, value);
    else if (value) this.#variables.set(name, value);
  }
}
