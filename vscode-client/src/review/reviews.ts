/** The reviews that are open. */

import * as vscode from "vscode";

import type { Pages } from "../pages";
import type { Report, Standing } from "../protocol";
import { Review, SCHEME, SEVERAL } from "./review";
import type { Waiting } from "./waiting";

export class Reviews {
  private readonly byTrace = new Map<string, Review>();
  private readonly subscriptions = vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => this.byTrace.get(uri.authority)?.textOf(uri),
    }),
    vscode.window.tabGroups.onDidChangeTabs(async ({ closed }) => {
      for (const review of closed.length ? this.all().filter(({ abandoned }) => abandoned) : []) {
        await review.close();
        await this.waiting.putAside(review.report.trace_id);
      }
      this.setContext();
    }),
    vscode.window.tabGroups.onDidChangeTabGroups(() => this.setContext()),
  );

  constructor(
    private readonly pages: Pages,
    private readonly waiting: Waiting,
  ) {}

  get(traceId: string): Review | undefined {
    return this.byTrace.get(traceId);
  }

  /** Only straight after the user's own action. */
  async open(report: Report, standing: Standing | undefined): Promise<Review> {
    await this.get(report.trace_id)?.close();
    const review = new Review(report, standing, this.pages, () => this.byTrace.delete(report.trace_id));
    this.byTrace.set(report.trace_id, review);
    await review.show();
    this.setContext();
    return review;
  }

  /** The evidence passes its trace, the diff's title bar a Uri, and the palette and keyboard nothing. */
  meantBy(argument: unknown): Review {
    const trace =
      argument instanceof vscode.Uri && argument.scheme === SCHEME ? argument.authority : argument;
    const review =
      typeof trace === "string" ? this.byTrace.get(trace) : this.all().find((open) => open.hasFocus);
    // The second click of a double click comes when the review has closed.
    if (!review) throw new vscode.CancellationError();
    return review;
  }

  /** The diffs that VS Code has restored from before a reload. Their edits must be verified again first. */
  async closeRestored(): Promise<void> {
    const restored = vscode.window.tabGroups.all
      .flatMap((group) => group.tabs)
      .filter(({ input, label }) =>
        input instanceof vscode.TabInputTextDiff
          ? input.modified.scheme === SCHEME
          : !(input instanceof vscode.TabInputText) && label.startsWith(SEVERAL),
      );
    await vscode.window.tabGroups.close(restored, true);
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  all(): Review[] {
    return [...this.byTrace.values()];
  }

  /** A diff of several files has no address of ours, by which keys and menus could know it. */
  private setContext(): void {
    const reviewing = this.all().some((review) => review.hasFocus);
    void vscode.commands.executeCommand("setContext", "assay.reviewing", reviewing);
  }
}
