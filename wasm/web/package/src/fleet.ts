import { decode as decodeBytes, Session } from "../wasm/exportgate.js";
import { assertReady, encode, unwrap } from "./module.js";
import type {
  AdmissionRequest,
  AdmissionReview,
  AdmitOptions,
  Call,
  Decisions,
  Diff,
  DryRun,
  Explanation,
  Finding,
  Located,
  Matrix,
  MatrixWindow,
  Options,
  PodCall,
  Preview,
  Rehearsed,
  Report,
  ReportSelection,
  Selection,
  ServiceAccess,
  Site,
  Source,
  TestReport,
  Time,
  Verdict,
  WorkloadCall,
  Workloads,
  Writer,
} from "./types.js";

/** Makes the fields of the module's request `load` from some files. */
type Arrange = (sources: readonly Source[]) => object;

/**
 * The clusters of an input, and the questions that can be put to them.
 *
 * Whatever has no answer throws an `ExportgateError`. While an object is invalid, only `check`
 * and `test` answer: to skip a broken guardrail would turn an error into an allow.
 *
 * Exceptions are judged at the option `now`. Without it, `admit` reads the clock at each call, and
 * every other answer is for the moment at which the fleet was read.
 */
export class Fleet {
  #session: Session | undefined;
  readonly #options: Options;
  readonly #arrange: Arrange;

  private constructor(sources: readonly Source[], arrange: Arrange, options: Options) {
    assertReady();
    this.#session = new Session();
    this.#options = { ...options };
    this.#arrange = arrange;
    try {
      this.#ask({ load: this.#input(sources) });
    } catch (error) {
      this.free();
      throw error;
    }
  }

  /** Reads `sources` in order. Of two copies of an object at the same scope, the later wins. */
  static read(sources: readonly Source[], options: Options = {}): Fleet {
    return new Fleet(sources, (all) => ({ sources: all }), options);
  }

  /**
   * Reads files as `exportgate -f FOLDER` does. Each name is a path within the folder, with `/`,
   * and those under `clusters/NAME/` are in that cluster alone. It renders no kustomization,
   * no Helm chart and no object of Flux or Argo CD: each gets a warning.
   */
  static readFolder(files: readonly Source[], options: Options = {}): Fleet {
    return new Fleet(files, asFolder, options);
  }

  /** Decides each selected Service in each cluster. */
  decide(selection: Selection = {}): Decisions {
    return this.#ask({ decide: selection }) as Decisions;
  }

