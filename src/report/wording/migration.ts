import type { Mark, Retirement } from '../../crd/storage-record.ts';
import type { ConversionTrial, MigrationMessage } from '../../rules/messages/migration.ts';
import { shellWord } from '../../util/shell.ts';
import { count } from '../../util/text.ts';
import type { Wording } from './wording.ts';

const migrate = (crd: string): string => `\`crd-guard migrate ${shellWord(crd)}\``;

const findSnapshot = (crd: string): string => `\`crd-guard snapshot list --crd ${shellWord(crd)}\``;

const TRIALS: Record<ConversionTrial, string> = {
  'dry-run': 'the conversion webhook drops or alters it',
  'cached-read': "is missing from the API server's cache of earlier conversions, which a write would store",
};

export const MIGRATION_WORDING: Wording<MigrationMessage> = {
  'stored-version-dropped': () => 'leaves spec.versions, so objects stored in it could no longer be read',
  'trim-unproven': () => 'leaves status.storedVersions while objects may still be stored in it',
  'drop-unproven': () => 'leaves spec.versions while objects that landed after the trim may be stored in it',
  'advise-migrate-late': ({ crd, version }) =>
    `Migration is not proven for a write that began before the switch: it is stored in ${version}, however late it lands. Run ${migrate(crd)}, which waits for such writes and rewrites every object.`,
  'still-stored': () => 'is still in status.storedVersions, so an upgrade that drops it will be refused',
  'apply-will-fail': () => 'server-side apply will fail on objects whose managedFields name this version',
  'applier-locked-out': () =>
    'every server-side apply will fail on objects that a manager applies through this version',
  'apply-fails': ({ versions }) =>
    `server-side apply fails on objects whose managedFields name ${versions.length > 0 ? `${versions.join(' or ')}, which the CRD no longer has` : 'a version that is gone'}`,
  'apply-fails-once-dropped': () =>
    'once this version is dropped, server-side apply will fail on objects whose managedFields name it',
  'lost-in-rewrite': ({ loss, through }, word) => `${word(loss)} in a rewrite through ${through}`,
  'lost-in-conversion': ({ trial, affected, objects }) =>
    `${TRIALS[trial]}; set in ${count(affected, 'object')} (${objects.join(', ')})`,
  'conversion-unserved': () =>
    'is not served, so what the conversion webhook keeps of its objects cannot be checked',
  'conversion-untried': ({ reason, objects }) =>
    `the conversion could not be checked (${reason}) on ${objects.join(', ')}`,
  'hidden-erased': () => 'is hidden by the schema but still in etcd, and a rewrite would erase it',
  'advise-serve-to-check': ({ version }) => `Serve ${version} again, so that its objects can be checked.`,
  'advise-allow-trial': ({ version }) =>
    `The check is a dry run of an empty patch through ${version}. Let that pass, and run this again.`,
  'advise-declare-hidden': () =>
    'Declare the field again to keep or save its values. No snapshot can hold them while they are hidden.',
  'advise-unserve-and-repair': ({ crd, version }) =>
    `Set served: false on ${version} first, and run ${migrate(crd)}, which then repairs them.`,
  'unlistable-after-change': ({ versions, reason }) =>
    `objects cannot be listed in ${versions.join(' or ')} (${reason})`,
  'listable-again': () => 'objects could not be listed, and that is over',
  'changed-unjudged': () => 'the spec changed while the guard was down',
  'deleted-unjudged': () => 'the CRD was deleted, with any objects that it had, while the guard was down',
  'hidden-unjudged': ({ paths, affected }) =>
    `an unjudged change hid values of ${count(affected, 'object')}, which their next write erases: ${paths.join(', ')} (\`crd-guard scan\` names the fields)`,
  'advise-mend-conversion': ({ service }) =>
    `Start the conversion webhook${service ? ` behind Service ${service}` : ''}, and check its caBundle. Or set spec.conversion back to what it was.`,
  'advise-put-version-back': ({ crd }) =>
    `Put any dropped version back: ${findSnapshot(crd)} shows the CRD's earlier forms, and \`crd-guard restore ID\` adds the version again. Then run ${migrate(crd)}.`,
  'advise-restore-deleted': ({ crd }) =>
    `If that was not meant, restore it from a backup, or see ${findSnapshot(crd)}.`,
  'advise-scan': ({ crd }) => `Check the change, and run \`crd-guard scan ${shellWord(crd)}\`.`,
  'advise-migrate': ({ crd }) => `Run ${migrate(crd)}.`,
  'advise-migrate-before-drop': ({ crd }) =>
    `Keep the version, make another the storage version, and run ${migrate(crd)} before you drop it.`,
  'advise-migrate-to-prove': ({ crd, version, cause, mark }) =>
    `${whyUnproven(version, cause, mark)} Run ${migrate(crd)}, which rewrites every object and then trims the list.`,
  'advise-repair': ({ crd }) => `Run ${migrate(crd)}, which repairs them.`,
  'advise-same-fields': ({ source, target, isSourceServed }) =>
    isSourceServed
      ? `Give ${target} the same fields, convert with a webhook, or clear them through ${source} first.`
      : `Serve ${source} again, so that its objects can be checked, or give ${target} those fields.`,
  'advise-conversion': ({ trial, version }) =>
    trial === 'dry-run'
      ? `Make the webhook carry those fields over, or clear them through ${version} first.`
      : "Edit anything in the CRD's spec, such as a description, which empties that cache.",
};

function whyUnproven(version: string, cause: Retirement['cause'], { watermark, seenAt }: Mark): string {
  const ambiguity = 'and rewriting an object that is already in the storage version leaves no trace.';
  if (watermark === undefined || seenAt !== undefined) {
    return cause === 'unknown'
      ? `Migration cannot be proven: the guard has no record of the switch from ${version}.`
      : 'Migration cannot be proven yet: the storage version changed moments ago.';
  }
  if (cause === 'switch') {
    return `Only a write made a few seconds after the switch from ${version}, or later, proves a rewrite.`;
  }
  return cause === 'rollback'
    ? `Migration cannot be proven for those objects: the storage version was rolled back, ${ambiguity}`
    : `Migration cannot be proven for those objects: the switch from ${version} predates the guard's record, ${ambiguity}`;
}
