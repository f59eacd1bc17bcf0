/** Places in a document that keep up with what is typed around them. */

import * as vscode from "vscode";

import type { Target } from "./protocol";

export function lineAfter(line: number, { contentChanges }: vscode.TextDocumentChangeEvent): number {
  for (const { range, text } of contentChanges) {
    const added = text.split("\n").length - 1;
    const above = range.end.line < line || (range.end.line === line && range.end.character === 0);
    if (above) line += added - (range.end.line - range.start.line);
    else if (range.start.line < line) line = Math.min(line, range.start.line + added);
  }
  return line;
}

export class Anchor {
  private readonly subscription = vscode.workspace.onDidChangeTextDocument((change) => {
    const { uri, range } = this.target;
    if (!range || change.document.uri.toString() !== uri) return;
    const moved = ({ line, character }: typeof range.start) => ({ line: lineAfter(line, change), character });
    this.target = { ...this.target, range: { start: moved(range.start), end: moved(range.end) } };
  });

  constructor(public target: Target) {}

  dispose(): void {
    this.subscription.dispose();
  }
}
