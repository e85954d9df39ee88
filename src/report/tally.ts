/** Something that happened `count` times between two instants, in milliseconds since the epoch. */
export interface Tally<T> {
  value: T;
  count: number;
  first: number;
  last: number;
}
