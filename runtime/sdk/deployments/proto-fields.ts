import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";

/** Writes the fields of one protobuf message. As in proto3, a scalar that has its default value is left out. */
export class FieldWriter {
  readonly #writer = new BinaryWriter();

  /** An enum. The index of a name in `names` is its number. */
  enumValue(field: number, names: readonly (string | undefined)[], name: string): this {
    const number = names.indexOf(name);
    if (number < 0) throw troupeError("INVALID_ARGUMENT", `"${name}" is none of ${names.filter(Boolean).join(", ")}.`);
    if (number > 0) this.#writer.tag(field, WireType.Varint).int32(number);
    return this;
  }

  text(field: number, text: string): this {
    if (text) this.#writer.tag(field, WireType.LengthDelimited).string(text);
    return this;
  }

  double(field: number, value: number): this {
    if (!Object.is(value, 0)) this.#writer.tag(field, WireType.Bit64).double(value);
    return this;
  }

  message(field: number, bytes: Uint8Array): this {
    this.#writer.tag(field, WireType.LengthDelimited).bytes(bytes);
    return this;
  }

  finish(): Uint8Array {
    return this.#writer.finish();
  }
}

/**
 * Reads the fields of one protobuf message. As in proto3, a missing scalar has its default value, and the last of
 * several values counts. A field that is unknown, or that has another wire type than expected, is ignored.
 */
export class FieldReader {
  readonly #fields: { field: number; type: WireType; value: number | Uint8Array }[] = [];

  constructor(bytes: Uint8Array) {
    const reader = new BinaryReader(bytes);
    refuseIfMalformed(() => {
      while (reader.pos < reader.len) {
        const [field, type] = reader.tag();
        if (type === WireType.Varint) this.#fields.push({ field, type, value: reader.int32() });
        else if (type === WireType.Bit64) this.#fields.push({ field, type, value: reader.double() });
        else if (type === WireType.LengthDelimited) this.#fields.push({ field, type, value: reader.bytes() });
        else reader.skip(type, field);
      }
    });
  }

  enumValue<Name extends string>(field: number, names: readonly (Name | undefined)[]): Name {
    const number = (this.#values(field, WireType.Varint).at(-1) ?? 0) as number;
    const name = names[number];
    if (name === undefined) {
      throw troupeError(
        "INVALID_ARGUMENT",
        `These bytes are not a status: field ${field} has the unknown value ${number}.`,
      );
    }
    return name;
  }

  text(field: number): string {
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
    // Every value is decoded, because invalid UTF-8 in any of them makes the message invalid.
    const texts = refuseIfMalformed(() => this.repeated(field).map((bytes) => decoder.decode(bytes)));
    return texts.at(-1) ?? "";
  }

  double(field: number): number {
    return (this.#values(field, WireType.Bit64).at(-1) ?? 0) as number;
  }

  /** Protobuf merges a nested message that occurs several times, and joining the bytes has that effect. */
  message(field: number): Uint8Array {
    return Buffer.concat(this.repeated(field));
  }

  repeated(field: number): Uint8Array[] {
    return this.#values(field, WireType.LengthDelimited) as Uint8Array[];
  }

  #values(field: number, type: WireType): (number | Uint8Array)[] {
    return this.#fields.filter((entry) => entry.field === field && entry.type === type).map(({ value }) => value);
  }
}

function refuseIfMalformed<T>(read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw troupeError("INVALID_ARGUMENT", `These bytes are not a status: ${messageOf(cause)}.`, { cause });
  }
}
