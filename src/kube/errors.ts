/** A failed call to the API server. `status` is 0 when no answer came. */
export class KubeError extends Error {
  constructor(
    message: string,
    readonly status: number,
    /** The API server's Status object, when it sent one. */
    readonly details: { reason?: string; metadata?: { continue?: string } } = {},
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is KubeError {
  return error instanceof KubeError && statuses.includes(error.status);
}

/** `undefined` for a request that the user has no right to make. */
export async function ifAllowed<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}
