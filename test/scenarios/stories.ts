import assert from 'node:assert/strict';
import { eventually, objectOf, type RunResult, succeed, testCrd, testVersion } from '../harness/index.ts';
import { assertStopped, chart, type Scenario } from './stage.ts';

const NIGHTLY = { schedule: '0 2 * * *' };
const RETAINED = { ...NIGHTLY, retentionDays: 365 };

const rollback: Scenario = {
  id: 'rollback',
  title: 'A Helm rollback that would prune a field',
  usesHelm: true,
  async play(stage) {
    stage.say(
      'Release 1.1.0 of a chart added .spec.retentionDays to its CRD, and one of two Backups sets it.',
    );
    await stage.deploy('1.0.0');
    await stage.saveBackup('logs', NIGHTLY);
    await stage.deploy('1.1.0');
    await stage.saveBackup('ledger', RETAINED);

    stage.say('Rolling back would restore the old schema, and the API server would drop the field.');
    const result = await stage.helm(['rollback', stage.release, '1']);
    assertStopped(result, 'field-removed', '.spec.retentionDays', 'default/ledger');
    assert.doesNotMatch(result.stderr, /default\/logs/);

    await stage.assertIntact('ledger', RETAINED);
    stage.say('The field is still there.');
    await stage.kubectl(['get', stage.crd, 'ledger', '-o', 'jsonpath={.spec}']);
  },
};

const uninstall: Scenario = {
  id: 'uninstall',
  title: 'A Helm uninstall that would delete objects',
  usesHelm: true,
  async play(stage) {
    stage.say('A chart has its CRD in templates/, and someone has made a Backup.');
    await stage.deploy('1.0.0');
    await stage.saveBackup('ledger', NIGHTLY);

    stage.say('Uninstalling would delete the CRD, and every Backup with it.');
    assertStopped(await stage.helm(['uninstall', stage.release]));
    stage.say('Helm may keep the reason to itself. kubectl shows it.');
    assertStopped(await stage.kubectl(['delete', 'crd', stage.crd]), 'crd-deleted', 'default/ledger');

    assert.equal((await stage.read('crd', stage.crd)).metadata.deletionTimestamp, undefined);
    await stage.assertIntact('ledger', NIGHTLY);
    stage.say('The Backup is still there.');
    await stage.kubectl(['get', stage.crd]);
  },
};

const trim: Scenario = {
  id: 'trim',
  title: 'A hand trim of status.storedVersions',
  usesHelm: false,
  async play(stage) {
    const storedIn = (storage: string) => {
      const versions = ['v1', 'v2'].map((name) =>
        testVersion(name, objectOf({ schedule: 'string' }), { storage: name === storage }),
      );
      return testCrd({ group: stage.group, kind: 'Backup', versions });
    };
    stage.say(
      'A Backup was stored as v1. Then v2 became the storage version, and nobody rewrote the Backup.',
    );
    await stage.apply(storedIn('v1'));
    await stage.saveBackup('ledger', NIGHTLY);
    await stage.apply(storedIn('v2'));

    stage.say('This patch would let v1 be dropped, after which no Backup could be listed.');
    const patch = JSON.stringify({ status: { storedVersions: ['v2'] } });
    const result = await stage.kubectl([
      'patch',
      'crd',
      stage.crd,
      '--subresource=status',
      '--type=merge',
      '-p',
      patch,
    ]);
    assertStopped(result, 'stored-version-unmigrated', 'default/ledger');

    assert.deepEqual((await stage.read('crd', stage.crd)).status.storedVersions, ['v1', 'v2']);
    await stage.assertIntact('ledger', NIGHTLY);
    stage.say('v1 is still on record, so the API server will not let it go.');
    await stage.kubectl(['get', 'crd', stage.crd, '-o', 'jsonpath={.status.storedVersions}']);
  },
};

