import type { ServerResponse } from 'node:http';
import type { Server } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from '../util/retry.ts';

/** No API server waits longer for a review. */
const LONGEST_REVIEW_MS = 30_000;

/**
 * Returns a function that shuts `server` down with no call lost. The API server goes on using a kept-alive
 * connection after its pod has left the Service, so for `delayMs` each reply asks it to reconnect.
 */
export function drainable(server: Server): (delayMs: number) => Promise<void> {
  const unanswered = new Set<ServerResponse>();
  let isDraining = false;
  server.prependListener('request', (_request, response) => {
    if (isDraining) response.setHeader('connection', 'close');
    unanswered.add(response);
    response.once('close', () => unanswered.delete(response));
  });

  return async (delayMs) => {
    isDraining = true;
    for (const response of unanswered) if (!response.headersSent) response.setHeader('connection', 'close');
    await sleep(delayMs);
    server.close();
    await waitUntil(() => unanswered.size === 0, { everyMs: 20, forMs: LONGEST_REVIEW_MS });
    // `close` leaves a connection open that was dialled in reserve and never used.
    server.closeAllConnections();
  };
}
