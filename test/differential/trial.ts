// Takes a batch of cases through a real API server, and records what it does to each object before and after the change.
import { callEtcd } from '../harness/etcd.ts';
import {
  CRDS,
  crdPath,
  eventually,
  objectPath,
  ok,
  testObject,
  uniqueGroup,
  updateCrd,
} from '../harness/index.ts';
import type { ControlPlane, Reply } from '../harness/index.ts';
import { type Batch, crdOf, type Draft, type Phase, servedIn } from './releases.ts';

/** What the API server did with one object through one version. A string is its complaint. */
export interface Outcomes {
  read: any;
  recreate: true | string;
  /** A server-side apply of a label by a new manager. */
  annotate: true | string;
  /** By manager: the value after a forced apply of its own manifest. */
  apply: Record<string, { value: unknown } | string>;
  replace?: { value: unknown } | string;
  label?: true | string;
  /** Whether a write of the status to the main resource takes effect. */
  writesStatus?: boolean;
}

export interface Trial {
  draft: Draft;
  name: string;
  before: Record<string, Outcomes>;
  after: Record<string, Outcomes>;
  /** Whether some version can no longer show it. */
  isUnreadable: boolean;
  /** In etcd before the change, and after a label through each version. */
  stored: [unknown, unknown];
}

const APPLY = { contentType: 'application/apply-patch+yaml' };
const complaint = ({ status, body }: Reply): true | string => status < 300 || `${status} ${body.message}`;

