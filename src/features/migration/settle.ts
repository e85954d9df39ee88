// A write that began before a switch of the storage version is stored in the old one, whenever it lands.
import { setTimeout as sleep } from 'node:timers/promises';
import { LONGEST_WRITE_MS, SETTLE_MS, switchedBy } from '../../crd/storage-record.ts';
import type { Crd, ObjectMeta } from '../../crd/types.ts';
import { convertsByWebhook } from '../../crd/versions.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ifAllowed } from '../../kube/errors.ts';
import { listPages } from '../../kube/list.ts';
import { reviewSelf } from '../../kube/self-review.ts';

/** A CRD's metadata, and when it was read by `performance.now()`. */
export interface CrdReading {
  metadata: Pick<ObjectMeta, 'name' | 'uid' | 'generation'>;
  at: number;
}

interface Webhook {
  name: string;
  rules?: { apiGroups?: string[]; resources?: string[] }[];
}

/** Past the guard's watermark, so that an interrupted pass counts as proof too. */
const SWITCH_MS = SETTLE_MS + 500;

/** Makes a migration wait until no object can still be stored in an old version. */
export class Settler {
  /** The API server's clock less `performance.now()`. It errs low, which only makes a wait longer. */
  private clockOffset: Promise<number | undefined> | undefined;
  private webhooks: Promise<Webhook[] | undefined> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly onWait: (why: string) => void,
  ) {}

  /** Until a fresh switch has taken effect. */
  async waitForSwitch(crd: Crd, reading: CrdReading): Promise<void> {
    const wait = (await this.switchedAt(crd, reading)) + SWITCH_MS - performance.now();
    if (wait <= 0) return;
    this.onWait('Waiting a few seconds, in case the storage version has only just changed.');
    await sleep(wait);
  }

  /** Until every write from before the switch has landed or failed. Tells whether that took a wait. */
  async waitForWrites(crd: Crd, reading: CrdReading): Promise<boolean> {
    const end = (await this.switchedAt(crd, reading)) + SWITCH_MS + LONGEST_WRITE_MS;
    const holder = end > performance.now() ? await this.holderOf(crd) : undefined;
    if (!holder) return false;
    const wait = Math.max(0, end - performance.now());
    this.onWait(
      `${crd.metadata.name}: waiting ${Math.ceil(wait / 1000)} s, since ${holder} may still hold a write that began before the storage version changed. Such a write is stored in the old version.`,
    );
    await sleep(wait);
    return true;
  }

  /** The latest that the storage version can have changed, by `performance.now()`. */
  private async switchedAt({ metadata }: Crd, reading: CrdReading): Promise<number> {
    if (metadata.uid !== reading.metadata.uid || metadata.generation !== reading.metadata.generation)
      Object.assign(reading, { metadata, at: performance.now() });
    const offset = await (this.clockOffset ??= reviewSelf(this.client).then(
      ({ time }) => time && time - performance.now(),
    ));
    const stored = switchedBy(metadata);
    return offset === undefined || stored === undefined ? reading.at : Math.min(reading.at, stored - offset);
  }

  /** What may keep a write of this CRD's objects waiting. Without a webhook, one lands within moments. */
  private async holderOf(crd: Crd): Promise<string | undefined> {
    if (convertsByWebhook(crd)) return 'the conversion webhook';
    const webhooks = await (this.webhooks ??= ifAllowed(this.readWebhooks()));
    if (!webhooks) return 'an admission webhook (you may not list them)';
    const { group, names } = crd.spec;
    const holder = webhooks.find(({ rules = [] }) =>
      rules.some(
        ({ apiGroups = [], resources = [] }) =>
          apiGroups.some((name) => name === '*' || name === group) &&
          resources.some((name) => ['*', names.plural].includes(name.split('/')[0] ?? '')),
      ),
    );
    return holder && `the admission webhook ${holder.name}`;
  }

  private async readWebhooks(): Promise<Webhook[]> {
    const found: Webhook[] = [];
    for (const kind of ['mutating', 'validating']) {
      const path = `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations`;
      for await (const { items } of listPages<{ webhooks?: Webhook[] }>(this.client, path))
        found.push(...items.flatMap(({ webhooks = [] }) => webhooks));
    }
    return found;
  }
}
