import { Ajv } from 'ajv';
import type { User } from '../crd/types.ts';

export interface AdmissionRequest {
  uid: string;
  operation: 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';
  kind?: { group?: string; kind?: string };
  resource?: { group?: string; resource?: string };
  subResource?: string;
  /** Missing in a deletecollection. */
  name?: string;
  namespace?: string;
  userInfo?: User;
  dryRun?: boolean | null;
  options?: { fieldManager?: string } | null;
  object?: unknown;
  oldObject?: unknown;
}

export interface AdmissionResponse {
  uid: string;
  allowed: boolean;
  status?: { code: 403; reason: 'Forbidden'; message: string };
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
}

export interface AdmissionReview {
  apiVersion: typeof API_VERSION;
  kind: 'AdmissionReview';
  response: AdmissionResponse;
}

/** A body that cannot be answered, as it has no request to answer. Fastify reads `statusCode`. */
export class MalformedReview extends Error {
  readonly statusCode = 400;
}

const API_VERSION = 'admission.k8s.io/v1';
const STRING = { type: 'string' };

const ajv = new Ajv({ allowUnionTypes: true, meta: false, validateSchema: false });
const isReview = ajv.compile<{ request: AdmissionRequest }>({
  type: 'object',
  required: ['apiVersion', 'kind', 'request'],
  properties: {
    apiVersion: { const: API_VERSION },
    kind: { const: 'AdmissionReview' },
    request: {
      type: 'object',
      required: ['uid', 'operation'],
      properties: {
        uid: { type: 'string', minLength: 1, maxLength: 256 },
        operation: { enum: ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'] },
        kind: { type: 'object', properties: { group: STRING, kind: STRING } },
        resource: { type: 'object', properties: { group: STRING, resource: STRING } },
        subResource: STRING,
        name: STRING,
        namespace: STRING,
        userInfo: {
          type: 'object',
          properties: { username: STRING, groups: { type: 'array', items: STRING } },
        },
        options: { type: ['object', 'null'], properties: { fieldManager: STRING } },
        dryRun: { type: ['boolean', 'null'] },
      },
    },
  },
});

export function decodeRequest(body: unknown): AdmissionRequest {
  if (isReview(body)) return body.request;
  throw new MalformedReview(
    `not an ${API_VERSION} AdmissionReview: ${ajv.errorsText(isReview.errors, { dataVar: 'body' })}`,
  );
}

export function encodeResponse(response: AdmissionResponse): AdmissionReview {
  return { apiVersion: API_VERSION, kind: 'AdmissionReview', response };
}