/** The arguments of the kubectl command that a denial offers. */
function allowCommand({ stderr }: RunResult): string[] {
  const command = /kubectl (annotate crd \S+ crd-guard\.dev\/allow=\w+ --overwrite)/.exec(stderr);
  assert.ok(command, `the denial offers no command:\n${stderr}`);
  return command[1]!.split(' ');
}

const undo: Scenario = {
  id: 'undo',
  title: 'A mistake that is undone',
  usesHelm: true,
  async play(stage) {
    await stage.deploy('1.0.0');
    await stage.deploy('1.1.0');
    await stage.saveBackup('ledger', RETAINED);
    const rollBack = () => stage.helm(['rollback', stage.release, '1']);
    const showSpec = () => stage.kubectl(['get', stage.crd, 'ledger', '-o', 'jsonpath={.spec}']);

    stage.say(
      'Someone in a hurry overrides the denial. The guard saves what will be lost, and lets it through.',
    );
    const denied = await rollBack();
    assertStopped(denied, 'field-removed');
    await succeed(stage.kubectl(allowCommand(denied)));
    const { stderr } = await succeed(rollBack());
    const [, id] = /crd-guard restore ([\w-]+)/.exec(stderr) ?? [];
    assert.ok(id, `the reply names no snapshot:\n${stderr}`);

    stage.say('The Backup is edited later, which takes .spec.retentionDays out of etcd for good.');
    await eventually(() => stage.assertIntact('ledger', NIGHTLY));
    const edit = { schedule: '0 4 * * *' };
    await succeed(
      stage.kubectl(['patch', stage.crd, 'ledger', '--type=merge', '-p', JSON.stringify({ spec: edit })]),
    );
    await showSpec();

    stage.say('One command brings back the field and its value, and the edit stands.');
    await succeed(stage.crdGuard(['restore', id]));
    await stage.assertIntact('ledger', { ...RETAINED, ...edit });
    await showSpec();
  },
};

const allow: Scenario = {
  id: 'allow',
  title: 'The allow token lets one loss through, once',
  usesHelm: true,
  async play(stage) {
    const upgradeAndUse = async () => {
      await stage.deploy('1.1.0');
      await stage.saveBackup('ledger', RETAINED);
    };
    const rollBack = () => stage.helm(['rollback', stage.release, '1']);
    await stage.deploy('1.0.0');
    await upgradeAndUse();

    stage.say('Rolling back would drop .spec.retentionDays.');
    const denied = await rollBack();
    assertStopped(denied, 'field-removed');

    stage.say('After the command from the denial it goes through, and the field really is lost.');
    await succeed(stage.kubectl(allowCommand(denied)));
    await succeed(rollBack());
    await eventually(() => stage.assertIntact('ledger', NIGHTLY));

    stage.say('The token stays on the CRD, but does not permit the same change a second time.');
    await upgradeAndUse();
    assertStopped(await rollBack(), 'field-removed');
    await stage.assertIntact('ledger', RETAINED);
  },
};

const upgrade: Scenario = {
  id: 'upgrade',
  title: 'A safe upgrade passes in silence',
  usesHelm: true,
  async play(stage) {
    await stage.deploy('1.0.0');
    await stage.saveBackup('ledger', NIGHTLY);

    stage.say('Release 1.1.0 only adds a field.');
    const { stderr } = await succeed(stage.helm(['upgrade', stage.release, chart('1.1.0')]));
    assert.equal(stderr, '');

    await stage.assertIntact('ledger', NIGHTLY);
    await stage.saveBackup('ledger', RETAINED);
    await stage.assertIntact('ledger', RETAINED);
  },
};

/** Three losses that are stopped, and one that is undone. */
export const DEMO = [rollback, uninstall, trim, undo];

/** Every scenario, with each Helm where it uses one. */
export const ALL_RUNS = [...DEMO, allow, upgrade].flatMap((scenario) =>
  (scenario.usesHelm ? ([3, 4] as const) : ([4] as const)).map((helm) => ({ scenario, helm })),
);
