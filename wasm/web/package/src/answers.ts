// What comes out of the core: the same JSON that the command line prints with `-o json`.

import type { Profile, Site } from "./questions.js";

/** A stretch of one line of a source. */
export interface Place {
  file: string;
  /** From 1. */
  line: number;
  /** In code points, from 1. */
  column: number;
  /** In code points. Zero means the rest of the line. */
  length: number;
}

/** A place that helps to understand an answer, and what stands there. */
export interface Related extends Place {
  message: string;
}

/** One fault or doubt, on one object, in one cluster. */
export interface Finding extends Place {
  /** What it is about, such as `export-forbidden`. */
  code: string;
  severity: "error" | "warning";
  message: string;
  /** What to do about it. */
  help?: string;
  /** Absent where the finding holds for the input as a whole. */
  cluster?: string;
  kind?: string;
  namespace?: string;
  name?: string;
  related?: Related[];
  /** The guardrail that forbids what the object asks for. */
  guardrail?: string;
  /** The entries that are at fault, such as the namespaces that an `exportTo` may not reach. */
  entries?: string[];
}

/** Where in the hierarchy a value was set. */
export type Level = "default" | "mesh" | "namespace" | "service";

/** One of the three things that are inherited. */
export type InheritedField = "export" | "exportTo" | "consumers";

/** One of the things that a guardrail can limit. */
export type Field = InheritedField | "publishing";

/** Why a Service is exported or not. */
export type ExportReason =
  "ExternalName" | "Derived" | "NotDiscovered" | "Never" | "Auto" | "Requested" | "NotRequested";

/** The level and the object that set a value. A default has no object. */
export interface Origin {
  level: Level;
  kind?: string;
  namespace?: string;
  name?: string;
}

/** What policy prescribes for one Service in one cluster. */
export interface Decision {
  cluster: string;
  namespace: string;
  name: string;
  /** The effective mode: what it inherited, cut by the guardrails. */
  export: "Auto" | "Manual" | "Never";
  /** Whether its endpoints leave the cluster. */
  exported: boolean;
  reason: ExportReason;
  /** The namespaces that see it: `["*"]`, `["~"]` or sorted names. */
  exportTo: string[];
  /** Whether `consumers`, inherited or a guardrail's, keep any caller out. */
  consumersRestricted: boolean;
  decidedBy: Record<InheritedField, Origin>;
  /** The names of the guardrails that narrowed it. */
  limitedBy: string[];
}

/** The settings under which a cluster's Services were decided. */
export interface ClusterSettings {
  name: string;
  profile: Profile;
  profileReason: string;
  rootNamespace: string;
}

export interface Decisions {
  /** Sorted by name. */
  clusters: ClusterSettings[];
  /** Sorted by cluster, namespace and name. */
  services: Decision[];
}

/** How one Service's decision in one cluster came about. */
export interface Explanation extends Decision {
  /** Why the Service is exported or not, in words. */
  summary: string;
  /** Where the Service is defined. */
  source: Place;
  settings: ClusterSettings;
  /** `export`, `exportTo` and `consumers`, in that order; then `publishing`, where it matters. */
  fields: FieldChain[];
  /** What else bears on the decision. */
  notes: Related[];
  /** The findings on the Service and on its ServiceExports. */
  findings: Finding[];
}

/** One field's way from its default to its result. */
export interface FieldChain {
  field: Field;
  /** Every source that sets it, from the default to the most specific, which wins. */
  steps: Step[];
  /** The limits on it of every guardrail that selects the Service. */
  cuts: Cut[];
  /** What is left, in words. */
  result: string;
}

/** A value that one source gives a field. A default has no place. */
export interface Step extends Origin, Partial<Place> {
  /** In words: one line, or one for each consumer. */
  value: string[];
  /** What sets it, in words. */
  by: string;
  won: boolean;
  /** For a policy that lost to another of its level, or for a load balancer's scope: why. */
  note?: string;
}

/** One guardrail's limit on a field. */
export interface Cut extends Place {
  guardrail: string;
  /** In words: one line, or one for each consumer. */
  limit: string[];
  effect: "Narrows" | "WouldNarrow" | "Within" | "Excepted" | "Forbids" | "WouldForbid";
  /** What it takes away, or would, in words. */
  removes?: string;
  /** The guardrail's `message`. */
  message?: string;
}

