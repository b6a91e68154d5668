import type { Decision, Site } from "exportgate";

export function number(value: number): string {
  return value.toLocaleString("en");
}

export function count(value: number, noun: string): string {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function serviceName({ namespace, name, cluster }: Decision): string {
  return `${namespace}/${name}@${cluster}`;
}

export function siteName({ namespace, cluster }: Site): string {
  return `${namespace}@${cluster}`;
}

/** What `exportTo`'s two marks stand for. */
export function audience(exportTo: string): string | undefined {
  if (exportTo === "*") return "every namespace";
  return exportTo === "~" ? "no namespace" : undefined;
}
