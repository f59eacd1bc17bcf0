/** Recent runs, and the report of each. */

import * as vscode from "vscode";

import type { Pages } from "./pages";
import type { PastRun } from "./protocol";
import type { Runs } from "./runs";
import { plain } from "./text";

const ICONS = { verified: "pass", clean: "pass", unproven: "warning", failed: "error", question: "question" };

/** With no trace, the last run's. */
export function showReport(runs: Runs, pages: Pages, traceId?: string): Promise<void> {
  return pages.showMarkdown("Assay: report", () => runs.ask("assay/readReport", { trace_id: traceId }));
}

export async function showHistory(runs: Runs, pages: Pages): Promise<void> {
  const several = (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
  const items = runs.ask<{ runs: PastRun[] }>("assay/history", {}).then((answer) =>
    answer.runs.map(({ trace_id, action, target, verdict, message, at, workspace }) => ({
      label: `$(${ICONS[verdict]}) ${plain([action ?? "run", target].filter(Boolean).join(" "))}`,
      description: plain(
        [several && workspace, verdict, new Date(at * 1000).toLocaleString(vscode.env.language)]
          .filter(Boolean)
          .join(", "),
      ),
      detail: plain(message.split("\n")[0] ?? ""),
      trace_id,
    })),
  );
  const options = {
    title: "Assay: History",
    placeHolder: "Recent runs in this workspace",
    matchOnDetail: true,
    matchOnDescription: true,
  };
  const chosen = await vscode.window.showQuickPick(items, options);
  if (chosen) await showReport(runs, pages, chosen.trace_id);
}
