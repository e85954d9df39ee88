// Times and durations are whole nanoseconds, as in Go.
import {
  HOUR,
  isInt64,
  MILLISECOND,
  MINUTE,
  parseDigits,
  parseGoDuration,
  SECOND,
} from '../../util/duration.ts';

const SPELLED_UNITS: [RegExp, bigint][] = [
  [/^(?:ns$|nano)/i, 1n],
  [/^(?:[u\u00b5]s$|micro)/i, 1000n],
  [/^(?:ms$|milli)/i, MILLISECOND],
  [/^(?:s$|sec)/i, SECOND],
  [/^(?:m$|min)/i, MINUTE],
  [/^(?:hr?$|hour)/i, HOUR],
  [/^(?:d$|day)/i, 24n * HOUR],
  [/^(?:wk?$|week)/i, 168n * HOUR],
];

/** The `duration` format: Go's syntax, or else any text with a number and a unit in it, as in `3 days`. */
export function parseDuration(text: string): bigint | undefined {
  let total = parseGoDuration(text);
  if (total !== undefined) return total;
  for (const [, digits = '', name = ''] of text.matchAll(/(\d+)[\t\n\f\r ]*([A-Za-z\u00b5]*)/g)) {
    if (name === '') continue;
    const count = parseDigits(digits);
    if (!isInt64(count)) return undefined;
    const unit = SPELLED_UNITS.find(([spelling]) => spelling.test(name))?.[1];
    if (unit !== undefined) total = BigInt.asIntN(64, (total ?? 0n) + count * unit);
  }
  return total;
}

export function parseDate(text: string): bigint | undefined {
  if (!/^\d{4}-\d\d-\d\d$/.test(text)) return undefined;
  const date = new Date(text);
  // Date rolls 30 February over into March.
  return date.getUTCDate() === Number(text.slice(8)) ? BigInt(date.getTime()) * MILLISECOND : undefined;
}

/** Go's parser for RFC 3339, with the offset in minutes east of UTC. */
export function parseDateTime(text: string): { nanos: bigint; offset: number } | undefined {
  const match = /^(.{10})T(\d\d?):([0-5]\d):([0-5]\d)(?:[.,](\d+))?(?:Z|([+-])(\d\d):(\d\d))$/.exec(text);
  if (!match) return undefined;
  const [, date = '', hour, minute, second, fraction = '', sign, zoneHour = 0, zoneMinute = 0] = match;
  const midnight = parseDate(date);
  if (midnight === undefined || Number(hour) > 23 || Number(zoneHour) > 24 || Number(zoneMinute) > 60) {
    return undefined;
  }
  const offset = (sign === '-' ? -1 : 1) * (Number(zoneHour) * 60 + Number(zoneMinute));
  const seconds = (Number(hour) * 60 + Number(minute) - offset) * 60 + Number(second);
  return { nanos: midnight + BigInt(seconds) * SECOND + BigInt(fraction.slice(0, 9).padEnd(9, '0')), offset };
}

/** The `date-time` format is looser than the parser: any case, any fraction mark, any offset, anything after a second T. */
export function isDateTime(text: string): boolean {
  const [date = '', time = ''] = text.toLowerCase().split('t', 2);
  return (
    parseDate(date) !== undefined &&
    /^(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:[^\n]\d+)?(?:z|[+-]\d\d:\d\d)$/u.test(time)
  );
}
