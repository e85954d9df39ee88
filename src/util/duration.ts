// Durations are whole nanoseconds, as in Go.

export const SECOND = 1_000_000_000n;
export const MILLISECOND = 1_000_000n;
export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;

const GO_UNITS = new Map([
  ['ns', 1n],
  ['us', 1000n],
  ['\u00b5s', 1000n],
  ['\u03bcs', 1000n],
  ['ms', MILLISECOND],
  ['s', SECOND],
  ['m', MINUTE],
  ['h', HOUR],
]);

export function isInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

/** Reads decimal digits. Anything past 64 bits comes back as 2^64, so that a long run costs nothing. */
export function parseDigits(digits: string): bigint {
  const significant = digits.replace(/^0+/, '');
  return significant.length > 20 ? 1n << 64n : BigInt(significant);
}

/** Go's `time.ParseDuration`, as in `1h30m` or `-1.5s`. */
export function parseGoDuration(text: string, units = GO_UNITS): bigint | undefined {
  const unsigned = text.replace(/^[-+]/, '');
  if (unsigned === '0') return 0n;
  const term = /(\d*)(?:\.(\d*))?([^\d.]*)/y;
  let total = 0n;
  do {
    const [, whole = '', fraction = '', name = ''] = term.exec(unsigned) ?? [];
    const unit = units.get(name);
    if (unit === undefined || whole + fraction === '') return undefined;
    const digits = fraction.slice(0, 18);
    total +=
      parseDigits(whole) * unit + BigInt(Math.trunc(Number(digits) * (Number(unit) / 10 ** digits.length)));
  } while (term.lastIndex < unsigned.length);
  if (text.startsWith('-')) total = -total;
  return isInt64(total) ? total : undefined;
}

const UNITS_WITH_DAYS = new Map([...GO_UNITS, ['d', 24n * HOUR]]);

/** The milliseconds of a duration in a flag: Go's syntax, and days, as in `90s`, `1h30m` or `7d`. */
export function parseMilliseconds(text: string): number | undefined {
  const nanoseconds = parseGoDuration(text, UNITS_WITH_DAYS);
  return nanoseconds === undefined ? undefined : Number(nanoseconds / MILLISECOND);
}
