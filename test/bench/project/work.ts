export class Echo {
  echo(value: unknown) {
    return value;
  }

  length(array: Float64Array) {
    return array.length;
  }
}

export class Tally {
  state = { total: 0 };

  add(n: number) {
    return (this.state.total += n);
  }
}

export function echo(value: unknown) {
  return value;
}

export function withTotals(rows: { price: number; quantity: number; total?: number }[]) {
  for (const row of rows) row.total = row.price * row.quantity;
  return rows;
}

export function forever() {
  return new Promise(() => setInterval(() => {}, 1000));
}