/** Why a call is allowed or refused. */
export type ReachReason =
  | "NoService"
  | "NoPort"
  | "NotExported"
  | "NotVisible"
  | "NoConsumerMatch"
  | "Guardrail"
  | "NoEndpoint"
  | "NetworkPolicy"
  | "Allowed";

/** Whether a call may go through, and why. */
export interface Verdict {
  allowed: boolean;
  reason: ReachReason;
  message: string;
  /** The cluster of the copy of the Service that answered. */
  cluster?: string;
  /** The rules behind the answer. */
  because: Related[];
  /** For a call from a pod, each step on the way to the endpoint that it gets furthest with. */
  steps?: CallStep[];
  /** For a call from a pod, how it fares with each endpoint, over each IP family. */
  endpoints?: EndpointVerdict[];
}

/** How a call from a pod fared at one stage. */
export interface CallStep {
  stage: "export" | "visibility" | "consumers" | "egress" | "ingress";
  allowed: boolean;
  message: string;
  /** The tier of network policy that decided. */
  tier?: "Admin" | "NetworkPolicy" | "Baseline";
  /** The network policy that decided, as `KIND/[NAMESPACE/]NAME`. */
  policy?: string;
  /** Its rule: by name or, failing that, as `egress[0]`. */
  rule?: string;
  /** The rules behind it, the deciding one first. */
  because: Related[];
}

/** How a call from a pod fares with one endpoint, over one IP family. */
export interface EndpointVerdict {
  /** `NAMESPACE/NAME`, if the endpoint is a pod. */
  pod?: string;
  family: "IPv4" | "IPv6";
  address?: string;
  /** The endpoint's own port. */
  port?: number;
  allowed: boolean;
  reason: ReachReason;
  /** The first step that refuses the call. */
  refusal?: CallStep;
}

/** The outcome of one ExportTest. */
export interface TestReport extends Place {
  name: string;
  passed: boolean;
  /** Whether it could not be run, since its input has an invalid object that it does not expect. */
  invalidInput: boolean;
  failures: Related[];
}

/** Who reaches what. */
export interface Matrix {
  from: MatrixAxis;
  to: MatrixAxis;
  /** A row for each site of `from`, with a cell for each of `to`. */
  cells: Tally[][];
}

export interface MatrixAxis {
  /** Sorted by cluster and namespace. */
  sites: Site[];
  /** How many sites the search finds, within the window or not. */
  total: number;
}

/** How many of a namespace's Services give a caller each kind of access. */
export interface Tally {
  open: number;
  conditional: number;
  closed: number;
}

/** What a Service lets through of the calls from one namespace of one cluster. */
export interface ServiceAccess {
  name: string;
  /** All calls, those that meet conditions on something else such as the account, or none. */
  access: "Open" | "Conditional" | "Closed";
  /** Where it is `Conditional`, a call must meet one entry of each of these lists. */
  conditions: string[][];
  /** On a call of which only the namespace and the cluster are known. */
  verdict: Verdict;
}

/** One file of a folder. */
export interface Located {
  path: string;
  /** Only a `Manifest` is read. */
  role: "Manifest" | "Kustomization" | "Other";
  /** The one cluster that its objects are in. */
  cluster?: string;
}

/** The AdmissionReview that an API server is to get. */
export interface AdmissionReview {
  apiVersion: "admission.k8s.io/v1";
  kind: "AdmissionReview";
  response: AdmissionResponse;
}

/** The verdict on one write. */
export interface AdmissionResponse {
  uid: string;
  allowed: boolean;
  /** Why it is refused. The message has a line for each cause. */
  status?: { code: number; reason: string; message: string };
  /** What `kubectl` prints, whether the write goes through or not. */
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
}

/** One manifest, and what admission would say to it. */
export interface Rehearsed {
  kind: string;
  namespace?: string;
  name: string;
  /** `UPDATE` where the cluster already has the object. */
  operation: "CREATE" | "UPDATE";
  response: AdmissionResponse;
}