/** Also gives the CRD as it was just before the change. */
export async function runTrials(plane: ControlPlane, batch: Batch, conversion: object) {
  const group = uniqueGroup();
  let { drafts } = batch;
  const crdIn = (phase: Phase) => crdOf(batch, phase, drafts, group, conversion);
  const first: Phase = batch.startsWithoutDefaults ? 'origin' : 'before';
  for (const phase of new Set<Phase>(['before', 'after', first])) {
    for (let reply; (reply = await plane.api('POST', `${CRDS}?dryRun=All`, crdIn(phase))).status !== 201;) {
      const refused = reply.body.message.match(/case\d+/g);
      if (!refused) throw new Error(reply.body.message);
      drafts = drafts.filter(({ field }) => !refused.includes(field));
    }
  }
  const crd = crdIn(first);

  // While it swaps a CRD's handler, the API server may ask for patience. And it may call the webhook on a
  // connection that has just timed out.
  const send = (
    method: string,
    version: string,
    name: string | undefined,
    tail: string,
    body?: unknown,
    options = {},
  ) =>
    eventually(async () => {
      const reply = await plane.api(method, objectPath(crd, name, { version }) + tail, body, options);
      return reply.status !== 429 && !reply.body.message?.includes('conversion webhook for') && reply;
    });
  const manifest = (name: string, version: string, spec?: object) => ({
    ...testObject(crd, name, {}, { version }),
    spec,
  });

  async function enter(phase: Phase) {
    await ok(phase === first ? plane.api('POST', CRDS, crdIn(phase)) : updateCrd(plane, crdIn(phase)));
    const inForce = (version: string) =>
      eventually(
        async () => {
          const probe = { ...manifest('probe', version), [phase]: true };
          return (await ok(send('POST', version, undefined, '?dryRun=All', probe)))[phase] === true;
        },
        { timeoutMs: 120_000 },
      );
    await Promise.all(servedIn(batch[phase === 'after' ? phase : 'before']).map(inForce));
  }

  await enter(first);
  const made = await Promise.all(
    drafts.flatMap((draft) =>
      draft.objects.map(async ({ name, hasStatus, writes }) => {
        const managers: Record<string, any> = {};
        let exists = false;
        for (const [index, { version, value }] of writes.entries()) {
          const body = manifest(name, version, { [draft.field]: value });
          const reply = await (writes.length === 1
            ? send('POST', version, undefined, '', body)
            : send('PATCH', version, name, `?fieldManager=m${index}&force=true`, body, APPLY));
          exists ||= reply.status < 300;
          if (reply.status < 300 && writes.length > 1) managers[`m${index}`] = body;
        }
        const tail = batch.before.versions[0]!.hasStatus ? '/status' : '';
        if (exists && hasStatus) await send('PATCH', 'v1', name, tail, { status: { state: 'ready' } });
        return exists ? [{ draft, name, managers }] : [];
      }),
    ),
  );
  const objects = made.flat();
  if (first === 'origin') await enter('before');

  const unreadable = { before: new Set<string>(), after: new Set<string>() };
  async function outcomesIn(side: 'before' | 'after') {
    const byName = new Map(objects.map(({ name }) => [name, {} as Record<string, Outcomes>]));
    for (const version of servedIn(batch[side])) {
      // One object that cannot be decoded fails the whole list.
      const { items = [] } = (await send('GET', version, undefined, '')).body;
      const tries = objects.map(async ({ draft: { field }, name, managers }) => {
        const listed = items.find((item: any) => item.metadata.name === name);
        const read = listed ?? (await send('GET', version, name, '')).body;
        if (read.kind === 'Status') {
          unreadable[side].add(name);
          return;
        }
        const dry = (method: string, query: string, body: object, options?: object) =>
          send(method, version, method === 'POST' ? undefined : name, `?dryRun=All${query}`, body, options);
        const result = (reply: Reply) =>
          reply.status < 300 ? { value: reply.body.spec?.[field] } : String(complaint(reply));
        const labelled = manifest(name, version);
        labelled.metadata.labels = { applied: 'yes' };
        const outcomes: Outcomes = {
          read,
          recreate: complaint(await dry('POST', '', manifest('copy', version, read.spec))),
          annotate: complaint(await dry('PATCH', '&fieldManager=newcomer', labelled, APPLY)),
          apply: {},
        };
        for (const [manager, body] of Object.entries(managers)) {
          if (!body.apiVersion.endsWith(`/${version}`)) continue;
          outcomes.apply[manager] = result(
            await dry('PATCH', `&fieldManager=${manager}&force=true`, body, APPLY),
          );
        }
        if (side === 'after') outcomes.replace = result(await dry('PUT', '', read));
        if (read.status) {
          const { status, body } = await dry('PATCH', '', { status: { state: 'changed' } });
          if (status === 200) outcomes.writesStatus = body.status.state === 'changed';
        }
        byName.get(name)![version] = outcomes;
      });
      await Promise.all(tries);
    }
    return byName;
  }

  async function inEtcd() {
    const prefix = `/registry/${group}/`;
    const { kvs = [] } = await callEtcd(plane.etcdUrl, 'range', {
      key: btoa(prefix),
      range_end: btoa(`${prefix}~`),
    });
    const stored = kvs.map(({ value }: any) => JSON.parse(Buffer.from(value, 'base64').toString()));
    return new Map<string, any>(stored.map((object: any) => [object.metadata.name, object.spec]));
  }

  const [before, storedBefore] = [await outcomesIn('before'), await inEtcd()];
  const live = await ok(plane.api('GET', crdPath(crd)));
  await enter('after');
  const after = await outcomesIn('after');
  for (const version of servedIn(batch.after)) {
    const labels = objects.map(async ({ name }) => {
      const reply = await send('PATCH', version, name, '', { metadata: { labels: { through: version } } });
      const outcomes = after.get(name)![version];
      if (outcomes) outcomes.label = complaint(reply);
    });
    await Promise.all(labels);
  }
  const storedAfter = await inEtcd();

  // Emptying etcd by hand spares the API server one deletion for each object.
  await callEtcd(plane.etcdUrl, 'deleterange', {
    key: btoa(`/registry/${group}/`),
    range_end: btoa(`/registry/${group}/~`),
  });
  await ok(plane.api('DELETE', crdPath(crd)));
  const trials = objects
    .filter(({ name }) => !unreadable.before.has(name))
    .map(({ draft, name }): Trial => ({
      draft,
      name,
      before: before.get(name)!,
      after: after.get(name)!,
      isUnreadable: unreadable.after.has(name),
      stored: [storedBefore.get(name)?.[draft.field], storedAfter.get(name)?.[draft.field]],
    }));
  return { live, trials };
}
