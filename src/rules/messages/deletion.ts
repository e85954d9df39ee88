export type DeletionMessage = { key: 'objects-terminating' } | { key: 'advise-finalizers'; crd: string };
