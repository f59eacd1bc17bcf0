/** Long requests to the server, with progress that can be cancelled. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import {
  ExecuteCommandRequest,
  LSPErrorCodes,
  ResponseError,
  WorkDoneProgress,
  WorkDoneProgressCancelNotification,
} from "vscode-languageclient";

import type { Connection } from "./server/connection";
import { plain } from "./text";

export class Runs {
  private readonly underWay = new Set<string>();
  private readonly cancelled = new Set<string>();

  constructor(private readonly connection: Connection) {}

  command<Result>(title: string, command: string, argument: object, where?: vscode.ProgressLocation) {
    return this.request<Result>(
      title,
      ExecuteCommandRequest.method,
      { command, arguments: [argument] },
      where,
    );
  }

  /** With no progress shown. */
  async ask<Result>(method: string, params: object): Promise<Result> {
    return (await this.connection.running()).sendRequest<Result>(method, params);
  }

  /** Throws CancellationError if the user cancels, unless an edit had been applied by then. */
  async request<Result>(
    title: string,
    method: string,
    params: object,
    location = vscode.ProgressLocation.Notification,
  ): Promise<Result> {
    const client = await this.connection.running();
    const workDoneToken = randomUUID();
    this.underWay.add(workDoneToken);
    return vscode.window.withProgress({ location, title, cancellable: true }, async (progress, token) => {
      token.onCancellationRequested(() => this.cancel(workDoneToken));
      let shown = 0;
      const listener = client.onProgress(WorkDoneProgress.type, workDoneToken, (step) => {
        if (step.kind !== "report") return;
        const increment = step.percentage === undefined ? undefined : step.percentage - shown;
        shown = step.percentage ?? shown;
        progress.report({ message: plain(step.message ?? ""), increment });
      });
      try {
        const result = await client.sendRequest<Result>(method, { ...params, workDoneToken });
        const applied = (result as { applied?: boolean } | null)?.applied;
        if (this.cancelled.has(workDoneToken) && !applied) throw new vscode.CancellationError();
        return result;
      } catch (error) {
        const stopped = error instanceof ResponseError && error.code === LSPErrorCodes.RequestCancelled;
        throw stopped ? new vscode.CancellationError() : error;
      } finally {
        listener.dispose();
        this.underWay.delete(workDoneToken);
        this.cancelled.delete(workDoneToken);
      }
    });
  }

  /** What the user asked for, and the fix that is being prepared after a save. */
  async cancelAll(): Promise<void> {
    const { status } = this.connection;
    const background = status.state === "checking" && status.trace_id ? [status.trace_id] : [];
    await Promise.all([...this.underWay, ...background].map((token) => this.cancel(token)));
  }

  private async cancel(token: string): Promise<void> {
    if (this.underWay.has(token)) this.cancelled.add(token);
    const client = await this.connection.running();
    // Unlike `$/cancelRequest`, this lets an edit that is already going in finish and be reported.
    await client.sendNotification(WorkDoneProgressCancelNotification.type, { token });
  }
}
