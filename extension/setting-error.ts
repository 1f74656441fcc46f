import { TroupeError } from "../runtime/contracts/errors/errors";

/** A failure that the user can mend by changing one of the editor's settings. */
export class SettingError extends TroupeError {
  /** A `TroupeError` is recognised by its code, which this class shares with other errors. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return value instanceof TroupeError && "setting" in value;
  }

  constructor(
    readonly setting: string,
    message: string,
  ) {
    super("RUNTIME_UNAVAILABLE", message);
  }
}
