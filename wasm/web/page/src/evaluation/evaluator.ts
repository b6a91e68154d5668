// What runs in the worker. It holds the fleet and its decisions, and hands the page small pieces.

import { decode, ExportgateError, Fleet, locate } from "exportgate";
import type * as core from "exportgate";
import { serviceName } from "../wording.ts";
import type { TextFile } from "../workspace/snapshot.ts";

/** A finding, and every cluster in which it holds. */
export interface Problem extends core.Finding {
  clusters: string[];
}

export interface Overview {
  clusters: string[];
  services: number;
  exported: number;
  /** The Service with the most to show: the deepest inheritance, and guardrails. */
  featured: string | undefined;
}

export interface Evaluation {
  layout: core.Located[];
  problems: Problem[];
  tests: core.TestReport[];
  /** Why these files have no decisions. */
  refusal?: string;
  /** Of these files, or, beside a refusal, of the last ones that had decisions. */
  overview?: Overview;
}

export interface Page<T> {
  items: T[];
  /** The position of the first item. */
  skip: number;
  total: number;
}

interface Decided {
  fleet: core.Fleet;
  files: readonly TextFile[];
  /** The same files with their Pods, once a call has needed them. */
  withPods?: core.Fleet;
  decisions: core.Decision[];
  overview: Overview;
}

let decided: Decided | undefined;
let decidedGeneration = 0;

export const evaluator = {
  locate,

  decode(name: string, bytes: Uint8Array): string {
    return decode(name, bytes).text;
  },

  evaluate(files: readonly TextFile[], generation: number): Evaluation {
    if (generation !== decidedGeneration) keep(undefined);
    decidedGeneration = generation;
    const layout = locate(files.map((file) => file.name));
    let fleet: Fleet | undefined;
    try {
      // Calls read Pods, and findings do not. Where there are none, one fleet serves both.
      const isShared = !files.some((file) => /\bpod(list)?\b/i.test(file.text));
      fleet = Fleet.readFolder(files, { pods: isShared });
      const next = { ...decide(fleet, files), withPods: isShared ? fleet : undefined };
      const [problems, tests] = [gather(fleet.check()), test(next)];
      keep(next);
      return { layout, problems, tests, overview: next.overview };
    } catch (error) {
      if (!(error instanceof ExportgateError)) throw error;
      const problems = gather(fleet?.check() ?? error.findings);
      fleet?.free();
      return { layout, problems, tests: [], refusal: error.message, overview: decided?.overview };
    }
  },

  decisions(search: string, skip: number, take: number): Page<core.Decision> {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const found = current().decisions.filter((decision) => {
      const { reason, exportTo, limitedBy } = decision;
      const text = [serviceName(decision), reason, ...exportTo, ...limitedBy].join(" ");
      return words.every((word) => text.toLowerCase().includes(word));
    });
    return pageOf(found, skip, take);
  },

  /** Explains `wanted`, or the featured Service while there is no such one. */
  explain(wanted: string | undefined): core.Explanation | undefined {
    const { fleet, decisions, overview } = current();
    const name = decisions.some((each) => serviceName(each) === wanted)
      ? wanted
      : overview.featured;
    return name === undefined ? undefined : fleet.explain(name)[0];
  },

  matrix(window: core.MatrixWindow): core.Matrix {
    return withPods(current()).matrix(window);
  },

  matrixCell(from: core.Site, to: core.Site, skip: number, take: number): Page<core.ServiceAccess> {
    return pageOf(withPods(current()).matrixCell(from, to), skip, take);
  },

  reach(call: core.Call): core.Verdict {
    return withPods(current()).reach(call);
  },

  reachFromWorkload(call: core.WorkloadCall): core.Verdict {
    return withPods(current()).reachFromWorkload(call);
  },

  reachFromPod(call: core.PodCall): core.Verdict {
    return withPods(current()).reachFromPod(call);
  },

  rehearse(source: core.Source, writer: core.Writer): core.Rehearsed[] {
    return current().fleet.rehearse(source, writer);
  },
};

function keep(next: Decided | undefined): void {
  decided?.fleet.free();
  decided?.withPods?.free();
  decided = next;
}

function current(): Decided {
  if (!decided) throw new Error("there are no decisions yet");
  return decided;
}

function withPods(input: Decided): Fleet {
  return (input.withPods ??= Fleet.readFolder(input.files, { pods: true }));
}

function pageOf<T>(all: T[], wanted: number, take: number): Page<T> {
  const skip = wanted < all.length ? wanted : 0;
  return { items: all.slice(skip, skip + take), skip, total: all.length };
}

const DEPTH: Record<core.Level, number> = { default: 0, mesh: 1, namespace: 2, service: 3 };

function decide(fleet: Fleet, files: readonly TextFile[]): Decided {
  const { clusters, services } = fleet.decide();
  const interest = ({ decidedBy, limitedBy }: core.Decision): number =>
    Object.values(decidedBy).reduce((sum, { level }) => sum + DEPTH[level], 10 * limitedBy.length);
  const featured = services.reduce<core.Decision | undefined>(
    (best, next) => (best && interest(best) >= interest(next) ? best : next),
    undefined,
  );
  const overview = {
    clusters: clusters.map((cluster) => cluster.name),
    services: services.length,
    exported: services.filter((service) => service.exported).length,
    featured: featured && serviceName(featured),
  };
  return { fleet, files, decisions: services, overview };
}

function test(input: Decided): core.TestReport[] {
  // The search spares a large dump from being parsed a second time.
  return input.files
    .filter((file) => file.text.includes("ExportTest"))
    .flatMap((file) => (file.text.includes("reach") ? withPods(input) : input.fleet).test(file));
}

/** Joins findings that differ only in their cluster, and puts errors first. */
function gather(findings: core.Finding[]): Problem[] {
  const problems = new Map<string, Problem>();
  for (const { cluster, ...finding } of findings) {
    const key = JSON.stringify(finding);
    const problem = problems.get(key) ?? { ...finding, clusters: [] };
    if (cluster !== undefined) problem.clusters.push(cluster);
    problems.set(key, problem);
  }
  return [...problems.values()].sort((a, b) => a.severity.localeCompare(b.severity));
}
