/** The edits that wait for the user. Only their traces outlive the window: the server keeps the rest. */

import * as vscode from "vscode";

import type { Report } from "../protocol";

const KEY = "waiting";
const KEPT = 32;

export class Waiting {
  private readonly changes = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changes.event;
  private readonly reports: Map<string, Report | undefined>;

  constructor(private readonly state: vscode.Memento) {
    this.reports = new Map(state.get<string[]>(KEY, []).map((trace) => [trace, undefined]));
  }

  get size(): number {
    return this.reports.size;
  }

  get newest(): string | undefined {
    return [...this.reports.keys()].at(-1);
  }

  reportOf(traceId: string): Report | undefined {
    return this.reports.get(traceId);
  }

  add(report: Report): Promise<void> {
    this.reports.delete(report.trace_id);
    this.reports.set(report.trace_id, report);
    return this.save();
  }

  remove(traceId: string): Promise<void> {
    this.reports.delete(traceId);
    return this.save();
  }

  private async save(): Promise<void> {
    this.changes.fire();
    await this.state.update(KEY, [...this.reports.keys()].slice(-KEPT));
  }
}
