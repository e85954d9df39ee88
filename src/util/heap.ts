import { setFlagsFromString } from 'node:v8';

/** V8 would let garbage grow to four times what is in use, which with large objects is hundreds of MiB. */
export function limitHeapGrowth(): void {
  setFlagsFromString('--heap-growing-percent=40');
}
