import { installCrd, objectPath, ok, testCrd, testObject, type ControlPlane } from '../harness/index.ts';

/** The API server's complaints about a `.spec`, from a dry-run create. None means that it is accepted. */
export type SpecJudge = (spec: unknown, name?: string) => Promise<string[]>;

/** Installs a CRD whose `.spec` has these properties. `root` adds keywords to the top of its schema. */
export async function specJudge(plane: ControlPlane, properties: unknown, root = {}): Promise<SpecJudge> {
  const crd = testCrd();
  crd.spec.versions[0].schema.openAPIV3Schema = {
    type: 'object',
    properties: { spec: { type: 'object', properties } },
    ...root,
  };
  await installCrd(plane, crd);
  return async (spec, name = 'probe') => {
    const reply = await plane.api('POST', `${objectPath(crd)}?dryRun=All`, testObject(crd, name, spec));
    if (reply.status === 422) return reply.body.details.causes.map((cause) => cause.message);
    await ok(reply);
    return [];
  };
}

/** 34 for Kubernetes 1.34. */
export async function serverMinor(plane: ControlPlane): Promise<number> {
  const { gitVersion } = await ok(plane.api('GET', '/version'));
  return Number(gitVersion.split('.')[1]);
}
