import type { User } from '../crd/types.ts';
import type { KubeClient } from './client.ts';
import { hasStatus } from './errors.ts';

interface SelfSubjectReview {
  metadata: { creationTimestamp: string };
  status: { userInfo: User };
}

const SELF_REVIEWS_PATH = '/apis/authentication.k8s.io/v1/selfsubjectreviews';

/** Who the caller is, and the time by the API server's clock, rounded down to a second. A cluster may tell neither. */
export async function reviewSelf(client: KubeClient): Promise<{ user?: User; time?: number }> {
  try {
    const options = { method: 'POST', body: {} } as const;
    const { metadata, status } = await client.request<SelfSubjectReview>(SELF_REVIEWS_PATH, options);
    return { user: status.userInfo, time: Date.parse(metadata.creationTimestamp) };
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
    return {};
  }
}
