// The types of the core, and the few that only this package has.

import type { Field } from "./generated.js";

export type * from "./generated.js";

/** One of the three things that are inherited. */
export type InheritedField = Exclude<Field, "publishing" | "routes">;

/** An `admission.k8s.io/v1` AdmissionReview, as an API server sends it. Other fields are ignored. */
export interface AdmissionRequest {
  apiVersion: string;
  kind: string;
  request: {
    uid: string;
    /** `CREATE`, `UPDATE`, `DELETE` or `CONNECT`. */
    operation: string;
    userInfo?: { username?: string; groups?: string[] };
    object?: object | null;
    oldObject?: object | null;
    [field: string]: unknown;
  };
}

export interface AdmitOptions {
  /** The cluster that the review comes from. It may be left out where there is only one. */
  cluster?: string | undefined;
  /** Warn, and never refuse. */
  audit?: boolean | undefined;
}

/** Who writes, which matters where the ExportMesh has `admins`. */
export interface Writer {
  user?: string | undefined;
  groups?: string[] | undefined;
}
