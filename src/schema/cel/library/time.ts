import { HOUR, MILLISECOND, MINUTE, parseGoDuration, SECOND } from '../../../util/duration.ts';
import { parseDateTime } from '../../formats/time.ts';
import { fail, parsedOnce, spend, unknown } from '../evaluation.ts';
import { Box } from '../values.ts';
import { timestamp } from './operators.ts';
import { overload, type Overload } from './overload.ts';

function floorTo(nanos: bigint, unit: bigint): bigint {
  return nanos / unit - (nanos % unit < 0 ? 1n : 0n);
}

/** A date whose UTC fields read as the clock does `offset` minutes east of UTC. */
function wallClock(nanos: bigint, offset: number): Date {
  spend(20);
  return new Date(Number(floorTo(nanos, MILLISECOND)) + offset * 60_000);
}

const zoneFormat = parsedOnce((timeZone) => {
  try {
    const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
    // Intl ignores case, and the API server's zone files do not.
    const known = format.resolvedOptions().timeZone;
    return known !== timeZone && known.toLowerCase() === timeZone.toLowerCase() ? undefined : format;
  } catch {
    return undefined;
  }
}, 20_000);

function zoneOffset(nanos: bigint, zone: string): number {
  spend(400);
  const text = zone.includes(':') ? zone : (zoneFormat(zone) ?? unknown()).format(wallClock(nanos, 0));
  if (text.endsWith('GMT')) return 0;
  const [, sign, hours, minutes] = /(?:^|GMT)([+-]?)([01]?\d):([0-5]\d)$/.exec(text) ?? unknown();
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
}

function formatTimestamp(nanos: bigint, offset: number): string {
  spend(100);
  const fraction = `.${String(nanos - floorTo(nanos, SECOND) * SECOND).padStart(9, '0')}`.replace(
    /\.?0*$/,
    '',
  );
  const zone = [Math.trunc(offset / 60), offset % 60].map((part) => String(Math.abs(part)).padStart(2, '0'));
  const suffix = offset === 0 ? 'Z' : (offset < 0 ? '-' : '+') + zone.join(':');
  return wallClock(nanos, offset).toISOString().slice(0, 19) + fraction + suffix;
}

function formatDuration(nanos: bigint): string {
  spend(30);
  const seconds = Number(nanos / SECOND) + Number(nanos % SECOND) / 1e9;
  return `${String(seconds).includes('e') ? seconds.toFixed(9).replace(/0+$/, '') : seconds}s`;
}

const CALENDAR: Record<string, (date: Date) => number> = {
  getFullYear: (date) => date.getUTCFullYear(),
  getMonth: (date) => date.getUTCMonth(),
  getDate: (date) => date.getUTCDate(),
  getDayOfMonth: (date) => date.getUTCDate() - 1,
  getDayOfWeek: (date) => date.getUTCDay(),
  getDayOfYear: (date) => (date.getTime() - new Date(date).setUTCMonth(0, 1)) / 86_400_000,
  getHours: (date) => date.getUTCHours(),
  getMinutes: (date) => date.getUTCMinutes(),
  getSeconds: (date) => date.getUTCSeconds(),
  getMilliseconds: (date) => date.getUTCMilliseconds(),
};

const DURATION_UNITS = {
  getHours: HOUR,
  getMinutes: MINUTE,
  getSeconds: SECOND,
  getMilliseconds: MILLISECOND,
};

export const TIME: Overload[] = [
  overload(
    'duration',
    ['string'],
    parsedOnce((text) => new Box('duration', parseGoDuration(text) ?? fail())),
  ),
  overload(
    'timestamp',
    ['string'],
    parsedOnce((text) => {
      const { nanos, offset } = parseDateTime(text) ?? fail();
      return timestamp(nanos, offset);
    }),
  ),
  overload('timestamp', ['int'], (seconds) => timestamp(seconds * SECOND, 0)),
  overload('int', ['timestamp'], ({ value }) => floorTo(value.nanos, SECOND)),
  overload('int', ['duration'], ({ value }) => value),
  overload('string', ['timestamp'], ({ value }) => formatTimestamp(value.nanos, value.offset)),
  overload('string', ['duration'], ({ value }) => formatDuration(value)),
  ...Object.entries(DURATION_UNITS).map(([name, unit]) =>
    overload(`.${name}`, ['duration'], ({ value }) => value / unit),
  ),
  ...Object.entries(CALENDAR).flatMap(([name, read]) => [
    overload(`.${name}`, ['timestamp'], ({ value }) => BigInt(read(wallClock(value.nanos, 0)))),
    overload(`.${name}`, ['timestamp', 'string'], ({ value: { nanos } }, zone) =>
      BigInt(read(wallClock(nanos, zoneOffset(nanos, zone)))),
    ),
  ]),
];
