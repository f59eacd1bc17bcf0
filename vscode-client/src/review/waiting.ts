/** The edits that wait for the user. Only their traces outlive the window: the server keeps the rest. */

import * as vscode from "vscode";

import type { Report } from "../protocol";

const KEY = "waiting";
const KEPT = 32;

export class Waiting {
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changes.event;
  private readonly reports: Map<string, Report | undefined>;
  /** Their diffs were closed. They can be opened again, but the user is not reminded of them. */
  private readonly aside = new Set<string>();
  private readonly settled = new Set<string>();

  constructor(private readonly state: vscode.Memento) {
    this.reports = new Map(state.get<string[]>(KEY, []).map((trace) => [trace, undefined]));
  }

  /** Without those that were put aside. */
  get traces(): string[] {
    return [...this.reports.keys()].filter((trace) => !this.aside.has(trace));
  }

  get newest(): string | undefined {
    return this.traces.at(-1) ?? [...this.aside].at(-1);
  }

  reportOf(traceId: string): Report | undefined {
    return this.reports.get(traceId);
  }

  /** Whether the user has accepted or rejected it. */
  isSettled(traceId: string): boolean {
    return this.settled.has(traceId);
  }

  settle(traceId: string): void {
    this.settled.add(traceId);
  }

  add(report: Report): Promise<void> {
    for (const collection of [this.reports, this.aside, this.settled]) collection.delete(report.trace_id);
    this.reports.set(report.trace_id, report);
    return this.save();
  }

  putAside(traceId: string): Promise<void> {
    if (this.reports.has(traceId)) this.aside.add(traceId);
    return this.save();
  }

  remove(traceId: string): Promise<void> {
    for (const collection of [this.reports, this.aside]) collection.delete(traceId);
    return this.save();
  }

  private async save(): Promise<void> {
    this.changes.fire();
    await this.state.update(KEY, this.traces.slice(-KEPT));
  }
}
