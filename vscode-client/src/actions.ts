/** Fix, generate, refine, tests and explain, from the light bulb, a lens, the palette, a menu or a page. */

import * as vscode from "vscode";

import { Anchor } from "./anchor";
import { Gesture } from "./gesture";
import { ask, requireTrust } from "./notify";
import type { Outcomes } from "./outcomes";
import type { Pages } from "./pages";
import type { Prompts } from "./prompts";
import type { Report, Target } from "./protocol";
import type { Review } from "./review/review";
import type { Runs } from "./runs";
import { DOCUMENTS } from "./server/client";
import { chooseFolder } from "./settings";
import { plain } from "./text";

export const ACTIONS = {
  "assay.fix": {
    title: "Assay: fix",
    asks: "What is wrong? Leave empty to fix the failing tests and findings",
  },
  "assay.generate": {
    title: "Assay: generate",
    asks: "What should it do? Leave empty to use the comment or docstring",
  },
  "assay.refine": { title: "Assay: refine", asks: "What should be better? Leave empty to raise its quality" },
  "assay.generateTests": { title: "Assay: generate tests", asks: undefined },
  "assay.strengthen": { title: "Assay: add the missing tests", asks: undefined },
  "assay.explain": { title: "Assay: explain", asks: undefined },
};
export type Action = keyof typeof ACTIONS;

const ANYWHERE = [
  { label: "Fix", action: "assay.fix", detail: "Describe a fault, or paste a traceback or an issue's text" },
  { label: "Generate", action: "assay.generate", detail: "Describe what to add" },
  {
    label: "Refine",
    action: "assay.refine",
    detail: "Describe what to restructure. Behaviour stays the same",
  },
] as const;

/** The light bulb and lenses pass a target. Menus pass the document's Uri, and the palette nothing. */
function isTarget(argument: unknown): argument is Target {
  return typeof (argument as Partial<Target> | undefined)?.uri === "string";
}

function targetAtCursor(): Target {
  const editor = vscode.window.activeTextEditor;
  if (!editor || !vscode.languages.match(DOCUMENTS, editor.document)) {
    throw new Error("Assay works on Python files. Open one, and put the cursor on the code.");
  }
  const position = ({ line, character }: vscode.Position) => ({ line, character });
  const range = { start: position(editor.selection.start), end: position(editor.selection.end) };
  return { uri: editor.document.uri.toString(), range };
}

export class Actions {
  constructor(
    private readonly runs: Runs,
    private readonly outcomes: Outcomes,
    private readonly pages: Pages,
    private readonly prompts: Prompts,
  ) {}

  async perform(action: Action, argument: unknown): Promise<void> {
    requireTrust();
    const anchor = new Anchor(isTarget(argument) ? argument : targetAtCursor());
    try {
      // Code that works says nothing of what should be better, so Refine asks even from the light bulb.
      const asks = !isTarget(argument) || (action === "assay.refine" && argument.prompt === undefined);
      const prompt = asks ? await this.promptFor(action, anchor.target) : anchor.target.prompt;
      anchor.target = { ...anchor.target, prompt };
      await (action === "assay.explain" ? this.explain(anchor.target) : this.edit(action, anchor));
    } finally {
      anchor.dispose();
    }
  }

  /** A request with no target. */
  async performAnywhere(): Promise<void> {
    requireTrust();
    const { uri, name } = await chooseFolder();
    const title = plain(`Assay: anywhere in ${name}`);
    const chosen = await vscode.window.showQuickPick(ANYWHERE, { title });
    if (!chosen) return;
    await this.perform(chosen.action, {
      uri: uri.toString(),
      prompt: await this.prompts.ask(title, chosen.detail),
    });
  }

  /** The earlier edit goes on waiting unless a new one takes its place. */
  async revise(review: Review): Promise<void> {
    const { trace_id, files = [] } = review.report;
    const prompt = await this.prompts.ask("Assay: change this edit", "What should be different?");
    if (!prompt.trim()) return;
    const file = files[0] && vscode.Uri.parse(files[0].uri);
    const uri = file && (file.scheme === "file" ? vscode.workspace.getWorkspaceFolder(file)?.uri : undefined);
    await review.close();
    await this.perform("assay.fix", { uri: (uri ?? file)?.toString(), prompt, continues: trace_id });
  }

  private async promptFor(action: Action, target: Target): Promise<string> {
    const { title, asks } = ACTIONS[action];
    if (!asks) return "";
    const file = vscode.workspace.asRelativePath(vscode.Uri.parse(target.uri), false);
    const place = `${file}:${(target.range?.start.line ?? 0) + 1}`;
    const named = this.runs
      .ask<{ name: string | null }>("assay/enclosing", target)
      .then(({ name }) => plain(name ? `${title} ${name} (${place})` : `${title} ${place}`));
    return this.prompts.ask(plain(`${title} ${place}`), asks, named);
  }

  private explain(target: Target): Promise<void> {
    const { title } = ACTIONS["assay.explain"];
    return this.pages.showMarkdown("Assay: explanation", () =>
      this.runs.command(title, "assay.explain", { ...target, wait: true }),
    );
  }

  private async edit(action: Action, anchor: Anchor): Promise<void> {
    const gesture = new Gesture();
    const { continues } = anchor.target;
    const argument = { ...anchor.target, apply: false, wait: true };
    const title = continues ? "Assay: change the edit" : ACTIONS[action].title;
    const report = await this.runs.command<Report>(title, action, argument);
    if (report.verdict !== "question") {
      if (continues && report.files) await this.outcomes.replace(continues, report);
      await this.outcomes.present(report, gesture);
      return;
    }
    if (!gesture.isFresh && !(await ask("info", `Assay has a question. ${report.message}`, ["Answer"])))
      return;
    const chosen = await vscode.window.showQuickPick(
      report.choices.map((answer) => ({ label: plain(answer), answer })),
      { title: plain(report.message), placeHolder: "Which do you mean?", ignoreFocusOut: true },
    );
    if (!chosen) return;
    anchor.target = { ...anchor.target, answer: chosen.answer };
    await this.edit(action, anchor);
  }
}
