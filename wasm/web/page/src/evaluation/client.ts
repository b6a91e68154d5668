// Calls the evaluator, which runs in a worker so that no input can hold up the page.

import type { evaluator } from "./evaluator.ts";
import type { Question, Reply } from "./worker.ts";

type Evaluator = typeof evaluator;

interface Waiter {
  resolve: (value: never) => void;
  reject: (error: Error) => void;
}

const waiting = new Map<number, Waiter>();
let worker: Worker | undefined;
let lastId = 0;

export function ask<Method extends keyof Evaluator>(
  method: Method,
  ...args: Parameters<Evaluator[Method]>
): Promise<ReturnType<Evaluator[Method]>> {
  return new Promise((resolve, reject) => {
    const question: Question = { id: ++lastId, method, args };
    waiting.set(question.id, { resolve, reject });
    worker ??= start();
    worker.postMessage(question);
  });
}

function start(): Worker {
  const started = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  started.addEventListener("error", () => abandon("the worker did not start"));
  started.addEventListener("message", ({ data: reply }: MessageEvent<Reply>) => {
    const waiter = waiting.get(reply.id);
    if ("value" in reply) waiter?.resolve(reply.value as never);
    else if (reply.fatal) abandon(reply.error);
    else waiter?.reject(new Error(reply.error));
    waiting.delete(reply.id);
  });
  return started;
}

/** Fails every open question. The next one gets a new worker. */
function abandon(cause: string): void {
  worker?.terminate();
  worker = undefined;
  for (const waiter of waiting.values()) waiter.reject(new Error(cause));
  waiting.clear();
}
