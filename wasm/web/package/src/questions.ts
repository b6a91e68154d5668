// What goes into the core. An unknown field is an error.

/** The system that acts on export decisions. */
export type Profile = "MCS" | "Istio" | "IstioAmbient";

/** One file's text. */
export interface Source {
  /** What messages call it: usually its path. */
  name: string;
  /** YAML or JSON. */
  text: string;
  /** The one cluster that its objects are in. Without one they are in every cluster. */
  cluster?: string | undefined;
}

/** Settings that come from outside the manifests. */
export interface Options {
  /** The namespace of objects that have none. The default is `default`. */
  namespace?: string | undefined;
  /** Overrides the ExportMesh's `profile`. */
  profile?: Profile | undefined;
  /** Overrides the ExportMesh's `rootNamespace`. */
  rootNamespace?: string | undefined;
  /** Read Pods too, which `reachFromPod` and tests with `fromPod` need. */
  pods?: boolean | undefined;
}

/** Narrows `decide` to some Services. */
export interface Selection {
  cluster?: string | undefined;
  namespace?: string | undefined;
  /** Only those that are exported. */
  exported?: boolean | undefined;
}

/** A call to ask about. What is left out is unknown, and meets no condition. */
export interface Call {
  /** `NAMESPACE[/SERVICE_ACCOUNT][@CLUSTER]`. */
  from: string;
  /** `NAMESPACE/NAME[@CLUSTER]`. Without a cluster, the call goes through if any copy lets it. */
  to: string;
  /** The Service port, by number or name. */
  port?: number | string | undefined;
  fromAddress?: string | undefined;
  toAddress?: string | undefined;
  /** All labels of the calling pod. */
  fromLabels?: Record<string, string> | undefined;
  /** All labels of the serving pod. */
  toLabels?: Record<string, string> | undefined;
}

/** A protocol that has ports. */
export type Transport = "TCP" | "UDP" | "SCTP";

/** A call from a Pod of the input. It has one destination, but a host may come with its address. */
export interface PodCall {
  /** `NAMESPACE/POD[@CLUSTER]`. */
  fromPod: string;
  /** A Service: `NAMESPACE/NAME[@CLUSTER]`. */
  to?: string | undefined;
  /** A pod that is called directly: `NAMESPACE/POD[@CLUSTER]`. */
  toPod?: string | undefined;
  toAddress?: string | undefined;
  /** A host outside the cluster. */
  toHost?: string | undefined;
  /** The Service's port, or else the destination's, by number or name. */
  port?: number | string | undefined;
  /** The default is the port's own, or else TCP. */
  protocol?: Transport | undefined;
}

/** A namespace in a cluster. */
export interface Site {
  cluster: string;
  namespace: string;
}

/** The part of the matrix to work out. */
export interface MatrixWindow {
  /** The rows: callers. */
  from?: MatrixSide | undefined;
  /** The columns: namespaces that have Services. */
  to?: MatrixSide | undefined;
}

/** A run of the matrix's rows, or of its columns. */
export interface MatrixSide {
  /** Words that `NAMESPACE@CLUSTER` must all contain. */
  search?: string | undefined;
  skip?: number | undefined;
  /** At most 1,000, which is the default. */
  take?: number | undefined;
}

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