  /** Explains each copy of the Service `NAMESPACE/NAME[@CLUSTER]`. It throws if there is none. */
  explain(service: string): Explanation[] {
    return (this.#ask({ explain: service }) as { services: Explanation[] }).services;
  }

  /**
   * Judges a call from the workloads of a namespace, or of one account, and allows it if any gets
   * through. The steps are exportgate's own rules, Istio's discovery and Sidecars, network policy,
   * PeerAuthentications and AuthorizationPolicies.
   *
   * An allowed call may still fail unless the verdict is `certain` and has nothing in `notChecked`.
   * Pods count only with the option `pods`. It throws if an invalid object could change the verdict.
   */
  reach(call: Call): Verdict {
    return this.#ask({ reach: call }) as Verdict;
  }

  /** The same from one Deployment, StatefulSet, DaemonSet, Job, CronJob, Argo Rollout or Pod. */
  reachFromWorkload(call: WorkloadCall): Verdict {
    return this.#ask({ reachFromWorkload: call }) as Verdict;
  }

  /** The same from one Pod, for which no unknown opens network policy. It needs the option `pods`. */
  reachFromPod(call: PodCall): Verdict {
    return this.#ask({ reachFromPod: call }) as Verdict;
  }

  /** Every finding, sorted by file and line. */
  check(): Finding[] {
    return (this.#ask({ check: {} }) as { findings: Finding[] }).findings;
  }

  /** Each way in which a Service is, or is meant to be, open beyond its namespace. */
  report(selection: ReportSelection = {}): Report {
    return this.#ask({ report: selection }) as Report;
  }

  /** Runs the ExportTests in `source` against this fleet, whatever their `files` say. */
  test(source: Source): TestReport[] {
    return (this.#ask({ test: source }) as { tests: TestReport[] }).tests;
  }

  /** Judges one write as the webhook does. A refusal is a response like any other. */
  admit(review: AdmissionRequest, options: AdmitOptions = {}): AdmissionReview {
    return this.#ask({ admit: { ...options, review, now: this.#time() } }) as AdmissionReview;
  }

  /**
   * What admission would say to each manifest in `source`, if they were applied in order to its
   * cluster. The fleet stays as it is.
   */
  rehearse(source: Source, writer: Writer = {}): Rehearsed[] {
    return this.dryRun(source, writer).writes;
  }

  /** The same, with the manifests that admission is not asked about, and any misspelt keys. */
  dryRun(source: Source, writer: Writer = {}): DryRun {
    return this.#ask({ rehearse: { ...writer, source } }) as DryRun;
  }

  /** Who gains access and who loses it, from `older` to this fleet. Both are read in the same way. */
  diffFrom(older: readonly Source[]): Diff {
    return this.#ask({ diffFrom: this.#input(older) }) as Diff;
  }

  /** The names that `reachFromPod` and `reachFromWorkload` know. */
  workloads(): Workloads {
    return this.#ask({ workloads: {} }) as Workloads;
  }

  /** The export gateway and the registries' entries of each cluster that has any. */
  preview(): Preview[] {
    return (this.#ask({ preview: {} }) as { clusters: Preview[] }).clusters;
  }

  /**
   * Who reaches what, by namespace and cluster, over the steps of `reach`. An uncertain call counts
   * as `conditional`. Only the verdicts of `matrixCell` tell what was not checked.
   */
  matrix(window: MatrixWindow = {}): Matrix {
    return this.#ask({ matrix: window }) as Matrix;
  }

  /** What is behind one cell of the matrix, Service by Service. */
  matrixCell(from: Site, to: Site): ServiceAccess[] {
    return (this.#ask({ matrixCell: { from, to } }) as { services: ServiceAccess[] }).services;
  }

  /** Gives back the fleet's memory now, rather than when it is collected. */
  free(): void {
    this.#session?.free();
    this.#session = undefined;
  }

  #time(): Time {
    return this.#options.now ?? new Date().toISOString();
  }

  #input(sources: readonly Source[]): object {
    return { ...this.#arrange(sources), options: { ...this.#options, now: this.#time() } };
  }

  #ask(request: object): unknown {
    if (!this.#session) throw new Error("this fleet has been freed");
    return unwrap(this.#session.handle(encode(request)));
  }
}

function asFolder(files: readonly Source[]): object {
  const remaining = new Map(files.map((file) => [file.name, file]));
  const sources: Source[] = [];
  const [unbuilt, charts]: [string[], string[]] = [[], []];
  for (const { path, role, cluster } of locate(files.map((file) => file.name))) {
    const file = remaining.get(path);
    if (!file) throw new TypeError(`two files are named ${JSON.stringify(path)}`);
    remaining.delete(path);
    if (role === "Manifest") sources.push({ ...file, cluster: file.cluster ?? cluster });
    if (role === "Kustomization") unbuilt.push(path);
    if (role === "Chart") charts.push(path);
  }
  return { sources, unbuilt, charts, unrendered: true };
}

/** Decodes a file that is UTF-8 or UTF-16, with or without a byte order mark. */
export function decode(name: string, bytes: Uint8Array): Source {
  assertReady();
  return unwrap(decodeBytes(name, bytes)) as Source;
}

/** What `Fleet.readFolder` makes of each path, in the order in which it reads them. */
export function locate(paths: readonly string[]): Located[] {
  assertReady();
  const session = new Session();
  try {
    return (unwrap(session.handle(encode({ locate: paths }))) as { files: Located[] }).files;
  } finally {
    session.free();
  }
}
